package report_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAFindingHasItsFiguresAndCauses(t *testing.T) {
	d := diagnosis(advised(advise.Advice{Causes: []advise.Cause{{Code: advise.NoIndex, Title: "The title", Evidence: "The evidence"}}, Notes: []string{"A note"}}))
	wantJSON(t, d, fields{"window_seconds": "10", "findings.#": "1", "accepted": "", "explained": ""})
	wantJSON(t, d.Findings[0], fields{
		"datname": `"shop"`, "user": `"worker"`, "queryid": `"-9007199254740993"`, "class": `"empty"`, "table": `"app.jobs"`,
		"calls_per_second": "4", "rows_per_call": "0", "pages_per_call": "750", "pages_per_second": "3000", "busy_cores": "0.25", "explained_ratio": "1",
		"relations": `[{"schemaname":"app","relname":"jobs","indexrelname":"jobs_pkey","pages_per_second":1000,"hits_per_second":800,"reads_per_second":200}]`,
		"causes":    `[{"code":"no_index","evidence":"The evidence","title":"The title"}]`, "notes": `["A note"]`, "fix": "", "ended_by": "",
	})
	wantShown(t, d.Document(), "shop", "worker", "-9007199254740993", "SELECT id FROM jobs WHERE stand = $1", "750 pages", "4 calls", "25%",
		"jobs_pkey", "The title", "The evidence", "A note", "max_pages_per_second: 6000")
	if markdown := d.Document().Markdown(); !strings.Contains(markdown, "```sql\nSELECT id") || !strings.Contains(markdown, "```yaml\n- fingerprint:") {
		t.Errorf("the query and the accept entry are not code:\n%s", markdown)
	}
}

func TestUnknownFiguresAreLeftOut(t *testing.T) {
	idle := poll()
	idle.Window, idle.Fingerprint = stats.Usage{Seconds: 10}, 0
	wantJSON(t, report.Describe("", idle, nil), fields{
		"calls_per_second": "0", "rows_per_call": "", "pages_per_call": "", "explained_ratio": "", "relation_pages_per_second": "", "fingerprint": "",
		"span_rank": "", "earlier_pages_per_call": "", "changed_at": "", "advised_at": "", "last_found": "", "before": "", "busy_cores_saved": "",
	})
	idle.Window = stats.Usage{}
	wantJSON(t, report.Describe("", idle, nil), fields{"calls_per_second": "", "pages_per_second": "", "busy_cores": ""})

	uncounted := poll()
	uncounted.Relations, uncounted.RelationsWork = nil, stats.Usage{}
	wantShown(t, diagnosis(uncounted).Document(), "750 pages", "!ratio")
}

func TestALongListOfRelationsIsCounted(t *testing.T) {
	f := poll()
	f.Relations = slices.Repeat(f.Relations, 13)
	wantJSON(t, report.Describe("", f, nil), fields{"relations.#": "10", "more_relations": "3"})
}

func TestABlindDiagnosisIsNotAllClear(t *testing.T) {
	r := watched()
	wantJSON(t, report.Watched("", r, nil), fields{"findings": "[]", "blind": ""})
	wantShown(t, report.Watched("", r, nil).Document(), "No findings")

	r.Last.Blind = []detect.BlindCondition{{Reason: detect.MissingPrivilege, Problem: "The problem", SQL: []string{"GRANT pg_monitor TO m;"}}}
	wantJSON(t, report.Watched("", r, nil), fields{"blind.0.reason": `"missing_privilege"`})
	wantShown(t, report.Watched("", r, nil).Document(), "!No findings", "The problem", "GRANT pg_monitor TO m;")
}

