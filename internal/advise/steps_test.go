package advise_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	ownerPoll            = "SELECT id FROM jobs WHERE owner_id = 7"
	limitWait, resetWait = "SET lock_timeout = '2s';", "RESET lock_timeout;"
)

func TestWhereStorageParametersDoNothing(t *testing.T) {
	plain := given(t, poll).index("by_status", "(status)").with(deadRows).diagnose().script
	same(t, plain.Warnings, fix.WhereToRun)
	omits(t, plain.Advice, "whole server")
	given(t, poll).with(deadRows).with(func(f *fixture) { f.jobs.ServerAutovacuumOff = true }).diagnose().advises("off for the whole server")

	f := given(t, poll)
	partition := f.partition("jobs_1")
	partition.DeadRows, partition.LiveRows = liveRows, 100
	f.Accesses[partition.OID] = stats.Access{Scans: 1, Pages: tablePages, Tuples: 100}
	mentions(t, f.diagnose().script.Warnings, "does not inherit storage parameters")
}

func TestAnIndexHasItsUndo(t *testing.T) {
	same(t, given(t, ownerPoll).diagnose().builds("(owner_id)").script.Undo, "DROP INDEX CONCURRENTLY app.jobs_poll;")
}

func TestPartitionsAreIndexedOneByOne(t *testing.T) {
	f := given(t, ownerPoll)
	f.partition("jobs_1")
	f.indexOn(f.partition("jobs_2"), "adopted", "USING btree (owner_id)")
	o := f.diagnose().runs(
		limitWait, "CREATE INDEX jobs_poll ON ONLY app.jobs (owner_id);", resetWait,
		"CREATE INDEX CONCURRENTLY jobs_1_poll ON app.jobs_1 (owner_id);",
		limitWait, "ALTER INDEX app.jobs_poll ATTACH PARTITION app.jobs_1_poll;",
		"ALTER INDEX app.jobs_poll ATTACH PARTITION app.adopted;", resetWait,
	)
	// The parent's index takes the adopted one with it.
	same(t, o.script.Undo, limitWait, "DROP INDEX app.jobs_poll;", resetWait, "CREATE INDEX CONCURRENTLY adopted ON app.jobs_2 (owner_id);")

	f.partition("jobs_abroad").Kind = "f"
	f.diagnose().runs("CREATE INDEX CONCURRENTLY jobs_1_poll ON app.jobs_1 (owner_id);").advises("each new one needs it")
}

func TestAHypertableIsNotIndexedConcurrently(t *testing.T) {
	f := given(t, ownerPoll+" AND NOT done")
	f.partition("chunk_1")
	f.jobs.Kind, f.jobs.PartitionKey, f.jobs.Hypertable = "r", "", true
	o := f.diagnose().runs(limitWait, "CREATE INDEX jobs_pending ON app.jobs (owner_id) WITH (timescaledb.transaction_per_chunk) WHERE NOT done;", resetWait)
	same(t, o.script.Undo, limitWait, "DROP INDEX app.jobs_pending;", resetWait)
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
	jobs := sqltext.Name{Schema: "app", Name: "jobs"}
	for other, want := range map[fix.Step]string{
		{Table: jobs, Keys: "(owner_id)"}:                                  "jobs_poll",
		{Table: sqltext.Name{Schema: "other", Name: "jobs"}, Keys: "(id)"}: "jobs_poll",
		{Table: jobs, Keys: "(id)"}:                                        "jobs_poll2",
		{Table: jobs, Keys: "(owner_id)", Predicate: "id IS NOT NULL"}:     "jobs_poll2",
		{Kind: fix.CreateStatistics, Table: jobs, Keys: "id, owner_id"}:    "jobs_poll2",
	} {
		f := given(t, "SELECT id FROM jobs WHERE owner_id = 7")
		other.Name = "jobs_poll"
		f.OtherSteps = []fix.Step{other}
		f.diagnose().runs("CREATE INDEX CONCURRENTLY " + want + " ON app.jobs (owner_id);")
	}
}

func TestASettingIsUndoneToWhatItWas(t *testing.T) {
	both := fix.Candidate{Settings: []fix.Setting{fix.CustomPlans, fix.CheapRandomReads}}
	inFunction := given(t, "SELECT claim(7)")
	inFunction.Catalog.Functions = append(inFunction.Catalog.Functions, &stats.Function{
		Name: sqltext.Name{Schema: "app", Name: "claim"}, Signature: "app.claim(integer)", Language: "plpgsql",
		ArgumentTypes: []string{"integer"}, Settings: []string{"random_page_cost=3"},
		SQL: "CREATE FUNCTION app.claim(o integer) RETURNS void LANGUAGE plpgsql AS 'BEGIN DELETE FROM jobs WHERE owner_id = o; END'",
	})
	inFunction.Catalog.Settings = map[string]string{"plan_cache_mode": "auto"}
	inRole := given(t, ownerPoll)
	inRole.Catalog.Settings, inRole.Catalog.OwnSettings = map[string]string{"random_page_cost": "3", "plan_cache_mode": "auto"}, []string{"random_page_cost=3"}
	inRole.SendsNothingElse = true
	for alter, f := range map[string]*fixture{"ALTER ROUTINE app.claim(integer) ": inFunction, "ALTER ROLE worker IN DATABASE shop ": inRole} {
		script := f.diagnose().write(both, fix.Proved)
		same(t, script.SQL, alter+"SET plan_cache_mode = force_custom_plan;", alter+"SET random_page_cost = 1.1;")
		mentions(t, script.Warnings, "are planned at every call", map[*fixture]string{inFunction: "CREATE OR REPLACE wipes", inRole: "RECONNECT"}[f])
		same(t, script.Undo, alter+"SET random_page_cost = '3';", alter+"RESET plan_cache_mode;")
	}
}

