// Package tracing ranks a Go service's database calls by total span time. A query
// that is cheap but never stops can cost more than every slow one.
//
//	ranker := tracing.NewProcessor()
//	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(ranker))
//
// The Processor is also a prometheus.Collector and an http.Handler.
//
// A processor sees only spans that are recorded. If you sample, wrap the sampler
// in sdktrace.AlwaysRecord: the totals are then complete, and no more is exported.
package tracing

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// A Processor is an sdktrace.SpanProcessor that groups database spans by service,
// database and fingerprint. It keeps no literal, starts no goroutine, and is safe for concurrent use.
type Processor struct {
	ranker  *spans.Ranker
	stopped atomic.Bool
	service atomic.Pointer[namedResource]
}

// namedResource saves looking the service's name up for every span.
type namedResource struct {
	resource *resource.Resource
	name     string
}

// An Option changes one of a Processor's defaults.
type Option func(*settings)

type settings spans.Options

// WithLimit sets how many queries get Prometheus series of their own. The default
// is 100. With 0 or less it is 100,000, and memory grows to match.
func WithLimit(queries int) Option {
	return func(s *settings) { s.Limit = max(queries, 0) }
}

// WithoutQueryText keeps not even redacted text, only fingerprints.
func WithoutQueryText() Option {
	return func(s *settings) { s.QueryText = false }
}

// NewProcessor returns a Processor with an empty ranking.
func NewProcessor(options ...Option) *Processor {
	s := settings{Limit: spans.DefaultLimit, QueryText: true}
	for _, option := range options {
		option(&s)
	}
	return &Processor{ranker: spans.New(spans.Options(s))}
}

// OnStart does nothing.
func (p *Processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd counts a database span. For a text that it has seen before, it does not allocate.
func (p *Processor) OnEnd(ended sdktrace.ReadOnlySpan) {
	var found spans.Attributes
	attributes := ended.Attributes()
	for i := range attributes {
		switch key, value := spans.KeyOf(string(attributes[i].Key)), &attributes[i].Value; {
		case key == spans.Ignored:
		case key < spans.FirstNumeric && value.Type() == attribute.STRING:
			found.SetText(key, value.AsString())
		case key >= spans.FirstNumeric && value.Type() == attribute.INT64:
			found.SetNumber(key, value.AsInt64())
		}
	}
	if name := ended.Name(); found.Matters(name) && !p.stopped.Load() {
		p.add(ended, name, &found)
	}
}

func (p *Processor) add(ended sdktrace.ReadOnlySpan, name string, found *spans.Attributes) {
	end, context := ended.EndTime(), ended.SpanContext()
	span := spans.Span{
		Service: p.serviceName(ended.Resource()), Scope: ended.InstrumentationScope().Name, Name: name, Attributes: *found,
		Start: ended.StartTime().UnixNano(), End: end.UnixNano(), Failed: ended.Status().Code == codes.Error,
		Weight: 1, ID: context.SpanID(), Parent: ended.Parent().SpanID(),
	}
	if context.IsSampled() {
		span.Trace = context.TraceID()
	}
	p.ranker.Add(&span, end)
}

func (p *Processor) serviceName(r *resource.Resource) string {
	last := p.service.Load()
	if last != nil && last.resource == r {
		return last.name
	}
	name, _ := r.Set().Value("service.name")
	// With several providers, the first keeps the place: taking turns would allocate.
	if last == nil {
		p.service.Store(&namedResource{r, name.AsString()})
	}
	return name.AsString()
}

// Shutdown makes the Processor ignore later spans. Its ranking can still be read.
func (p *Processor) Shutdown(context.Context) error {
	p.stopped.Store(true)
	return nil
}

// ForceFlush does nothing: every reading already has all the spans that have ended.
func (p *Processor) ForceFlush(context.Context) error { return nil }

// Describe implements prometheus.Collector.
func (p *Processor) Describe(descs chan<- *prometheus.Desc) { p.ranker.Describe(descs) }

// Collect implements prometheus.Collector, with the pgflatline_span_* metrics.
func (p *Processor) Collect(metrics chan<- prometheus.Metric) { p.ranker.Collect(metrics) }
