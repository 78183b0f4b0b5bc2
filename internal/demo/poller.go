package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/trace"
)

const (
	pollsPerSecond = 5
	// pollsPerReport makes the slow query rare.
	pollsPerReport = 10 * pollsPerSecond
)

// poll is the application: until ctx ends it asks the outbox for work, and never finds any. Now and then it runs a slower report.
func poll(ctx context.Context, dsn string, provider trace.TracerProvider) error {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return err
	}
	config.Tracer = otelpgx.NewTracer(otelpgx.WithTracerProvider(provider))
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("starting the poller: %w", err)
	}
	defer conn.Close(ctx)
	ticker := time.NewTicker(time.Second / pollsPerSecond)
	defer ticker.Stop()
	for polls := 1; ; polls++ {
		statements := []string{wastefulPoll}
		if polls%pollsPerReport == pollsPerReport/2 {
			statements = append(statements, rareReport)
		}
		// Without a span around it, otelpgx traces nothing.
		polling, span := provider.Tracer("demo").Start(ctx, "poll outbox")
		err := executeOn(polling, conn, statements...)
		span.End()
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
