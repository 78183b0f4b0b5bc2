package tracing_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/pgflatline/pgflatline/tracing"
)

type noOp struct{ sdktrace.SpanProcessor }

func (noOp) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (noOp) OnEnd(sdktrace.ReadOnlySpan)                     {}

// BenchmarkOverhead times whole SDK spans in alternating bursts, with a no-op
// processor and with ours, and reports the median of the bursts' ratios.
func BenchmarkOverhead(b *testing.B) {
	const burst = 5000
	request := trace.WithAttributes(attribute.String("http.request.method", "GET"), attribute.String("url.path", "/orders"),
		attribute.String("url.scheme", "https"), attribute.String("server.address", "shop.internal"), attribute.Int("server.port", 443),
		attribute.String("http.route", "/orders"), attribute.String("client.address", "192.0.2.1"), attribute.Int("http.response.status_code", 200))
	for _, c := range []struct {
		name       string
		attributes trace.SpanStartOption
		goroutines int
	}{
		{"database", attributesOf(poll, 0), 1}, {"database in parallel", attributesOf(poll, 0), 4 * runtime.GOMAXPROCS(0)}, {"other", request, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			timed := func(tracer trace.Tracer) float64 {
				started := time.Now()
				var all sync.WaitGroup
				for range c.goroutines {
					all.Go(func() {
						for range burst {
							_, span := tracer.Start(context.Background(), "SELECT", c.attributes)
							span.End()
						}
					})
				}
				all.Wait()
				return float64(time.Since(started)) / float64(burst*c.goroutines)
			}
			bare, ranked := tracerWith(noOp{}), tracerWith(tracing.NewProcessor())
			var baselines, ratios []float64
			for b.Loop() {
				baseline := timed(bare)
				baselines, ratios = append(baselines, baseline), append(ratios, timed(ranked)/baseline)
			}
			median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(baselines), "ns/bare-span")
			b.ReportMetric(100*(median(ratios)-1), "%added")
		})
	}
}

func BenchmarkOnEnd(b *testing.B) {
	recorder := tracetest.NewSpanRecorder()
	call(tracerWith(recorder), poll, 0, time.Millisecond, codes.Unset)
	p, span := tracing.NewProcessor(), recorder.Ended()[0]
	b.ReportAllocs()
	for b.Loop() {
		p.OnEnd(span)
	}
}

// BenchmarkMemory reports what is still held after a million spans.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for name, format := range map[string]string{"literal variants": poll + " OFFSET %d", "distinct fingerprints": poll + " FOR UPDATE OF t%d"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before, p := heap(), tracing.NewProcessor()
				tracer, registry := tracerWith(p), prometheus.NewRegistry()
				registry.MustRegister(p)
				for n := range 1_000_000 {
					call(tracer, fmt.Sprintf(format, n), 0, time.Millisecond, codes.Unset)
					if n%10_000 == 0 {
						_, _ = registry.Gather()
					}
				}
				b.ReportMetric(heap()-before, "MB-held")
				runtime.KeepAlive(p)
			}
		})
	}
}
