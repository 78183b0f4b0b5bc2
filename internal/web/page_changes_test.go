package web

import (
	"encoding/json"
	"html"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestIndexChangesAreListedAndTheirNamesStayText(t *testing.T) {
	const markup = "<img src=x>"
	cheap, costly := stats.Usage{Seconds: 10, Calls: 10, BlocksHit: 30}, stats.Usage{Seconds: 10, Calls: 10, BlocksHit: 14330}
	hurt := monitor.ChangedStatement{Before: cheap, After: costly, Outcome: detect.Hurt}
	drop := monitor.IndexChange{
		Index: markup, Kind: detect.IndexDropped, At: time.Date(2026, 1, 2, 14, 2, 0, 0, time.UTC), Outcome: detect.Hurt, Hurting: true,
		Statements: []monitor.ChangedStatement{hurt}, Undo: []string{"CREATE INDEX " + markup}, UndoNote: "Mind " + markup,
	}
	snapshot := &monitor.Snapshot{Verdicts: monitor.Verdicts{
		Found: []monitor.Finding{{Statement: monitor.Statement{Class: detect.Empty, Window: costly}, BeganWith: &monitor.ChangeBefore{IndexChange: drop, Statement: hurt}}},
		Changes: []monitor.IndexChange{
			{Index: "fresh", Kind: detect.IndexInvalid, Note: "Wait for " + markup, Statements: []monitor.ChangedStatement{{Before: cheap}}},
			{Index: "cure", Kind: detect.IndexCreated, Outcome: detect.Helped, SavedPagesPerSecond: 1430, SavedCores: 0.25},
			drop,
		},
	}}
	section := serverSection{Server: report.Server{Verdict: detect.HasFindings}, Changes: report.IndexChanges("", snapshot)}
	section.Findings, _, _ = report.Findings("", snapshot, nil)
	response := httptest.NewRecorder()
	statusPage{Detail: &section}.write(response)
	if strings.Contains(response.Body.String(), markup) {
		t.Error("a name became markup")
	}
	page := html.UnescapeString(response.Body.String())
	for want, times := range map[string]int{
		"Index " + markup + " was dropped at 2026-01-02 14:02:00 UTC; 3 pages per call became 1,433.": 1,
		"CREATE INDEX " + markup: 2, "Mind " + markup: 2, "Wait for " + markup: 1, "1 index change below": 1, "3 → 1,433": 1,
		"Index fresh left invalid: not judged": 1, "and no call after": 1, "saves 1,430 pages per second": 1, "25%</b> of a core saved": 1,
	} {
		if got := strings.Count(page, want); got != times {
			t.Errorf("%q is there %d times, want %d", want, got, times)
		}
	}
	unjudged, _ := json.Marshal(section.Changes[0])
	for _, unknown := range []string{"outcome", "after", "saved", "undo"} {
		if strings.Contains(string(unjudged), unknown) {
			t.Errorf("%s is in %s", unknown, unjudged)
		}
	}
}
