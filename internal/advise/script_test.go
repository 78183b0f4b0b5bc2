package advise_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const ownerPoll = "SELECT id FROM jobs WHERE owner_id = 7"

func TestAnIndexHasItsUndo(t *testing.T) {
	same(t, given(t, ownerPoll).diagnose().builds("(owner_id)").script.Undo, "DROP INDEX CONCURRENTLY app.jobs_poll;")
}

func TestPartitionsAreIndexedOneByOne(t *testing.T) {
	f := given(t, ownerPoll)
	f.partition("jobs_1")
	f.indexOn(f.partition("jobs_2"), "adopted", "USING btree (owner_id)")
	f.partition("jobs_abroad").Kind = "f"
	o := f.diagnose().runs(
		"CREATE INDEX jobs_poll ON ONLY app.jobs (owner_id);",
		"CREATE INDEX CONCURRENTLY jobs_1_poll ON app.jobs_1 (owner_id);",
		"ALTER INDEX app.jobs_poll ATTACH PARTITION app.jobs_1_poll;",
		"ALTER INDEX app.jobs_poll ATTACH PARTITION app.adopted;",
	)
	// The parent's index takes the adopted one with it.
	same(t, o.script.Undo, "DROP INDEX app.jobs_poll;", "CREATE INDEX CONCURRENTLY adopted ON app.jobs_2 USING btree (owner_id);")
}

func TestAHypertableIsNotIndexedConcurrently(t *testing.T) {
	f := given(t, ownerPoll+" AND NOT done")
	f.partition("_hyper_1_1_chunk").Name.Schema = "_timescaledb_internal"
	f.jobs.Kind, f.jobs.PartitionKey = "r", ""
	o := f.diagnose().runs("CREATE INDEX jobs_pending ON app.jobs (owner_id) WITH (timescaledb.transaction_per_chunk) WHERE NOT done;")
	same(t, o.script.Undo, "DROP INDEX app.jobs_pending;")
}

func TestAnIndexGetsAFreeNameThatFits(t *testing.T) {
	long := strings.Repeat("é", 31)
	for _, c := range []struct {
		table string
		taken []string
		want  string
	}{
		{"jobs", []string{"jobs_poll", "jobs_poll2"}, "jobs_poll3"},
		{"Jobs", nil, `"Jobs_poll"`},
		{long, nil, `"` + long[:58] + `_poll"`},
		{long, []string{long[:58] + "_poll"}, `"` + long[:56] + `_poll2"`},
	} {
		f := given(t, `SELECT id FROM "`+c.table+`" WHERE owner_id = 7`)
		f.jobs.Name.Name, f.Catalog.IndexNames = c.table, c.taken
		o := f.diagnose().runs("CREATE INDEX CONCURRENTLY " + c.want + " ON " + f.jobs.SQLName() + " (owner_id);")
		same(t, o.script.Undo, "DROP INDEX CONCURRENTLY app."+c.want+";")
	}
}

func TestTwoFixesShareANameOnlyForTheSameIndex(t *testing.T) {
	for other, want := range map[string]string{
		"CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs (owner_id);":                      "jobs_poll",
		"CREATE INDEX CONCURRENTLY jobs_poll ON other.jobs (id);":                          "jobs_poll",
		"CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs (id);":                            "jobs_poll2",
		"CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs (owner_id) WHERE id IS NOT NULL;": "jobs_poll2",
		"CREATE STATISTICS app.jobs_poll (mcv) ON id, owner_id FROM app.jobs;":             "jobs_poll2",
	} {
		f := given(t, "SELECT id FROM jobs WHERE owner_id = 7")
		f.OtherFixes = []string{other}
		f.diagnose().runs("CREATE INDEX CONCURRENTLY " + want + " ON app.jobs (owner_id);")
	}
}

func TestASettingIsUndoneToWhatItWas(t *testing.T) {
	both := advise.Fix{Settings: []advise.Setting{advise.CustomPlans, advise.CheapRandomReads}}
	inFunction := given(t, "SELECT claim(7)")
	inFunction.Catalog.Functions = append(inFunction.Catalog.Functions, &stats.Function{
		Name: sqltext.Name{Schema: "app", Name: "claim"}, Signature: "app.claim(integer)", Language: "plpgsql",
		ArgumentTypes: []string{"integer"}, Settings: []string{"random_page_cost=3"},
		SQL: "CREATE FUNCTION app.claim(o integer) RETURNS void LANGUAGE plpgsql AS 'BEGIN DELETE FROM jobs WHERE owner_id = o; END'",
	})
	inFunction.Catalog.Settings = map[string]string{"plan_cache_mode": "auto"}
	inRole := given(t, ownerPoll)
	inRole.Catalog.Settings = map[string]string{"random_page_cost": "3"}
	for alter, f := range map[string]*fixture{"ALTER ROUTINE app.claim(integer) ": inFunction, "ALTER ROLE worker IN DATABASE shop ": inRole} {
		script := f.diagnose().Script(both, true)
		same(t, script.SQL, alter+"SET plan_cache_mode = force_custom_plan;", alter+"SET random_page_cost = 1.1;")
		same(t, script.Undo, alter+"SET random_page_cost = '3';", alter+"RESET plan_cache_mode;")
	}
}

func TestADropComesLastAndIsUndoneFirst(t *testing.T) {
	o := given(t, poll+" AND due <= now()").index("by_due", "(due)").walking("by_due").diagnose()
	fix := *o.Fix
	for _, addition := range o.Additions {
		if len(addition.Settings) == 0 {
			fix = fix.With(addition)
		}
	}
	script := o.Script(fix, true)
	same(t, script.SQL, "CREATE INDEX CONCURRENTLY jobs_pending ON app.jobs (due) WHERE status = 'pending';",
		"CREATE STATISTICS app.jobs_poll (mcv) ON status, due FROM app.jobs;", "ANALYZE app.jobs;", "DROP INDEX CONCURRENTLY app.by_due;")
	same(t, script.Undo, "CREATE INDEX CONCURRENTLY by_due ON app.jobs (due);", "DROP STATISTICS app.jobs_poll;", "DROP INDEX CONCURRENTLY app.jobs_pending;")
	mentions(t, script.Warnings, "Dropping by_due is a last resort")
}

func TestEarlierAdviceThatIsUnusedIsPointedOut(t *testing.T) {
	mentions(t, given(t, poll).index("jobs_pending", "(status)").diagnose().Notes, "jobs_pending", "advised earlier")
	same(t, given(t, poll).index("jobs_pending", "(status)").searching("jobs_pending", 1).diagnose().Notes)
	same(t, given(t, poll).index("by_status", "(status)").diagnose().Notes)
}
