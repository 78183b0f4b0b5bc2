//go:build bench

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// polledQueues creates so many queues. Before each round, each gets five rows, which ten polls take.
func polledQueues(b *testing.B, pg *testenv.Postgres, queues int) func() {
	var batch strings.Builder
	for n := range queues {
		table := fmt.Sprint("jobs_", n)
		pg.Exec(b, scaleDatabase, "CREATE TABLE "+table+" (id bigserial PRIMARY KEY, state text NOT NULL DEFAULT 'new', run_at timestamptz NOT NULL DEFAULT now())",
			"CREATE INDEX ON "+table+" (run_at) WHERE state = 'new'")
		fmt.Fprintf(&batch, "INSERT INTO %s (state) SELECT 'new' FROM generate_series(1, 5);", table)
		batch.WriteString(strings.Repeat(fmt.Sprintf(`UPDATE %s SET state = 'done' WHERE id =
			(SELECT id FROM %[1]s WHERE state = 'new' AND run_at <= now() ORDER BY run_at LIMIT 1 FOR UPDATE SKIP LOCKED);`, table), 10))
	}
	batch.WriteString("SELECT pg_stat_force_next_flush()")
	conn := pg.Connect(b, scaleDatabase)
	return func() {
		if _, err := conn.Exec(b.Context(), batch.String(), pgx.QueryExecModeSimpleProtocol); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkQueues scrapes a server that has 50 queues. `make bench BASELINE=PATH` has another build take turns with this one.
func BenchmarkQueues(b *testing.B) {
	const queues = 50
	pg := startAtScale(b, 1)
	work, poll := changing(b, pg, 1), polledQueues(b, pg, queues)
	exporter := ours(b, "pgflatline", pg)
	contenders := []*contender{floor(b, pg), exporter}
	if path := os.Getenv("PGFLATLINE_TEST_BASELINE"); path != "" {
		b.Setenv("PGFLATLINE_TEST_BINARY", path)
		contenders = append(contenders, ours(b, "baseline", pg))
	}
	// The first half includes finding the queues.
	for range 2 {
		takeTurns(40, func(round int) { work(round); poll() }, contenders...)
		for _, baseline := range contenders[2:] {
			fmt.Printf("  With %d queues, a scrape takes %.3f times the baseline's CPU.\n", queues, exporter.total/baseline.total)
		}
	}
	exporter.requireAdvice(b)
	if listed := testenv.Scrape(b, exporter.url+"/metrics").Find("pgflatline_queue_info"); len(listed) != queues {
		b.Errorf("%d queues are listed, of %d", len(listed), queues)
	}
}
