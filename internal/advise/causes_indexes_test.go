package advise_test

import (
	"fmt"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestPrefixLike(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE queue LIKE 'mail%'"
	given(t, sql).index("by_queue", "(queue)").gives(advise.PrefixLike, "by_queue").builds("(queue text_pattern_ops)")

	given(t, sql).index("by_queue", "(queue text_pattern_ops)").lacks(advise.PrefixLike)
	given(t, sql).index("by_queue", "(queue)").with(func(f *fixture) { f.jobs.Column("queue").Bytewise = true }).lacks(advise.PrefixLike)
	given(t, "SELECT id FROM jobs WHERE queue LIKE '%mail'").index("by_queue", "(queue)").lacks(advise.PrefixLike)
}

func TestUnindexedJoin(t *testing.T) {
	const sql = "SELECT FROM owners o JOIN jobs j ON j.owner_id = o.id WHERE o.name = 'x'"
	given(t, sql).gives(advise.UnindexedJoin, "by owner_id").builds("(owner_id)")
	given(t, "SELECT FROM owners o WHERE EXISTS (SELECT FROM jobs WHERE owner_id = o.id)").gives(advise.UnindexedJoin).builds("(owner_id)")

	given(t, sql).index("by_owner", "(owner_id)").lacks(advise.UnindexedJoin)
	given(t, sql+" AND j.status = 'pending'").lacks(advise.UnindexedJoin)
}

func TestBacklogSorted(t *testing.T) {
	const sql, ordered = poll + " ORDER BY priority DESC, id LIMIT 10", "(priority DESC, id) WHERE status = 'pending'"
	backlog := func() *fixture {
		return given(t, sql).returning(10).with(shares("status", 2, map[string]float64{"pending": 0.4}))
	}
	backlog().gives(advise.BacklogSorted, "priority DESC, id", "40,000 rows").builds(ordered)
	backlog().index("mixed", "(priority, id)").gives(advise.BacklogSorted)
	given(t, sql).returning(10).index("by_status", "(status)").walking("by_status").gives(advise.BacklogSorted, "100,000 rows")

	backlog().returning(3).lacks(advise.BacklogSorted)
	backlog().with(oldStatistics).lacks(advise.BacklogSorted)
	backlog().index("backwards", "(priority, id DESC)").lacks(advise.BacklogSorted)
	// A full LIMIT shows ten rows, and no more.
	given(t, sql).returning(10).lacks(advise.BacklogSorted)
	given(t, sql).returning(10).gives(advise.NoIndex, "few or many").builds(ordered)
}

func TestASortedBacklogIsNotBlamedOnAGenericPlan(t *testing.T) {
	given(t, "SELECT id FROM jobs WHERE owner_id = $1 ORDER BY due LIMIT 1").index("by_owner", "(owner_id)").returning(1).diagnose().builds("(owner_id, due)")
}

func TestPartitionsUnindexed(t *testing.T) {
	partitioned := func(indexed ...bool) *fixture {
		f := given(t, poll)
		for n, has := range indexed {
			if child := f.partition(fmt.Sprint("jobs_", n)); has {
				f.indexOn(child, child.Name.Name+"_status", "(status)")
			}
		}
		return f
	}
	partitioned(false, true).gives(advise.PartitionsUnindexed, "2 partitions", "on 1 of them")

	partitioned(true, true).lacks(advise.PartitionsUnindexed)
	partitioned().lacks(advise.PartitionsUnindexed)
}

func TestNoIndex(t *testing.T) {
	given(t, poll+" ORDER BY due LIMIT 10").gives(advise.NoIndex, "by status", "2,000 pages").builds("(due) WHERE status = 'pending'")
	given(t, "WITH j AS (SELECT * FROM jobs) SELECT id FROM j WHERE owner_id = 7").gives(advise.NoIndex).builds("(owner_id)")
	given(t, "SELECT id FROM jobs WHERE (due, id) > (now(), 5)").gives(advise.NoIndex).builds("(due, id)")

	given(t, poll).index("by_status", "(status)").lacks(advise.NoIndex)
	given(t, poll).walking("jobs_pkey").lacks(advise.NoIndex)
}

func TestPrimaryKeyWalk(t *testing.T) {
	const sql = poll + " ORDER BY id LIMIT 10"
	given(t, sql).walking("jobs_pkey").gives(advise.PrimaryKeyWalk, "jobs_pkey").builds("(id) WHERE status = 'pending'")

	given(t, sql).index("by_id", "(id)").walking("by_id").lacks(advise.PrimaryKeyWalk)
	given(t, sql).searching("jobs_pkey", 1).lacks(advise.PrimaryKeyWalk)
}

func TestRowsFiltered(t *testing.T) {
	const sql = poll + " AND due <= now() ORDER BY due LIMIT 10"
	given(t, sql).index("by_due", "(due)").walking("by_due").gives(advise.RowsFiltered, "by_due").builds("(due) WHERE status = 'pending'")

	given(t, sql).walking("jobs_pkey").lacks(advise.RowsFiltered)
	given(t, sql).index("by_due", "(due)").searching("by_due", 1).lacks(advise.RowsFiltered)
}

func TestLeadingColumnSkipped(t *testing.T) {
	reading := func(sql string) *fixture {
		return given(t, sql).index("by_queue", "(queue, status)").searching("by_queue", 1)
	}
	reading(poll+" ORDER BY id LIMIT 10").gives(advise.LeadingColumnSkipped, "by_queue", "value for queue").builds("(id) WHERE status = 'pending'")

	reading(poll + " AND queue = 'mail'").lacks(advise.LeadingColumnSkipped)
	reading("SELECT id FROM jobs WHERE NOT done").lacks(advise.LeadingColumnSkipped)
}

func TestMiddleColumnSkipped(t *testing.T) {
	reading := func(sql string) *fixture {
		return given(t, sql).index("wide", "(queue, priority, due)").searching("wide", 1)
	}
	const sql = "SELECT id FROM jobs WHERE due <= now()"
	reading(sql+" AND queue = 'mail'").gives(advise.MiddleColumnSkipped, "value for priority").builds("(queue, due)")

	reading(sql + " AND queue = 'mail' AND priority IN (1, 2)").lacks(advise.MiddleColumnSkipped)
	reading(sql).lacks(advise.MiddleColumnSkipped)
}

func TestScanPerOrBranch(t *testing.T) {
	reading := func(sql string, scans float64) *fixture {
		return given(t, sql).index("by_queue", "(queue, status)").searching("by_queue", scans)
	}
	const sql = poll + " OR (status = 'failed' AND due <= now()) ORDER BY id LIMIT 100"
	reading(sql, 2).gives(advise.ScanPerOrBranch, "2 branches", "2 scans").builds("(id) WHERE status = 'pending' OR status = 'failed'")

	reading(sql, 1).lacks(advise.ScanPerOrBranch)
	reading(poll, 2).lacks(advise.ScanPerOrBranch)
}

func TestBacklogOfOtherRows(t *testing.T) {
	const sql = poll + " AND due <= now()"
	waiting := func(share float64) func(*fixture) {
		return shares("status", 2, map[string]float64{"pending": share, "sent": 1 - share})
	}
	given(t, sql).with(waiting(0.4)).gives(advise.BacklogNotWanted, "40,000 rows", "on due").builds("(due) WHERE status = 'pending'")
	given(t, poll+" AND queue = 'mail' ORDER BY id LIMIT 1").index("waiting", "(id) WHERE status = 'pending'").walking("waiting").
		gives(advise.BacklogNotWanted, "on queue").builds("(queue, id) WHERE status = 'pending'")

	given(t, sql).with(waiting(0.4)).with(oldStatistics).lacks(advise.BacklogNotWanted)
	given(t, sql).with(oldStatistics).with(func(f *fixture) { f.jobs.ChangedSinceAnalyze = liveRows }).
		index("waiting", "(id) WHERE status = 'pending'").searching("waiting", 1).lacks(advise.BacklogNotWanted)
	// Every row has this flag, finished or not.
	given(t, "SELECT id FROM jobs WHERE worker IS NULL AND queue = $1").
		with(func(f *fixture) { f.jobs.Column("worker").Stats = &stats.ColumnStats{NullShare: 1} }).lacks(advise.BacklogNotWanted)
	given(t, sql).with(waiting(0.001)).lacks(advise.BacklogNotWanted)
	given(t, sql).with(waiting(0.4)).returning(1).lacks(advise.BacklogNotWanted)
}

func TestACauseNamesTheConditionThatRejectsTheRows(t *testing.T) {
	reading := func() *fixture {
		return given(t, "SELECT id FROM jobs WHERE owner_id = $1 AND due <= now() AND queue LIKE '%secret%'").
			index("by_owner", "(owner_id, priority, due)").walking("by_owner")
	}
	o := reading().gives(advise.RowsFiltered, "The filter on queue LIKE ? rejects", "of the table jobs")
	omits(t, []string{o.Causes[0].Evidence}, "TOAST")
	reading().with(func(f *fixture) { f.HideText = true }).gives(advise.RowsFiltered, "The filter on queue rejects")
	reading().with(func(f *fixture) { f.Accesses[f.jobs.OID] = stats.Access{Pages: tablePages, Toast: 1500} }).
		gives(advise.RowsFiltered, "1,500 are in the TOAST table of jobs")
}
