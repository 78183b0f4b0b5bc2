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

// NewProcessor returns a Processor with an empty ranking.
func NewProcessor(options ...Option) *Processor {
	s := spans.ProcessorSettings{Options: spans.Options{Limit: spans.DefaultLimit, QueryText: true}}
	for _, option := range options {
		option(&s)
	}
	if s.Ranker == nil {
		s.Ranker = spans.New(s.Options)
	}
	return &Processor{ranker: s.Ranker}
}

// OnStart does nothing.
func (p *Processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd counts a database span. It never waits for a scrape or a reading.
// For a text that it has seen before, it does not allocate.
func (p *Processor) OnEnd(ended sdktrace.ReadOnlySpan) {
	attributes := ended.Attributes()
	marked := false
	for i := 0; i < len(attributes) && !marked; i++ {
		marked = spans.MayMarkCall(string(attributes[i].Key))
	}
	if name := ended.Name(); (marked || name == spans.RowsSpanName) && !p.stopped.Load() {
		p.add(ended, name, attributes)
	}
}

// add fills the Span in place, and only as far as its role needs: each of the SDK's getters copies a struct.
func (p *Processor) add(ended sdktrace.ReadOnlySpan, name string, attributes []attribute.KeyValue) {
	var span spans.Span
	for i := range attributes {
		switch key, value := spans.KeyOf(string(attributes[i].Key)), &attributes[i].Value; {
		case key.IsText(): // AsString is empty for a number or a list
			span.SetText(key, value.AsString())
		case key.IsNumber() && value.Type() == attribute.INT64:
			span.SetNumber(key, value.AsInt64())
		}
	}
	if !span.Matters(name) {
		return
	}
	span.Name, span.Weight = name, 1
	span.Service = p.serviceName(ended.Resource())
	span.Scope = ended.InstrumentationScope().Name
	span.Failed = ended.Status().Code == codes.Error
	span.Start = ended.StartTime().UnixNano()
	end := ended.EndTime()
	span.End = end.UnixNano()
	context := ended.SpanContext()
	if context.IsSampled() {
		span.Trace = context.TraceID()
	}
	if span.NeedsIDs() {
		span.ID, span.Parent = context.SpanID(), ended.Parent().SpanID()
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
