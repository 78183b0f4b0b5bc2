//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// TestSoak compares the second fifth of the scrapes with the last: the first is warm-up.
func TestSoak(t *testing.T) {
	const scrapes, restartEvery = 2000, 200
	pg := testenv.StartPostgres(t, "pg_stat_statements.max=500")
	dsn := pg.MonitorDSN(t)
	pg.Exec(t, "postgres", append(createOutbox, "CREATE DATABASE steady", "CREATE DATABASE passing", "ALTER ROLE monitor CONNECTION LIMIT 3")...)
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=0s")

	watched := []string{"go_memstats_next_gc_bytes", "process_resident_memory_bytes", "go_goroutines", "process_open_fds"}
	samples := map[string][]float64{}
	for n := range scrapes {
		churn := []string{outboxPoll, fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY)", n), fmt.Sprintf(`DROP TABLE IF EXISTS "t%d"`, n-200)}
		for columns := range 10 {
			churn = append(churn, fmt.Sprintf("SELECT %sid FROM t%d", strings.Repeat("id, ", columns), n))
		}
		switch {
		case n%50 == 25:
			churn = append(churn, "DROP DATABASE passing", "CREATE DATABASE passing")
		case n%(2*restartEvery) == restartEvery:
			pg.Crash(t)
		case n%restartEvery == 0:
			pg.Restart(t)
		}
		pg.Exec(t, "postgres", churn...)

		scraped := testenv.Scrape(t, exporter.URL+"/metrics")
		expectHealthy(t, scraped) // a fourth connection would have been refused
		for _, name := range watched {
			value, _ := scraped.Value(name)
			samples[name] = append(samples[name], value)
		}
	}

	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for _, name := range watched {
		early, late := median(samples[name][scrapes/5:2*scrapes/5]), median(samples[name][4*scrapes/5:])
		t.Logf("%s: %.0f, then %.0f", name, early, late)
		if early == 0 || late > early*1.15+1 {
			t.Errorf("%s is not flat", name)
		}
	}
}
