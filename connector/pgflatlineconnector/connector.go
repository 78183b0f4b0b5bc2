package pgflatlineconnector

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// A spanConnector is fed by any number of receivers' goroutines, and flushes on one of its own.
type spanConnector struct {
	logger   *zap.Logger
	next     consumer.Metrics
	interval time.Duration

	ranker   *spans.Ranker
	registry *prometheus.Registry
	// adding admits one batch at a time, as pgflatline's receiver does: many at once could overflow into "other".
	adding sync.Mutex

	// started and delivered belong to whoever flushes: the goroutine, and Shutdown once that has ended.
	started   time.Time
	delivered seriesSet

	// stop is nil unless the connector is running. The Collector never calls Start and Shutdown at once.
	stop    context.CancelFunc
	stopped chan struct{}
}

func newSpanConnector(config *Config, logger *zap.Logger, next consumer.Metrics) (*spanConnector, error) {
	c := &spanConnector{
		logger: logger, next: next, interval: config.MetricsFlushInterval, started: time.Now(),
		ranker: spans.New(spans.Options{Limit: config.Limit, QueryText: config.QueryText}), registry: prometheus.NewRegistry(),
	}
	if err := c.registry.Register(c.ranker); err != nil {
		return nil, fmt.Errorf("register the span metrics: %w", err)
	}
	return c, nil
}

func (*spanConnector) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: false}
}

// ConsumeTraces never fails, so a broken metrics pipeline makes no sender repeat its spans.
func (c *spanConnector) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	if batch := databaseSpans(traces); len(batch) > 0 {
		c.adding.Lock()
		defer c.adding.Unlock()
		c.ranker.AddBatch(slices.Values(batch), time.Now())
	}
	return nil
}

func (c *spanConnector) Start(context.Context, component.Host) error {
	// Start's own context may end as soon as it returns.
	ctx, stop := context.WithCancel(context.Background())
	c.stop, c.stopped = stop, make(chan struct{})
	go func() {
		defer close(c.stopped)
		c.flushUntilDone(ctx)
	}()
	return nil
}

// Shutdown emits what was counted since the last flush. It is safe without Start, and twice.
func (c *spanConnector) Shutdown(ctx context.Context) error {
	if c.stop == nil {
		return nil
	}
	c.stop()
	c.stop = nil
	select {
	case <-c.stopped:
		return c.flush(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *spanConnector) flushUntilDone(ctx context.Context) {
	ticker := time.NewTicker(c.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := c.flush(ctx); err != nil && ctx.Err() == nil {
				c.logger.Warn("A flush failed; the next one will include its counts", zap.Error(err))
			}
		}
	}
}

// flush emits every series, changed or not, since an exporter forgets those that it stops hearing of.
func (c *spanConnector) flush(ctx context.Context) error {
	families, err := c.registry.Gather()
	if err != nil {
		return fmt.Errorf("gather the span metrics: %w", err)
	}
	current := seriesOf(families)
	if err := c.next.ConsumeMetrics(ctx, toMetrics(current, c.delivered, c.started, time.Now())); err != nil {
		return fmt.Errorf("emit the span metrics: %w", err)
	}
	c.delivered = current
	return nil
}
