package report_test

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

func rehearsed() *report.Rehearsals {
	passed := &rehearse.Rehearsal{Name: rehearse.History, Outcome: rehearse.Passed, Summary: "flat", Pages: new(0.0), MaxPages: new(100.0)}
	return report.Rehearsed(&rehearse.Result{Polls: []*rehearse.Poll{
		{File: "good.sql", SQL: "SELECT id FROM jobs WHERE token = 'secret'", Assumptions: []string{"An assumption"}, Rehearsals: []*rehearse.Rehearsal{
			passed, {Name: rehearse.FutureJobs, Outcome: rehearse.Skipped, Summary: "no due column"}, {Name: rehearse.HeldSnapshot, Outcome: rehearse.Sensitivity},
		}},
		{
			File: "bad.sql", SQL: "SELECT id FROM jobs WHERE token = 'secret'", Advice: &advise.Advice{Causes: []advise.Cause{{Code: advise.NoIndex, Title: "The title"}}},
			Rehearsals: []*rehearse.Rehearsal{{Name: rehearse.OtherQueue, Column: "lane", Outcome: rehearse.Failed, Summary: "grows", Pages: new(812.0), PagesWithFix: new(37.0)}},
		},
		{File: "cut.sql", Err: errors.New("out of\n  time"), Rehearsals: []*rehearse.Rehearsal{passed}},
		{File: "broken.sql", Err: errors.New("syntax error")},
	}}, rehearse.Options{MaxPages: 100, Limits: sandbox.Limits{MaxRows: 500}})
}

func TestRehearsals(t *testing.T) {
	r := rehearsed()
	wantJSON(t, r, fields{
		"rows": "500", "max_pages": "100", "polls.#.outcome": `["passed","failed","cannot_tell","cannot_tell"]`,
		"polls.0.rehearsals.0.pages": "0", "polls.0.rehearsals.1.pages": "", "polls.0.finding": "", "polls.0.error": "",
		"polls.1.rehearsals.0.pages_with_fix": "37", "polls.1.finding.causes.0.code": `"no_index"`, "polls.1.finding.pages_per_call": "",
		"polls.2.error": `"out of time"`, "polls.3.rehearsals": "[]", `polls.#(query%"*secret*")`: "", `polls.#(finding.query%"*secret*")`: "",
	})
	wantShown(t, r.Document(), "good.sql", "FROM jobs", "!secret", "An assumption", "no due column", "FAIL", "lane", "37 pages", "The title", "syntax error",
		"1 passed", "1 failed", "2 cannot tell")
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junit struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []struct {
		junitCounts
		Name     string   `xml:"name,attr"`
		Failed   []string `xml:"testcase>failure"`
		InError  []string `xml:"testcase>error"`
		NotTried []string `xml:"testcase>skipped"`
	} `xml:"testsuite"`
}

func readJUnit(r *report.Rehearsals) (read junit, err error) {
	encoded, err := r.JUnit()
	if err == nil {
		err = xml.Unmarshal(encoded, &read)
	}
	return read, err
}

func TestJUnitCountsWhatItLists(t *testing.T) {
	got, err := readJUnit(rehearsed())
	if err != nil || len(got.Suites) != 4 || got.junitCounts != (junitCounts{7, 1, 2, 1}) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n, want := range []junitCounts{{3, 0, 0, 1}, {1, 1, 0, 0}, {2, 0, 1, 0}, {1, 0, 1, 0}} {
		if s := got.Suites[n]; s.junitCounts != want || len(s.Failed) != want.Failures || len(s.InError) != want.Errors || len(s.NotTried) != want.Skipped {
			t.Fatalf("got %+v, want %+v", s, want)
		}
	}
	if s := got.Suites[1]; s.Name != "bad.sql" || !strings.Contains(s.Failed[0], "The title") {
		t.Errorf("the failure does not give its file and its cause: %+v", s)
	}
}

func TestAQuestionLeavesAPollUndecided(t *testing.T) {
	const lines = "- table: public.jobs\n  waiting: sent_at IS NULL\n"
	r := report.Rehearsed(&rehearse.Result{Polls: []*rehearse.Poll{{
		File: "poll.sql", Rehearsals: []*rehearse.Rehearsal{{Name: rehearse.History, Outcome: rehearse.Failed, Summary: "grows"}},
		Question: &rehearse.Question{Text: "Which rows wait?", Answers: []rehearse.Answer{{Reading: "Sent rows stay.", Outcome: rehearse.Failed, Declaration: lines}}},
	}}}, rehearse.Options{})
	wantJSON(t, r, fields{"polls.0.outcome": `"cannot_tell"`, "polls.0.question.answers.0.outcome": `"failed"`})
	got, err := readJUnit(r)
	if err != nil || got.Failures != 0 || got.Errors != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, shown := range []string{r.Document().Text(false), r.Document().Markdown(), got.Suites[0].InError[0] + "\n"} {
		if !strings.Contains(shown, "\n"+lines) || !strings.Contains(shown, "Which rows wait?") {
			t.Errorf("the lines cannot be pasted:\n%s", shown)
		}
	}
}
