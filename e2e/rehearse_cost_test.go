//go:build bench

package e2e

import (
	"os/exec"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// BenchmarkRehearse times every rehearsal of an outbox at a million rows, against a bare INSERT of as many into the real table.
func BenchmarkRehearse(b *testing.B) {
	const create = `CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text NOT NULL, payload jsonb NOT NULL,
		status text NOT NULL DEFAULT 'pending', next_attempt_at timestamptz NOT NULL DEFAULT now())`
	for _, c := range []struct {
		name, index, poll string
		exitCode          int
	}{
		{"failing", "(topic, status)", "SELECT * FROM outbox WHERE status = 'pending' OR (status = 'failed' AND next_attempt_at <= now()) ORDER BY id LIMIT 100", 1},
		{"passing", "(next_attempt_at) WHERE status <> 'published'", "SELECT * FROM outbox WHERE status <> 'published' AND next_attempt_at <= now() ORDER BY next_attempt_at LIMIT 100", 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			pg := testenv.StartPostgres(b, "autovacuum=off")
			pg.Exec(b, "postgres", create, "CREATE INDEX ON outbox "+c.index)
			started := time.Now()
			command := exec.Command(testenv.Binary(b), "rehearse", "--dsn", pg.DSN("postgres"), writeFile(b, "poll.sql", c.poll))
			if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != c.exitCode {
				b.Fatalf("%s", output)
			}
			rehearsed := time.Since(started)
			pg.Exec(b, "postgres", `INSERT INTO outbox (topic, payload, status) SELECT n % 100, to_jsonb(repeat('x', 100)), 'published' FROM generate_series(1, 1000000) n`)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rehearsed.Seconds(), "s")
			b.ReportMetric(float64(rehearsed)/float64(time.Since(started)-rehearsed), "x-insert")
		})
	}
}
