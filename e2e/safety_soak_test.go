//go:build soak

package e2e

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// TestSoakATableOfTwoGigabytes needs 4 GB of disk. Only VACUUM would record the size of its TOAST table in pg_class.
func TestSoakATableOfTwoGigabytes(t *testing.T) {
	db := newAppDatabase(t, startSafetyServer(t, "max_wal_size=256MB"), "shop",
		"CREATE TABLE jobs (id int NOT NULL, state text NOT NULL, title text, body text)",
		// Each body is 100 kB that does not compress.
		`INSERT INTO jobs SELECT n, 'done', repeat('x', 200), (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 3125) i)
			FROM generate_series(1, 19000) n`, "ANALYZE jobs")
	// The statement needs the wide column, so a copy cannot leave it out.
	const poll = "SELECT id, body FROM jobs WHERE state = 'ready' FOR UPDATE"

	t.Run("the copy stays within 500 MB", func(t *testing.T) {
		const sizeSQL, megabyte = "SELECT pg_database_size(current_database())", 1 << 20
		before, peak := number(t, db, sizeSQL), 0.0
		var report cliReport
		func() {
			var watching sync.WaitGroup
			defer watching.Wait()
			done := make(chan struct{})
			defer close(done)
			watching.Go(func() {
				for ticks := time.Tick(20 * time.Millisecond); ; {
					var size float64
					if err := db.admin.QueryRow(t.Context(), sizeSQL).Scan(&size); err != nil {
						t.Error(err)
						return
					}
					peak = max(peak, size)
					select {
					case <-ticks:
					case <-done:
						return
					}
				}
			})
			report = db.prove(t, superuserRole, poll, "--timeout=4m")
		}()
		if grew := (peak - before) / megabyte; grew > 500 {
			t.Errorf("the database grew by %.0f MB", grew)
		}
		if len(report.Findings) != 1 || !report.Findings[0].Fix.Sampled {
			t.Errorf("no sample was measured; exit %d:\n%s", report.exitCode, report.output)
		}
	})

	t.Run("the copying gives way", func(t *testing.T) {
		process := testenv.StartProcess(t, nil, testenv.Binary(t), "explain", "--prove", db.dsnFlag(superuserRole), writeFile(t, "poll.sql", poll))
		testenv.Eventually(t, "the copying to start", func() error {
			if db.operatorBackends(t, holdsRealTable+" AND state = 'active' AND query_start < now() - interval '100 ms'") == "0" {
				return errors.New(process.Output())
			}
			return nil
		})
		db.migrate(t, alterJobs)
		expectGaveWay(t, process)
	})
}
