package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestHiddenPartialIndex(t *testing.T) {
	partial := func(sql string) *fixture { return given(t, sql).index("waiting", "(due) WHERE status = 'pending'") }
	const sql = "SELECT id FROM jobs WHERE status = $1"
	partial(sql).gives(advise.HiddenPartialIndex, "waiting").runs().advises("SET LOCAL plan_cache_mode = force_custom_plan;")
	partial(sql).with(values("pending")).gives(advise.HiddenPartialIndex)

	partial(sql).with(values("failed")).lacks(advise.HiddenPartialIndex)
	partial(sql).with(normalized).lacks(advise.HiddenPartialIndex)
	partial(poll + " AND queue = $1").lacks(advise.HiddenPartialIndex)
}

func TestGenericPlan(t *testing.T) {
	bound := func() *fixture {
		return given(t, "SELECT id FROM jobs WHERE queue = $1 LIMIT 1").index("by_queue", "(queue)")
	}
	bound().gives(advise.GenericPlan, "by_queue").runs().advises("SET LOCAL plan_cache_mode = force_custom_plan;")
	bound().with(normalized).with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Generic: true} }).gives(advise.GenericPlan, "On a copy")
	bound().with(func(f *fixture) { f.PlanCalls.Generic, f.PlanCalls.Custom = 45, 5 }).gives(advise.GenericPlan, "for 45 of 50 calls")

	bound().with(func(f *fixture) { f.PlanCalls.Custom = 50 }).lacks(advise.GenericPlan)
	bound().with(normalized).lacks(advise.GenericPlan)
	bound().with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Custom: true, Generic: true} }).lacks(advise.GenericPlan)
	bound().with(func(f *fixture) { f.Catalog.Settings = map[string]string{"plan_cache_mode": "force_custom_plan"} }).lacks(advise.GenericPlan)
}

func TestPartialNotImplied(t *testing.T) {
	partial := func(sql string) *fixture { return given(t, sql).index("waiting", "(id) WHERE status = 'pending'") }
	partial(poll+" OR status = 'failed'").gives(advise.PartialNotImplied, "waiting", "status = ?")

	partial(poll + " AND due <= now()").lacks(advise.PartialNotImplied)
	partial("SELECT id FROM jobs WHERE NOT done").lacks(advise.PartialNotImplied)
}

func TestIndexIgnored(t *testing.T) {
	served := func() *fixture { return given(t, poll+" AND queue = 'mail'").index("serving", "(status, queue)") }
	served().with(func(f *fixture) {
		f.Plan = &stats.Plan{Scans: []stats.PlanScan{{Table: f.jobs.Name, Alias: "jobs", ExpectedRows: 25_000}}}
	}).
		gives(advise.IndexIgnored, "expects 25,000 rows", "status, queue as independent").runs()

	served().with(oldStatistics).lacks(advise.IndexIgnored)
	served().searching("serving", 1).lacks(advise.IndexIgnored)
	given(t, poll+" AND queue = 'mail'").index("half", "(queue)").lacks(advise.IndexIgnored)
}

func TestStaleStatistics(t *testing.T) {
	given(t, poll).index("by_status", "(status)").with(oldStatistics).gives(advise.StaleStatistics, "50,000 rows").runs("ANALYZE app.jobs;")

	given(t, poll).index("by_status", "(status)").lacks(advise.StaleStatistics)
	// The planner has no index to choose.
	given(t, poll).with(oldStatistics).lacks(advise.StaleStatistics)
}

func TestStatisticsAreNotBlamedForWhatAFreshCopyCostsToo(t *testing.T) {
	copied := func(e advise.CopyEvidence) *fixture {
		return given(t, poll).index("by_status", "(status)").with(oldStatistics).with(func(f *fixture) { f.Copy = &e })
	}
	copied(advise.CopyEvidence{Custom: true}).lacks(advise.StaleStatistics)
	copied(advise.CopyEvidence{Custom: true}).leadsWith(advise.IndexIgnored).runs()

	copied(advise.CopyEvidence{}).leadsWith(advise.StaleStatistics)
	copied(advise.CopyEvidence{Custom: true, PlanForced: true}).leadsWith(advise.StaleStatistics)
}

func TestAWalkIsNotBlamedOnAGenericPlanWhileAnyPlanMayWalk(t *testing.T) {
	walking := func(keys string) *fixture {
		return given(t, "SELECT id FROM jobs WHERE owner_id = $1 ORDER BY id LIMIT 20").index("by_owner", keys).walking("jobs_pkey")
	}
	walking("(owner_id)").leadsWith(advise.PrimaryKeyWalk).builds("(owner_id, id)")
	walking("(owner_id)").with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Generic: true} }).leadsWith(advise.PrimaryKeyWalk)
	walking("(owner_id)").with(oldStatistics).leadsWith(advise.StaleStatistics)
	walking("(owner_id)").with(oldStatistics).with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Custom: true} }).leadsWith(advise.PrimaryKeyWalk)

	walking("(owner_id, id)").leadsWith(advise.GenericPlan)
	walking("(owner_id, id)").with(oldStatistics).leadsWith(advise.StaleStatistics).runs("ANALYZE app.jobs;").advises("SET LOCAL")
}
