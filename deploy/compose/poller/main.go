// Command poller is the Compose stack's application. It polls the outbox five times a second, and sends its spans.
//
// libpq's PG* variables name the database, and OTEL_EXPORTER_OTLP_ENDPOINT the receiver.
package main

import (
	"context"
	"log"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const poll = `SELECT id, topic, payload FROM outbox
WHERE status = 'pending' OR (status = 'failed' AND next_attempt_at <= now()) ORDER BY id LIMIT 100`

func main() { log.Fatal(run(context.Background())) }

func run(ctx context.Context) error {
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter)))
	config, err := pgx.ParseConfig("")
	if err != nil {
		return err
	}
	config.Tracer = otelpgx.NewTracer()
	conn, err := pgx.ConnectConfig(ctx, config)
	for ticks := time.Tick(200 * time.Millisecond); err == nil; <-ticks {
		// Without a span around it, otelpgx traces nothing.
		polling, span := otel.Tracer("relay").Start(ctx, "poll outbox")
		_, err = conn.Exec(polling, poll)
		span.End()
	}
	return err
}
