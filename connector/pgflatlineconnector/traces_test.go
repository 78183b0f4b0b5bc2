package pgflatlineconnector

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func capture(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("../../internal/otlp/testdata/" + name)
	must(t, err)
	return content
}

func TestCapturesGiveTheExpectedCounts(t *testing.T) {
	var expected map[string][]struct {
		Query         string
		Calls, Errors float64
	}
	if err := json.Unmarshal(capture(t, "expected.json"), &expected); err != nil || len(expected) == 0 {
		t.Fatal(len(expected), err)
	}
	for name, queries := range expected {
		wantCalls, wantErrors := map[string]float64{"other": 0}, map[string]float64{"other": 0}
		for _, q := range queries {
			wantCalls[fingerprint(q.Query)], wantErrors[fingerprint(q.Query)] = q.Calls, q.Errors
		}
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(capture(t, name))
				must(t, err)
				traces.MarkReadOnly() // other pipelines share them
				p := start(t, nil)
				p.send(traces)
				metrics := p.flush()
				expect(t, metrics, callsTotal, wantCalls)
				expect(t, metrics, errorsTotal, wantErrors)
				if text, err := new(pmetric.JSONMarshaler).MarshalMetrics(metrics); err != nil || strings.Contains(string(text), "pending") {
					t.Errorf("a literal is in the metrics (%v): %s", err, text)
				}
			})
		})
	}
}

func TestASampledSpanIsWeightedAndLabelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		traces := calls(first, time.Second)
		resource := traces.ResourceSpans().At(0)
		resource.Resource().Attributes().PutStr("service.name", "relay\xff")
		span := resource.ScopeSpans().At(0).Spans().At(0)
		span.TraceState().FromRaw("ot=th:c")
		span.Attributes().PutStr("db.namespace", "shop")
		span.Attributes().PutStr("server.address", "db1")
		span.Attributes().PutInt("server.port", 6432)
		p := start(t, nil)
		p.send(traces)
		point := onePoint(t, p.flush(), durationTotal, first)
		labels := point.Attributes().AsRaw()
		if point.DoubleValue() != 4 || labels["service"] != `relay\xff` || labels["datname"] != "shop" || labels["server_address"] != "db1:6432" {
			t.Errorf("%v s under %v", point.DoubleValue(), labels)
		}
	})
}
