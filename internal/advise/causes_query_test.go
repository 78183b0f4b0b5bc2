package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestNeedsItsRows(t *testing.T) {
	const counting = "SELECT count(*) FROM jobs"
	mostlySent := shares("status", 2, map[string]float64{"sent": 0.99, "pending": 0.01})
	given(t, poll).returning(5000).gives(advise.NeedsItsRows, "5,000 rows").runs().triesNothing()
	given(t, counting).returning(1).gives(advise.NeedsItsRows, "no condition").runs().triesNothing()
	given(t, counting+" WHERE status = 'sent'").index("by_status", "(status)").with(mostlySent).returning(1).gives(advise.NeedsItsRows, "99%").runs()

	given(t, poll).returning(5).lacks(advise.NeedsItsRows)
	given(t, counting+" WHERE status = 'pending'").with(mostlySent).returning(1).lacks(advise.NeedsItsRows)
	given(t, "SELECT id FROM (SELECT * FROM jobs) j WHERE status = 'pending'").lacks(advise.NeedsItsRows)
}

func TestAnAggregateOfManyRowsMayBeServedByAnIndexOnlyScan(t *testing.T) {
	const gauge = "SELECT count(*) FROM jobs WHERE status = 'pending'"
	aThird := shares("status", 2, map[string]float64{"sent": 0.67, "pending": 0.33})
	for _, f := range []*fixture{given(t, gauge), given(t, gauge).with(aThird)} {
		f.returning(1).leadsWith(advise.NoIndex).builds("(status) WHERE status = 'pending'").advises("LIMIT 10001")
	}
	given(t, "SELECT count(worker) FROM jobs WHERE status = 'pending'").with(aThird).returning(1).leadsWith(advise.NeedsItsRows).runs()
	o := given(t, gauge+" GROUP BY status").with(aThird).returning(1).leadsWith(advise.NeedsItsRows).runs().advises("index-only scan")
	omits(t, o.script.Advice, "No index cures")
	if len(o.indexes()) == 0 {
		t.Error("no index is tried")
	}
}

func TestAnAntiJoinOverAllHistoryNeedsItsRows(t *testing.T) {
	const sql = "SELECT o.id FROM owners o LEFT JOIN jobs j ON j.owner_id = o.id WHERE j.id IS NULL"
	indexed := func(sql string) *fixture { return given(t, sql).index("by_owner", "(owner_id)") }
	for _, f := range []*fixture{
		indexed(sql), indexed(sql + " ORDER BY o.id LIMIT 10").with(oldStatistics),
		indexed("SELECT id FROM owners o WHERE NOT EXISTS (SELECT FROM jobs j WHERE j.owner_id = o.id)").with(oldStatistics),
	} {
		f.leadsWith(advise.NeedsItsRows).runs().advises("watermark on")
	}

	given(t, sql).leadsWith(advise.UnindexedJoin)
	indexed(sql + " AND o.name = $1").lacks(advise.NeedsItsRows)
	indexed(sql).with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Custom: true, PlanForced: true} }).leadsWith(advise.StaleStatistics)
}

func TestWrappedColumn(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE "
	o := given(t, sql+"phase::text IN ('new', 'retry')").index("by_phase", "(phase)").gives(advise.WrappedColumn, "by_phase cannot").runs()
	if o.Unproved == nil || len(o.Unproved.Rewrites) != 1 || o.Unproved.Rewrites[0].To != "phase IN ('new', 'retry')" {
		t.Errorf("the fix is %+v", o.Unproved)
	}
	given(t, sql+"due::date = current_date").index("by_due", "(due)").gives(advise.WrappedColumn).runs().advises("Only a change to the query")
	given(t, sql+"lower(queue) = 'mail'").index("by_queue", "(queue)").gives(advise.WrappedColumn).
		runs("CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs ((lower(queue)));", "ANALYZE app.jobs;")

	given(t, sql+"lower(queue) = 'mail'").index("by_queue", "(queue)").index("lowered", "(lower(queue))").lacks(advise.WrappedColumn)
	given(t, poll+" AND due::date = current_date").lacks(advise.WrappedColumn)
	given(t, sql+"phase::text = ALL (ARRAY['new', 'retry'])").index("by_phase", "(phase)").lacks(advise.WrappedColumn)
}

func TestVolatileValue(t *testing.T) {
	indexed := func(condition string) *fixture {
		return given(t, "SELECT id FROM jobs WHERE "+condition).index("by_due", "(due)")
	}
	indexed("due <= clock_timestamp()").gives(advise.VolatileValue, "due is compared").runs().advises("now()")

	indexed("due <= now()").lacks(advise.VolatileValue)
	indexed("due <= (SELECT clock_timestamp())").lacks(advise.VolatileValue)
	indexed("due <= clock_timestamp() AND status = 'pending'").lacks(advise.VolatileValue)
}

func TestFencedCondition(t *testing.T) {
	given(t, "WITH j AS MATERIALIZED (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'").
		gives(advise.FencedCondition).runs().advises("Move the conditions").triesNothing()

	given(t, "WITH j AS (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'").lacks(advise.FencedCondition)
	given(t, "WITH j AS MATERIALIZED ("+poll+") SELECT FROM j WHERE id > 5").lacks(advise.FencedCondition)
	given(t, "SELECT FROM (SELECT queue, count(*) FROM jobs GROUP BY queue) q WHERE queue = 'mail'").lacks(advise.FencedCondition)
}

func TestLimitWithoutOrder(t *testing.T) {
	indexed := func(rest string) *fixture {
		return given(t, "SELECT id FROM jobs WHERE due <= now()"+rest).index("by_due", "(due)")
	}
	o := indexed(" LIMIT 1").gives(advise.LimitWithoutOrder, "by_due").runs()
	if o.Unproved == nil || len(o.Unproved.Rewrites) != 1 || o.Unproved.Rewrites[0].To != "ORDER BY due LIMIT" {
		t.Errorf("the fix is %+v", o.Unproved)
	}

	indexed("").lacks(advise.LimitWithoutOrder)
	indexed(" ORDER BY due LIMIT 1").lacks(advise.LimitWithoutOrder)
	indexed(" LIMIT 1").with(oldStatistics).lacks(advise.LimitWithoutOrder)
}

func TestJoinRejectsBacklog(t *testing.T) {
	walking := func(sql string) *fixture {
		return given(t, sql).index("waiting", "(id) WHERE status = 'pending'").walking("waiting")
	}
	const sql = "SELECT FROM jobs j JOIN owners o ON j.owner_id = o.id WHERE o.name = 'x' AND status = 'pending'"
	walking(sql).gives(advise.JoinRejectsBacklog, "100,000 rows").runs().advises("LATERAL")

	walking(sql + " AND due <= now()").lacks(advise.JoinRejectsBacklog)
	walking(poll).lacks(advise.JoinRejectsBacklog)
}
