package pgflatlineconnector

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// databaseSpans returns the spans that may be part of a database call.
func databaseSpans(traces ptrace.Traces) (found []*spans.Span) {
	for _, resource := range traces.ResourceSpans().All() {
		service := ""
		if name, ok := resource.Resource().Attributes().Get("service.name"); ok {
			service = name.Str()
		}
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				attributes := attributesOf(span.Attributes())
				if !attributes.Matters(span.Name()) {
					continue
				}
				found = append(found, &spans.Span{
					Service: service, Scope: scope.Scope().Name(), Name: span.Name(), Attributes: attributes,
					Start: int64(span.StartTimestamp()), End: int64(span.EndTimestamp()),
					Failed: span.Status().Code() == ptrace.StatusCodeError, Weight: spans.WeightOf(span.TraceState().AsRaw()),
					Trace: span.TraceID(), ID: span.SpanID(), Parent: span.ParentSpanID(),
				})
			}
		}
	}
	return found
}

func attributesOf(attributes pcommon.Map) (found spans.Attributes) {
	for name, value := range attributes.All() {
		switch key := spans.KeyOf(name); {
		case key.IsText() && value.Type() == pcommon.ValueTypeStr:
			found.SetText(key, value.Str())
		case key.IsNumber() && value.Type() == pcommon.ValueTypeInt:
			found.SetNumber(key, value.Int())
		}
	}
	return found
}
