//go:build bench

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// outboxWithNeighbours has 150,000 rows, a poll without an index, and other statements that a proof must also measure.
var outboxWithNeighbours = testenv.FieldCase{
	Name: "outbox_of_150000_rows", Protocol: "prepared", Rate: 2, Params: []*string{new("pending"), new("5"), new("50")},
	Setup: []string{
		`CREATE TABLE outbox (id bigserial PRIMARY KEY, account int NOT NULL, state text NOT NULL, tries int NOT NULL DEFAULT 0,
			created_at timestamptz NOT NULL DEFAULT now(), due_at timestamptz NOT NULL DEFAULT now(), payload text)`,
		`INSERT INTO outbox (account, state, created_at, due_at, payload)
			SELECT i / 500, CASE WHEN i % 1000 = 0 THEN 'failed' ELSE 'sent' END, at, at, repeat(md5(i::text), 4)
			FROM generate_series(1, 150000) i, LATERAL (SELECT now() - (150000 - i) * interval '1 second') times (at)`,
		"CREATE INDEX ON outbox (account)",
		"CREATE INDEX ON outbox (created_at)",
		"VACUUM ANALYZE outbox",
	},
	Poll: "SELECT id, payload FROM outbox WHERE state = $1 AND tries < $2 AND due_at <= now() ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED",
	Others: []string{
		"SELECT id, state FROM outbox WHERE account = 1 ORDER BY due_at DESC LIMIT 20",
		"SELECT id, state FROM outbox ORDER BY created_at DESC LIMIT 50",
		"SELECT payload FROM outbox WHERE id = 77",
		"INSERT INTO outbox (account, state) VALUES (300, 'sent')",
	},
}

// BenchmarkProof gives the CPU that --prove adds to diagnose, server and command together, on outboxWithNeighbours and each bad field case.
func BenchmarkProof(b *testing.B) {
	var seconds, ratios []float64
	for _, c := range append([]testenv.FieldCase{outboxWithNeighbours}, testenv.FieldCases(b, filepath.Join(testenv.RepoRoot(b), "testdata", "field"))...) {
		if c.Healthy() {
			continue
		}
		b.Run(c.Name, func(b *testing.B) {
			pg := testenv.StartPostgres(b, "autovacuum=off")
			pg.Exec(b, "postgres", "CREATE ROLE operator LOGIN PASSWORD 'operator' IN ROLE pg_monitor, pg_read_all_data")
			// The server's own figure includes the children that have ended.
			serverMillis := func() float64 {
				fields := procFields(fmt.Sprintf("/proc/%s/stat", procFields(filepath.Join(pg.DataDir, "postmaster.pid"))[0]))
				return (field(fields, 15) + field(fields, 16)) * 10
			}
			idle := func() {
				admin := pg.Connect(b, "postgres")
				defer pg.Disconnect(b, admin)
				testenv.Eventually(b, "the operator's backends to end", func() (err error) {
					var left int
					if err = admin.QueryRow(b.Context(), "SELECT count(*) FROM pg_stat_activity WHERE usename = 'operator'").Scan(&left); left > 0 {
						return fmt.Errorf("%d are left", left)
					}
					return err
				})
			}
			client := c.Load(b, pg).NewClient(b)
			var report cliReport
			cost := func(args ...string) float64 {
				idle()
				before := serverMillis()
				diagnose := exec.Command(testenv.Binary(b), append([]string{"diagnose", "--window=4s", "--format=json", "--dsn", pg.DSNAs("operator", "operator", "postgres")}, args...)...)
				client.PollDuring(b, func() {
					report = cliReport{}
					output, err := diagnose.Output()
					if diagnose.ProcessState.ExitCode() != 1 || json.Unmarshal(output, &report) != nil || len(report.Findings) == 0 {
						b.Fatalf("%v: %s", err, output)
					}
				})
				idle()
				return (serverMillis()-before)/1000 + (diagnose.ProcessState.UserTime() + diagnose.ProcessState.SystemTime()).Seconds()
			}
			plain, proving := cost(), cost("--prove")
			fix := report.Findings[0].Fix
			if c.Name == outboxWithNeighbours.Name && !fix.Proved {
				b.Errorf("the fix is %s, so this is not the cost of a proof", fix.Status)
			}
			seconds, ratios = append(seconds, proving-plain), append(ratios, proving/plain)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(proving-plain, "cpu-s/proof")
			b.ReportMetric(proving/plain, "x-plain")
			b.ReportMetric(float64(fix.CopiedRows), "rows-copied")
			b.ReportMetric(float64(len(fix.OtherStatements)), "other-statements")
		})
	}
	if slices.Sort(seconds); len(seconds) > 0 {
		fmt.Printf("%d proofs: median %.1f CPU-seconds, most %.1f; %.1f times a plain diagnose on average\n", len(seconds), seconds[len(seconds)/2], slices.Max(seconds), mean(ratios))
	}
}
