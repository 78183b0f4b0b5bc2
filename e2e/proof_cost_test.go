//go:build bench

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// BenchmarkProof gives the CPU that --prove adds to diagnose, server and command together, on each bad field case.
func BenchmarkProof(b *testing.B) {
	var seconds, ratios []float64
	for _, c := range testenv.FieldCases(b, filepath.Join(testenv.RepoRoot(b), "testdata", "field")) {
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
			cost := func(args ...string) float64 {
				idle()
				before := serverMillis()
				diagnose := exec.Command(testenv.Binary(b), append([]string{"diagnose", "--window=3s", "--dsn", pg.DSNAs("operator", "operator", "postgres")}, args...)...)
				client.PollDuring(b, func() {
					if output, _ := diagnose.CombinedOutput(); diagnose.ProcessState.ExitCode() != 1 {
						b.Errorf("%s", output)
					}
				})
				idle()
				return (serverMillis()-before)/1000 + (diagnose.ProcessState.UserTime() + diagnose.ProcessState.SystemTime()).Seconds()
			}
			plain, proving := cost(), cost("--prove")
			seconds, ratios = append(seconds, proving-plain), append(ratios, proving/plain)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(proving-plain, "cpu-s/proof")
			b.ReportMetric(proving/plain, "x-plain")
		})
	}
	if slices.Sort(seconds); len(seconds) > 0 {
		fmt.Printf("%d proofs: median %.1f CPU-seconds, most %.1f; %.1f times a plain diagnose on average\n", len(seconds), seconds[len(seconds)/2], slices.Max(seconds), mean(ratios))
	}
}