func TestARoleIsChangedOnlyByAProofAndOnlyIfItSendsNothingElse(t *testing.T) {
	for basis, only := range map[fix.Status]bool{"": true, fix.Helps: true, fix.Proved: false} {
		f := given(t, ownerPoll)
		f.SendsNothingElse = only
		script := f.diagnose().write(fix.Candidate{Settings: []fix.Setting{fix.CustomPlans}}, basis)
		same(t, append(script.SQL, script.Undo...))
		mentions(t, script.Advice, "SET LOCAL plan_cache_mode = force_custom_plan;")
	}
}

func TestDroppingAnIndexIsAdviceThatNamesItsOtherUsers(t *testing.T) {
	f := given(t, poll+" AND due <= now()").index("by_due", "(due)").walking("by_due")
	f.OtherStatements = []advise.OtherStatement{
		{Name: "queryid 1", Text: "SELECT id FROM jobs WHERE due > $1", CallsPerSecond: 25}, {Name: "queryid 2", Text: "SELECT worker FROM jobs WHERE id = $1"},
	}
	o := f.diagnose()
	dropping := o.Unproved.With(o.Additions[len(o.Additions)-1])
	omits(t, o.write(dropping, fix.Proved).SQL, "DROP")
	advice := o.reading.DropAdvice(o.Target.Values.Describe(dropping), 900, 3)
	mentions(t, advice, "dropping by_due took 900 pages to 3", "queryid 1 (25 calls per second)")
	omits(t, advice, "queryid 2")

	throughAView := given(t, poll+" AND due <= now()").index("by_due", "(due)").through("by_due", stats.Access{Scans: 8, Pages: 500, Tuples: liveRows, Fetched: liveRows}, tablePages)
	mentions(t, throughAView.diagnose().reading.DropAdvice("that", 900, 3), "scanned 8 times for each call")
}

func TestEarlierAdviceThatIsUnusedIsPointedOut(t *testing.T) {
	mentions(t, given(t, poll).index("jobs_pending", "(status)").diagnose().Notes, "jobs_pending", "advised earlier")
	same(t, given(t, poll).index("jobs_pending", "(status)").searching("jobs_pending", 1).diagnose().Notes)
	same(t, given(t, poll).index("by_status", "(status)").diagnose().Notes)
}

func TestWarnings(t *testing.T) {
	const twoKeys = ownerPoll + " AND due <= now()"
	const bound = "SELECT id FROM jobs WHERE owner_id = $1"
	updated := func(f *fixture) { f.jobs.Updates, f.jobs.HOTUpdates = 100, 80 }
	for phrase, c := range map[string]struct{ warned, spared *fixture }{
		"changes owner_id can no longer be HOT": {given(t, ownerPoll), given(t, ownerPoll).index("other", "(due, owner_id)")},
		"80%":                                   {given(t, ownerPoll).with(updated), given(t, ownerPoll)},
		"makes by_owner redundant": {
			given(t, twoKeys).index("by_owner", "(owner_id)"),
			given(t, twoKeys).index("by_owner", "(owner_id)", func(i *stats.IndexDefinition) { i.Constraint = true }),
		},
		"redundant":    {given(t, twoKeys).index("by_owner", "(owner_id DESC)"), given(t, twoKeys+" AND NOT done").index("by_owner", "(owner_id)")},
		"reconnect":    {given(t, bound), given(t, ownerPoll)},
		"process 4242": {given(t, ownerPoll).with(holder(stats.HolderBackend, 1)), given(t, ownerPoll).with(holder(stats.HolderStandby, 0))},
		"2,700 bytes":  {given(t, "SELECT id FROM jobs WHERE worker = 'x'"), given(t, ownerPoll)},
	} {
		mentions(t, c.warned.diagnose().script.Warnings, phrase)
		spared := c.spared.diagnose().script
		mentions(t, spared.SQL, "CREATE INDEX")
		omits(t, spared.Warnings, phrase)
	}
}

func TestAShortExpressionOfALongColumnIsNoLongKey(t *testing.T) {
	for key, long := range map[string]bool{
		"(worker = 'pending')": false, "(worker IS NULL)": false, "CASE WHEN worker = 'pending' THEN 0 ELSE 1 END": false, "lower(worker)": true,
	} {
		s := given(t, poll+" ORDER BY "+key+", id LIMIT 1").diagnose().script
		mentions(t, s.SQL, "worker")
		if mentions(t, s.Warnings, "If a concurrent build fails"); long {
			mentions(t, s.Warnings, "2,700 bytes")
		} else {
			omits(t, s.Warnings, "2,700 bytes")
		}
	}
}

func TestTheSizeIsEstimatedOnlyWithoutATrial(t *testing.T) {
	o := given(t, ownerPoll).diagnose()
	mentions(t, o.script.Warnings, "By estimate")
	omits(t, o.write(*o.Unproved, fix.Helps).Warnings, "By estimate")
}
