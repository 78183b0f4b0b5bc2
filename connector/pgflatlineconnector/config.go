package pgflatlineconnector

import (
	"errors"
	"fmt"
	"time"
)

// minFlushInterval also catches a number without a unit, which the Collector reads as nanoseconds.
const minFlushInterval = 100 * time.Millisecond

// Config is the connector's section of a Collector's configuration.
type Config struct {
	// Limit is how many queries get series of their own. The default is 100, and 0 raises it to 100,000.
	Limit int `mapstructure:"limit"`
	// QueryText puts each query's redacted text in pgflatline_span_info. The default is true.
	QueryText bool `mapstructure:"query_text"`
	// MetricsFlushInterval is how often the metrics are emitted. The default is 15s.
	MetricsFlushInterval time.Duration `mapstructure:"metrics_flush_interval"`

	_ struct{} // forbids unkeyed literals, so that settings can be added
}

// Validate names every setting that is out of range.
func (c *Config) Validate() error {
	var errs []error
	if c.Limit < 0 {
		errs = append(errs, fmt.Errorf("limit is %d: it must be 0 (no limit) or more", c.Limit))
	}
	if c.MetricsFlushInterval < minFlushInterval {
		errs = append(errs, fmt.Errorf("metrics_flush_interval is %s: it must be at least %s", c.MetricsFlushInterval, minFlushInterval))
	}
	return errors.Join(errs...)
}
