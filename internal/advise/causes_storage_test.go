package advise_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestOldSnapshot(t *testing.T) {
	backend := holder(stats.HolderBackend, 1)
	given(t, poll).index("by_status", "(status)").with(deadRows).with(backend).gives(advise.OldSnapshot, "process 4242", "role analyst").
		runs("VACUUM (ANALYZE) app.jobs;").advises("pg_terminate_backend(4242)").triesNothing()
	given(t, poll).with(deadRows).with(holder(stats.HolderSlot, 0)).gives(advise.OldSnapshot, "replication slot").advises("pg_drop_replication_slot('4242')")

	given(t, poll).with(deadRows).lacks(advise.OldSnapshot)
	given(t, poll).with(backend).lacks(advise.OldSnapshot)
	// The scan skips the dead entries, so the holder cannot see them.
	given(t, poll).with(deadRows).with(backend).index("by_status", "(status)").searching("by_status", 1).lacks(advise.OldSnapshot)
}

func TestTheServersOwnSlotIsNeverDropped(t *testing.T) {
	_, release := advise.DescribeHolder(stats.XminHolder{Kind: stats.HolderSlot, Name: "pg_conflict_detection"}, nil)
	if strings.Contains(release, "drop") || !strings.Contains(release, "retain_dead_tuples") {
		t.Error(release)
	}
}

func TestVacuumLag(t *testing.T) {
	o := given(t, poll).index("by_status", "(status)").with(deadRows).
		with(func(f *fixture) { f.jobs.AutovacuumOff, f.jobs.Options = true, []string{"autovacuum_enabled=false"} }).
		gives(advise.VacuumLag, "100,000 dead rows", "autovacuum is off").
		runs("VACUUM (ANALYZE) app.jobs;", "ALTER TABLE app.jobs SET (autovacuum_vacuum_scale_factor = 0);",
			"ALTER TABLE app.jobs SET (autovacuum_vacuum_threshold = 1000);", "ALTER TABLE app.jobs SET (autovacuum_enabled = on);")
	mentions(t, o.script.Undo, "SET (autovacuum_enabled = 'false')", "RESET (autovacuum_vacuum_scale_factor)", "RESET (autovacuum_vacuum_threshold)")
	o.triesNothing()

	given(t, poll).with(func(f *fixture) { f.jobs.DeadRows = liveRows / 10 }).lacks(advise.VacuumLag)
	given(t, poll).with(deadRows).with(holder(stats.HolderBackend, 1)).lacks(advise.VacuumLag)
}

func TestIndexBloat(t *testing.T) {
	holding := func(rows int64) *fixture {
		return given(t, "SELECT id FROM jobs WHERE due <= now()").index("by_due", "(due)", func(i *stats.IndexDefinition) { i.Rows = rows }).searching("by_due", 1)
	}
	holding(100).gives(advise.IndexBloat, "by_due has 500 pages").runs("REINDEX INDEX CONCURRENTLY app.by_due;")

	holding(liveRows).lacks(advise.IndexBloat)
	// A measurement overrules the estimate.
	holding(100).with(func(f *fixture) {
		f.Copy = &advise.CopyEvidence{FreshPages: map[stats.OID]float64{f.jobs.Indexes[1].OID: 400}}
	}).lacks(advise.IndexBloat)
}

func TestInvalidIndex(t *testing.T) {
	const waiting = "(id) WHERE status = 'pending'"
	given(t, poll).index("waiting", waiting, invalid).gives(advise.InvalidIndex, "is invalid").runs("REINDEX INDEX CONCURRENTLY app.waiting;")
	given(t, poll).index("waiting", waiting, invalid, func(i *stats.IndexDefinition) { i.Building = true }).
		gives(advise.InvalidIndex, "still being built").runs().triesNothing()

	given(t, poll).index("waiting", waiting).lacks(advise.InvalidIndex)
	given(t, poll).index("by_due", "(due)", invalid).lacks(advise.InvalidIndex)
}

func TestDeadEntriesAreToldFromAFilterByTheRowsFetched(t *testing.T) {
	reading := func(condition string, fetched float64) *fixture {
		return given(t, poll+condition+" ORDER BY priority LIMIT 5").index("fetching", "(status, priority, due)").
			through("fetching", stats.Access{Scans: 1, Pages: 100, Tuples: 15_000, Fetched: fetched}, 400).
			with(func(f *fixture) { f.jobs.DeadRows = 15_000 }).with(holder(stats.HolderBackend, 1))
	}
	for _, condition := range []string{" AND due <= now()", " AND queue = 'mail'"} {
		reading(condition, 0).leadsWith(advise.OldSnapshot).runs("VACUUM (ANALYZE) app.jobs;").triesNothing()
	}
	reading(" AND queue = 'mail'", 15_000).leadsWith(advise.RowsFiltered)
	reading(" AND queue = 'mail'", 0).with(func(f *fixture) { f.jobs.DeadRows = 2000 }).lacks(advise.OldSnapshot)
}

func TestASequentialScanOfDeadRowsGetsAnIndexToo(t *testing.T) {
	const vacuum, create = "VACUUM (ANALYZE) app.jobs;", "CREATE INDEX CONCURRENTLY jobs_pending ON app.jobs (status) WHERE status = 'pending';"
	o := given(t, poll).with(deadRows).with(holder(stats.HolderBackend, 1)).leadsWith(advise.OldSnapshot).runs(vacuum, create)
	omits(t, o.script.Advice, "No index cures")
	for _, status := range []fix.Status{"", fix.Proved, fix.NothingHelped} {
		for _, c := range o.Candidates {
			mentions(t, o.write(c, status).Advice[:1], "First end process 4242")
		}
	}
	mentions(t, given(t, poll).with(deadRows).leadsWith(advise.VacuumLag).script.SQL, vacuum, "autovacuum_vacuum_threshold", create)
}

func TestTheRowsReadOverruleALowLiveCount(t *testing.T) {
	o := given(t, poll).index("by_status", "(status)").with(deadRows).with(holder(stats.HolderBackend, 1)).
		with(func(f *fixture) { f.Accesses[f.jobs.OID] = stats.Access{Scans: 1, Pages: tablePages, Tuples: 20_000} }).
		gives(advise.OldSnapshot, "20,000 live ones")
	omits(t, o.script.Advice, "No index cures")
}