func TestAFixInEachStatus(t *testing.T) {
	const create, drop = "CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs (stand);", "DROP INDEX CONCURRENTLY app.jobs_poll;"
	table := sqltext.Name{Schema: "app", Name: "jobs"}
	with := func(proof *fix.Proof) fix.Fix {
		return fix.Fix{Proof: proof, Conditions: []string{"A condition"}, Costs: []string{"A cost"}, Steps: []fix.Step{
			{Kind: fix.CreateIndex, Table: table, Name: "jobs_poll", Keys: "(stand)", Undo: &fix.Step{Kind: fix.DropIndex, Table: table, Name: "jobs_poll"}},
		}}
	}
	hidden := with(nil)
	hidden.HasPlaceholder = true
	for name, c := range map[string]struct {
		fix   fix.Fix
		json  fields
		shown []string
	}{
		"not tried": {with(nil), fields{
			"status": `"unproved"`, "sql": `["` + create + `"]`, "undo": `["` + drop + `"]`, "warnings": `["A condition","A cost"]`,
			"proved": "", "pages_before": "", "pages_after": "", "same_results": "", "copied_rows": "",
		}, []string{"Unproved", "!Proved", create, drop, "A condition", "A cost"}},
		"proved": {
			with(&fix.Proof{Status: fix.Proved, PagesBefore: 812, SameResults: true, Rows: 432, IndexBytes: 8192}),
			fields{"status": `"proved"`, "proved": "true", "pages_before": "812", "pages_after": "0", "same_results": "true", "copied_rows": "432", "index_bytes": "8192"},
			[]string{"Proved", "!in part", "!differ", "!sample", "812", "432 rows", create, drop},
		},
		"proved in part": {
			with(&fix.Proof{Status: fix.ProvedInPart, PagesBefore: 812, PagesAfter: 37, Rows: 432, Generated: true, StillFails: []string{"Backlog, due"}}),
			fields{"status": `"proved_in_part"`, "proved": "false", "generated_rows": "true", "still_fails": `["Backlog, due"]`, "index_bytes": ""},
			[]string{"in part", "Backlog, due", "432 generated", "37"},
		},
		"helps": {
			with(&fix.Proof{Status: fix.Helps, PagesBefore: 812, PagesAfter: 333, Rows: 432, Sampled: true}),
			fields{"status": `"helps"`, "proved": "false", "pages_after": "333", "sampled": "true", "same_results": "false"},
			[]string{"!Proved", "812", "333", "sample", "differ"},
		},
		"measured in doubt": {
			with(&fix.Proof{Status: fix.Unproved, PagesBefore: 812, PagesAfter: 37, Guessed: true}),
			fields{"status": `"unproved"`, "proved": "false", "pages_after": "37", "guessed_values": "true"},
			[]string{"Unproved", "!Proved", "812", "guessed"},
		},
		"nothing helped": {
			fix.Fix{Proof: &fix.Proof{Status: fix.NothingHelped, PagesBefore: 812, Tried: []fix.Trial{{Change: "one", Pages: 799}, {Change: "two", Error: "division by zero"}}}},
			fields{
				"status": `"nothing_helped"`, "proved": "false", "sql": "", "undo": "", "pages_after": "", "same_results": "",
				"tried": `[{"change":"one","pages":799},{"change":"two","error":"division by zero"}]`,
			},
			[]string{"!Proved", "812", "799", "division by zero"},
		},
		"a harmed statement": {
			fix.Fix{Proof: &fix.Proof{Status: fix.NothingHelped, PagesBefore: 812, Tried: []fix.Trial{{Change: "one", Error: "2 pages, but", HarmedQuery: "TABLE other"}}}},
			fields{"tried.0.harmed_query": `"TABLE other"`},
			[]string{"without making another statement worse", "TABLE other"},
		},
		"a placeholder": {hidden, fields{"sql": "", "undo": "", "advice.#": "2"}, []string{create, drop}},
		"a change to the query": {
			fix.Fix{Changes: []fix.Change{{From: "lower(a) = $1", To: "a = $1"}}},
			fields{"query_changes": `[{"from":"lower(a) = $1","to":"a = $1"}]`, "sql": ""},
			[]string{"Unproved", "lower(a) = $1", " a = $1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := diagnosis(advised(advise.Advice{Fix: &c.fix}))
			wantJSON(t, d.Findings[0].Fix, c.json)
			wantShown(t, d.Document(), c.shown...)
		})
	}
}

func TestSQLWithAPlaceholderHasItsOwnLine(t *testing.T) {
	step := fix.Step{Kind: fix.CreateIndex, Table: sqltext.Name{Schema: "app", Name: "jobs"}, Name: "i", Keys: "((a = <value 1>))"}
	text := diagnosis(advised(advise.Advice{Fix: &fix.Fix{Steps: []fix.Step{step}, HasPlaceholder: true}})).Document().Text(false)
	if !strings.Contains(text, "run:\n      "+step.SQL()+"\n") || strings.Count(text, "CREATE INDEX") != 1 {
		t.Error(text)
	}
}

func TestAnUnknownCauseSaysWhyThereIsNoFix(t *testing.T) {
	advice := advise.NoAdvice("The counters do not agree.")
	wantShown(t, diagnosis(advised(advice)).Document(), "The fix", "No SQL is given", "!--prove can")
	advice.Note("pgflatline diagnose --prove would search for a fix.")
	wantShown(t, diagnosis(advised(advice)).Document(), "No SQL is given", "--prove can")
}

func TestOnlyAFixSavesAnything(t *testing.T) {
	titles := map[string]bool{}
	for _, c := range []struct {
		ending detect.Ending
		now    stats.Usage
		saved  string
	}{
		{detect.Fixed, stats.Usage{Seconds: 10, Calls: 40, BlocksHit: 120, ExecSeconds: 1.25}, "0.125"},
		{detect.Fixed, stats.Usage{Seconds: 10, Calls: 4000, BlocksHit: 12000, ExecSeconds: 5}, "0"},
		{detect.Stopped, stats.Usage{Seconds: 10}, ""},
		{detect.Stopped, stats.Usage{Seconds: 10, Calls: 1, BlocksHit: 750}, ""},
		{detect.NotVisible, stats.Usage{}, ""},
	} {
		m := poll()
		m.Before, m.Window, m.Ending = m.Window, c.now, c.ending
		m.Class = ""
		_, _, cleared := report.Findings("", &monitor.Snapshot{Verdicts: monitor.Verdicts{Cleared: []monitor.Finding{m}}}, nil)
		if len(cleared) != 1 {
			t.Fatalf("%s: cleared %+v", c.ending, cleared)
		}
		f := cleared[0]
		wantJSON(t, f, fields{
			"ended_by": `"` + string(c.ending) + `"`, "before": `{"pages_per_call":750,"pages_per_second":3000,"busy_cores":0.25}`, "busy_cores_saved": c.saved,
		})
		if outcome := f.Outcome(); !strings.Contains(outcome, "750 pages") || strings.Contains(outcome, "saves") != (c.ending == detect.Fixed) {
			t.Errorf("%s: %s", c.ending, outcome)
		}
		titles[f.EndingTitle()] = true
	}
	if len(titles) != 4 {
		t.Errorf("four ways to end have the titles %v", titles)
	}
	if outcome := report.Describe("", poll(), nil).Outcome(); outcome != "" {
		t.Errorf("a finding that lasts has the outcome %q", outcome)
	}
}
