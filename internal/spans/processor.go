package spans

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// A Processor feeds a Ranker from the OpenTelemetry SDK.
type Processor struct {
	Ranker  *Ranker
	stopped atomic.Bool
	service atomic.Pointer[namedResource]
}

// namedResource saves looking the service's name up for every span.
type namedResource struct {
	resource *resource.Resource
	name     string
}

// OnStart does nothing.
func (p *Processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd counts a database span. For a text that it has seen before, it does not allocate.
func (p *Processor) OnEnd(ended sdktrace.ReadOnlySpan) {
	attributes := ended.Attributes()
	for len(attributes) > 0 && !MayBeKey(string(attributes[0].Key)) {
		attributes = attributes[1:]
	}
	if name := ended.Name(); (len(attributes) > 0 || name == RowsSpanName) && !p.stopped.Load() {
		p.add(ended, name, attributes)
	}
}

// add fills the Span in place, and only as far as its role needs: each of the SDK's getters copies a struct.
func (p *Processor) add(ended sdktrace.ReadOnlySpan, name string, attributes []attribute.KeyValue) {
	var span Span
	for i := range attributes {
		switch key, value := KeyOf(string(attributes[i].Key)), &attributes[i].Value; {
		case key == Ignored:
		case key < FirstNumeric && value.Type() == attribute.STRING:
			span.SetText(key, value.AsString())
		case key >= FirstNumeric && value.Type() == attribute.INT64:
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
	if span.role() != roleCall {
		span.ID, span.Parent = context.SpanID(), ended.Parent().SpanID()
	}
	p.Ranker.Add(&span, end)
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
