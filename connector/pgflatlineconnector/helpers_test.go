package pgflatlineconnector

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/connector/connectortest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/pgflatline/pgflatline/connector/pgflatlineconnector/internal/metadata"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	callsTotal    = "pgflatline_span_calls_total"
	errorsTotal   = "pgflatline_span_errors_total"
	durationTotal = "pgflatline_span_duration_seconds_total"
	info          = "pgflatline_span_info"
)

// A harness is a started connector and what it has emitted. It needs synctest's clock.
type harness struct {
	connector.Traces
	t        *testing.T
	interval time.Duration
	// emitted has a flush that has not been read. outcome, if it holds one, decides how the next flush ends.
	emitted chan pmetric.Metrics
	outcome chan func(context.Context) error
}

func start(t *testing.T, change func(*Config)) *harness {
	t.Helper()
	config := NewFactory().CreateDefaultConfig().(*Config)
	if change != nil {
		change(config)
	}
	p := &harness{t: t, interval: config.MetricsFlushInterval, emitted: make(chan pmetric.Metrics, 2), outcome: make(chan func(context.Context) error, 1)}
	next, err := consumer.NewMetrics(func(ctx context.Context, metrics pmetric.Metrics) error {
		select {
		case outcome := <-p.outcome:
			return outcome(ctx)
		default:
			p.emitted <- metrics
			return nil
		}
	})
	must(t, err)
	p.Traces, err = NewFactory().CreateTracesToMetrics(t.Context(), connectortest.NewNopSettings(metadata.Type), config, next)
	must(t, err)
	must(t, p.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { must(t, p.Shutdown(context.Background())) })
	return p
}

func (p *harness) send(traces ptrace.Traces) {
	if err := p.ConsumeTraces(p.t.Context(), traces); err != nil {
		p.t.Error(err)
	}
}

// tick moves the fake clock past one flush.
func (p *harness) tick() {
	time.Sleep(p.interval)
	synctest.Wait()
}

func (p *harness) flush() pmetric.Metrics {
	p.t.Helper()
	p.tick()
	if len(p.emitted) != 1 {
		p.t.Fatalf("%d flushes in one interval", len(p.emitted))
	}
	return <-p.emitted
}

// calls is one call of query for each duration.
func calls(query string, durations ...time.Duration) ptrace.Traces {
	traces := ptrace.NewTraces()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, duration := range durations {
		span := list.AppendEmpty()
		span.Attributes().PutStr("db.query.text", query)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-duration)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	}
	return traces
}

func fingerprint(query string) string { return sqltext.FingerprintOf(query).String() }

// pointsOf returns a metric's points by fingerprint.
func pointsOf(metrics pmetric.Metrics, name string) map[string][]pmetric.NumberDataPoint {
	found := map[string][]pmetric.NumberDataPoint{}
	for _, metric := range metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().All() {
		if metric.Name() != name {
			continue
		}
		var points pmetric.NumberDataPointSlice
		if name == info {
			points = metric.Gauge().DataPoints()
		} else {
			points = metric.Sum().DataPoints()
		}
		for _, point := range points.All() {
			label, _ := point.Attributes().Get("fingerprint")
			found[label.Str()] = append(found[label.Str()], point)
		}
	}
	return found
}

func onePoint(t *testing.T, metrics pmetric.Metrics, name, query string) pmetric.NumberDataPoint {
	t.Helper()
	points := pointsOf(metrics, name)[fingerprint(query)]
	if len(points) != 1 {
		t.Fatalf("%s has %d points for %s", name, len(points), query)
	}
	return points[0]
}

// stale stands for a point that has no value.
const stale = -1

// expect compares a metric's sums by fingerprint.
func expect(t *testing.T, metrics pmetric.Metrics, name string, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for label, points := range pointsOf(metrics, name) {
		for _, point := range points {
			if got[label] += point.DoubleValue(); point.Flags().NoRecordedValue() {
				got[label] = stale
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("%s is %v, want %v", name, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
