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

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// A Processor is an sdktrace.SpanProcessor that groups database spans by service,
// database and fingerprint. It keeps no literal, starts no goroutine, and is safe for concurrent use.
type Processor struct{ feed spans.Processor }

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
	return &Processor{feed: spans.Processor{Ranker: spans.New(spans.Options(s))}}
}

// OnStart does nothing.
func (p *Processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

// OnEnd counts a database span. For a text that it has seen before, it does not allocate.
func (p *Processor) OnEnd(span sdktrace.ReadOnlySpan) { p.feed.OnEnd(span) }

// Shutdown makes the Processor ignore later spans. Its ranking can still be read.
func (p *Processor) Shutdown(ctx context.Context) error { return p.feed.Shutdown(ctx) }

// ForceFlush does nothing: every reading already has all the spans that have ended.
func (p *Processor) ForceFlush(context.Context) error { return nil }

// Describe implements prometheus.Collector.
func (p *Processor) Describe(descs chan<- *prometheus.Desc) { p.feed.Ranker.Describe(descs) }

// Collect implements prometheus.Collector, with the pgflatline_span_* metrics.
func (p *Processor) Collect(metrics chan<- prometheus.Metric) { p.feed.Ranker.Collect(metrics) }
