package monitor_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

// Tenant 0 has 20,000 finished jobs, and each of the others has one.
var createJobs = []string{
	"CREATE TABLE jobs (id int PRIMARY KEY, tenant int, status text, body text)",
	"INSERT INTO jobs SELECT n, CASE WHEN n > 20000 THEN n - 20000 ELSE 0 END, 'done', repeat('x', 150) FROM generate_series(1, 21000) n",
	"CREATE INDEX ON jobs (tenant)", "VACUUM ANALYZE jobs",
}

// Tenant 0 has one job on each of 450 pages, which the planner reads through the index.
// The mean call stays under half the rule's pages. Above that, a stalled client can leave the entry a finding as a whole.
var createScatteredJobs = []string{
	createJobs[0], "INSERT INTO jobs SELECT n, CASE WHEN n % 40 = 0 THEN 0 ELSE n END, 'done', repeat('x', 150) FROM generate_series(1, 18000) n",
	createJobs[2], createJobs[3],
}

const cheapJobsPoll = "SELECT id FROM jobs WHERE tenant = 1 AND status = 'pending'"

func oneInEleven(format string) func(int) string {
	return func(n int) string { return fmt.Sprintf(format, n%11) }
}

func TestOneCostlyCallerAmongCheapOnes(t *testing.T) {
	t.Parallel()
	found := func(setup []string, setting string, leastCalls, mostCalls float64) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, setup, setting)
			// An entry that has run for a while has had a call with warm CPU caches. A few spaced calls may not, on a busy machine.
			repeat(t, s.connect(), 500, cheapJobsPoll)
			stop := s.send(s.connect(), 110, oneInEleven("SELECT id FROM jobs WHERE tenant = %d AND status = 'pending'"))
			s.settles(oneFinding(func(f monitor.Finding) bool {
				calls := f.Window.PerSecond(f.Window.Calls)
				return f.CostlyCallsOnly && f.Source.Table == "jobs" && f.Class == "empty" && calls >= leastCalls && calls <= mostCalls
			}))
			stop()
			s.send(s.connect(), 110, always(cheapJobsPoll))
			s.settles(func(snapshot *monitor.Snapshot) error {
				if snapshot.NeedsAttention() {
					return fmt.Errorf("still found: %s", describe(snapshot))
				}
				return nil
			})
		}
	}
	sideBySide(t, map[string]func(*testing.T){
		"in the heap": found(createJobs, "enable_seqscan=on", 1, 15),
		// The times give the number of calls, and a busy machine spreads them further.
		"in the same index":  found(createJobs, "enable_seqscan=off", 0, 55),
		"a row on each page": found(createScatteredJobs, "enable_seqscan=off", 0, 55),
	})
}

func TestCallsThatWaitAreNotCostly(t *testing.T) {
	t.Parallel()
	s := newSite(t, append([]string{
		"CREATE TABLE orders AS SELECT n AS id, n % 500 AS customer, repeat('x', 100) AS body FROM generate_series(1, 20000) n",
		"CREATE INDEX ON orders (customer)", "CREATE UNIQUE INDEX ON orders (id)", "VACUUM ANALYZE orders",
	}, createJobs...))
	// One call in twenty sleeps, as it would wait for a lock.
	for _, sql := range []string{
		"SELECT id FROM jobs WHERE id = 7",
		"SELECT id FROM orders WHERE customer = 7",
		"SELECT id FROM orders WHERE customer = 7 AND body = 'open'",
		"SELECT sum(id) FROM orders WHERE customer = 7",
		"SELECT j.id FROM generate_series(1, 12) n, LATERAL (SELECT id FROM jobs WHERE id = -n OFFSET 0) j WHERE true",
	} {
		s.send(s.connect(), 100, func(n int) string {
			return fmt.Sprintf("%s AND (SELECT pg_sleep(%.2f)) IS NOT NULL", sql, 0.01*float64(n%20/19))
		})
	}
	// Another's long scans of the same table do not confirm the lead.
	reader := s.connect()
	s.every(reader, 5, func(int) error {
		_, err := reader.Exec(context.Background(), "SELECT id FROM jobs")
		return err
	})
	s.send(s.connect(), 100, func(n int) string { return fmt.Sprintf("INSERT INTO jobs VALUES (%d, 5, 'done')", 30000+n) })
	s.staysQuiet()
}
