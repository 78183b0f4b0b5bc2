package web

import (
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
)

// The browser tests have the common rows. These are the kinds that take long to bring about.
func TestRarerRowsAreShownWithTheirNamesAsText(t *testing.T) {
	const markup = "<img src=x>"
	accepted := report.Acceptance{Accepted: &report.AcceptedEntry{Reason: "nightly " + markup}}
	server := serverSection{
		Server: report.Server{Verdict: detect.HasFindings},
		Findings: []report.Finding{{
			QueryID: "1", Class: detect.Empty, BusyCores: new(0.5), InnerQuery: "SELECT inner_query " + markup,
			Causes: []report.Cause{{Title: "A cast", Evidence: markup}}, Notes: []string{"a note " + markup},
			Fix: &report.Fix{
				Changes: []report.Change{{From: "a::text " + markup, To: "plain " + markup}}, Assumes: []string{"a guess " + markup},
				OtherStatements: []report.OtherStatement{
					{QueryID: "7", Query: "SELECT neighbour " + markup, PagesBefore: new(62.0), PagesAfter: new(60.0)}, {QueryID: "8", NotMeasured: markup},
				},
				Lasting: &report.Fix{SQL: []string{"lasting " + markup}, Changes: []report.Change{{From: "ORDER BY id", To: "ORDER BY due"}}},
			},
		}, {QueryID: "2", Class: detect.Empty, BusyCores: new(0.1), AdvicePending: true}},
		Accepted: []report.Finding{{QueryID: "3", Class: detect.Empty, Acceptance: accepted}},
		Cleared: []report.Finding{
			{QueryID: "4", EndedBy: detect.Stopped, Before: &report.Before{PagesPerCall: 900}, PagesPerCall: new(899.0)},
			{QueryID: "5", EndedBy: detect.NotVisible, Before: &report.Before{PagesPerCall: 900}, Fix: &report.Fix{SQL: []string{"kept " + markup}}},
		},
		Exempt:      []report.Exempt{{QueryID: "6", Database: markup, Query: "SELECT by_key " + markup, Why: detect.ExemptProbes.Describe()}},
		Unexplained: []report.Unexplained{{Table: "hidden " + markup, Command: "diagnose " + markup, CommandNeedsPassword: true}},
	}
	for name, c := range map[string]struct {
		page statusPage
		want []string
	}{
		"a server": {statusPage{Detail: &server}, []string{
			"3 flat lines found", "inner_query", "a note " + markup, "Unproved", "a::text " + markup, "plain " + markup, "being worked out",
			"a guess " + markup, "neighbour", "Queryid 7: 62 pages before, 60 after", "Queryid 8 was not measured: " + markup, "lasting " + markup, "ORDER BY due",
			"nightly " + markup, "hidden " + markup, "diagnose " + markup, "PGPASSWORD",
			"2 findings below ended without a fix", "Below the thresholds, not fixed", "900 → 899", "No longer visible", "kept " + markup,
			"Queryid 6 in database " + markup, "by_key " + markup, "because an index applies",
		}},
		"the overview": {statusPage{Servers: []serverSection{server, server}}, []string{"50% of a core · A cast", "hidden " + markup}},
	} {
		response := httptest.NewRecorder()
		c.page.write(response)
		body := response.Body.String()
		if response.Code != http.StatusOK || strings.Contains(body, "<img") {
			t.Fatalf("%s: %d %s", name, response.Code, body)
		}
		for _, want := range c.want {
			if !strings.Contains(html.UnescapeString(body), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}
