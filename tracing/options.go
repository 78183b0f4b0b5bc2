package tracing

import "github.com/pgflatline/pgflatline/internal/spans"

// An Option changes one of a Processor's defaults.
type Option func(*spans.ProcessorSettings)

// WithLimit sets how many queries get Prometheus series of their own. The default
// is 100. With 0 or less it is 100,000, and memory grows to match.
func WithLimit(queries int) Option {
	return func(s *spans.ProcessorSettings) { s.Limit = max(queries, 0) }
}

// WithoutQueryText keeps not even redacted text, only fingerprints.
func WithoutQueryText() Option {
	return func(s *spans.ProcessorSettings) { s.QueryText = false }
}
