// Command poller shows how to trace a background poller and rank its database calls.
//
//	PGFLATLINE_DSN=postgres://… go run ./examples/poller
//
// It needs no table. It runs for a few seconds, then prints the ranking.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/tracing"
)

func main() {
	ranker := tracing.NewProcessor()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(ranker),
		// Export one trace in ten, but let processors see them all.
		sdktrace.WithSampler(sdktrace.AlwaysRecord(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.1)))),
	))
	if err := work(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, q := range ranker.SinceStart().Queries {
		fmt.Printf("%3.0f%% %4d calls, mean %-8v %s\n", 100*q.Share, q.Calls, q.Mean.Round(10*time.Microsecond), q.Text)
	}
}

func work(ctx context.Context) error {
	config, err := pgx.ParseConfig(os.Getenv("PGFLATLINE_DSN"))
	if err != nil {
		return err
	}
	config.Tracer = otelpgx.NewTracer()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)

	if err := traced(ctx, conn, "report", "SELECT pg_sleep(0.1) AS slow_report"); err != nil {
		return err
	}
	for range 100 {
		if err := traced(ctx, conn, "poll", "SELECT 1 AS poll FROM pg_sleep(0.005) WHERE random() < 0"); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// traced gives the query a parent span. A poller has no request to inherit one from, and without one otelpgx emits nothing.
func traced(ctx context.Context, conn *pgx.Conn, name, sql string) error {
	ctx, span := otel.Tracer("poller").Start(ctx, name)
	defer span.End()
	_, err := conn.Exec(ctx, sql)
	return err
}
