package otlp

import (
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// feed adds a request's spans to the ranking.
func feed(ranker *spans.Ranker, traces ptrace.Traces, arrived time.Time) {
	// Of two stacked libraries' spans the first to be added counts, and the one that names its database knows more.
	var unnamed []spans.Span
	for _, resource := range traces.ResourceSpans().All() {
		service := ""
		if name, ok := resource.Resource().Attributes().Get("service.name"); ok {
			service = name.Str()
		}
		for _, scope := range resource.ScopeSpans().All() {
			for _, received := range scope.Spans().All() {
				attributes := attributesOf(received.Attributes())
				if !attributes.Matters(received.Name()) {
					continue
				}
				span := spans.Span{
					Service: service, Scope: scope.Scope().Name(), Name: received.Name(), Attributes: attributes,
					Start: int64(received.StartTimestamp()), End: int64(received.EndTimestamp()),
					Failed: received.Status().Code() == ptrace.StatusCodeError, Weight: weight(received.TraceState().AsRaw()),
					Trace: received.TraceID(), ID: received.SpanID(), Parent: received.ParentSpanID(),
				}
				if span.NamesDatabase() {
					ranker.Add(&span, arrived)
				} else {
					unnamed = append(unnamed, span)
				}
			}
		}
	}
	for i := range unnamed {
		ranker.Add(&unnamed[i], arrived)
	}
}

func attributesOf(received pcommon.Map) (found spans.Attributes) {
	for name, value := range received.All() {
		switch key := spans.KeyOf(name); {
		case key == spans.Ignored:
		case key < spans.FirstNumeric:
			found.SetText(key, value.Str())
		case value.Type() == pcommon.ValueTypeInt:
			found.SetNumber(key, value.Int())
		}
	}
	return found
}

// maxWeight keeps one odd span from making a counter so large that no other moves it.
const maxWeight = 1e6

// weight is the calls that a span stands for, by the rejection threshold that its
// sampler left in the trace state: "ot=th:c" means that 0xc of 0x10 were dropped.
func weight(traceState string) float64 {
	const digits = 14
	for member := range strings.SplitSeq(traceState, ",") {
		values, ours := strings.CutPrefix(strings.TrimSpace(member), "ot=")
		if !ours {
			continue
		}
		for value := range strings.SplitSeq(values, ";") {
			if hex, ok := strings.CutPrefix(value, "th:"); ok && len(hex) <= digits {
				if threshold, err := strconv.ParseUint(hex, 16, 64); err == nil {
					const all = 1 << (4 * digits)
					return min(all/float64(all-threshold<<(4*(digits-len(hex)))), maxWeight)
				}
			}
		}
	}
	return 1
}
