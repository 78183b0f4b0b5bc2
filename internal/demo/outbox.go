package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/trace"

	"github.com/pgflatline/pgflatline/internal/pgserver"
)

const (
	database = "shop"
	rows     = 500_000
	// With only a few topics, PostgreSQL 18's skip scan would hide the problem.
	topics      = 2_000
	loadBatches = 10

	createOutbox = `CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text NOT NULL, payload jsonb NOT NULL,
		status text NOT NULL DEFAULT 'pending', created_at timestamptz NOT NULL DEFAULT now(),
		next_attempt_at timestamptz NOT NULL DEFAULT now())`
	fillOutbox = `INSERT INTO outbox (topic, payload, status)
		SELECT 'topic-' || n % $1, to_jsonb(repeat('x', 260)), 'published' FROM generate_series(1, $2::int) n`

	wastefulPoll = `SELECT id, topic, payload FROM outbox WHERE status = 'pending' OR (status = 'failed' AND next_attempt_at <= now()) ORDER BY id LIMIT 100`
	// It reads no table, so that it is slow without blurring the outbox's figures.
	rareReport = `SELECT count(DISTINCT md5(n::text)) AS slow_report FROM generate_series(1, 20000) n`
)

// A shop is the demo's database, with the DSN of each role that uses it.
type shop struct{ ownerDSN, relayDSN, monitorDSN, passwordFile string }

// openShop creates the database and its roles, and loads the outbox, telling progress how many rows are in.
func openShop(ctx context.Context, server *pgserver.Server, progress func(loaded int)) (*shop, error) {
	password := rand.Text()
	s := &shop{ownerDSN: server.DSN(database), relayDSN: server.DSNAs("relay", password, database), monitorDSN: server.DSNAs("monitor", password, database)}
	// The server's directory is private, and is removed however the demo ends.
	s.passwordFile = filepath.Join(server.SocketDir, "monitor-password")
	if err := os.WriteFile(s.passwordFile, []byte(password), 0o600); err != nil {
		return nil, err
	}
	err := execute(ctx, server.DSN("postgres"), "CREATE DATABASE "+database,
		"CREATE ROLE relay LOGIN PASSWORD '"+password+"'", "CREATE ROLE monitor LOGIN PASSWORD '"+password+"' IN ROLE pg_monitor")
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, s.ownerDSN)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if err := executeOn(ctx, conn, "CREATE EXTENSION pg_stat_statements", createOutbox, "GRANT SELECT ON outbox TO relay, monitor"); err != nil {
		return nil, err
	}
	for batch := 1; batch <= loadBatches; batch++ {
		if _, err := conn.Exec(ctx, fillOutbox, topics, rows/loadBatches); err != nil {
			return nil, fmt.Errorf("loading the outbox: %w", err)
		}
		progress(batch * rows / loadBatches)
	}
	return s, executeOn(ctx, conn, "CREATE INDEX outbox_topic_status ON outbox (topic, status)", "VACUUM ANALYZE outbox")
}

func execute(ctx context.Context, dsn string, statements ...string) error {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return executeOn(ctx, conn, statements...)
}

func executeOn(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("in the demo's database: %w", err)
		}
	}
	return nil
}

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
	ticks := time.Tick(time.Second / pollsPerSecond)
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
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
