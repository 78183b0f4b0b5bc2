//go:build soak

package e2e

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// TestSoakFieldReferenceFixes checks the cases and the measuring, not the product.
func TestSoakFieldReferenceFixes(t *testing.T) {
	eachFieldCase(t, fieldCases(t, fieldDir, reportedDir), func(t *testing.T, c testenv.FieldCase) {
		result := fieldResult{LoadedCase: c.Load(t, testenv.StartPostgres(t)), finding: cliFinding{Fix: cliFix{SQL: c.ReferenceFix}}}
		result.before = pagesOfNewClient(t, result.LoadedCase)
		result.judgeFix(t)
		t.Logf("%v; meta.json has %.0f and %.0f", result, c.Pages, c.PagesAfter)
		const measuredOn = 17
		if result.Server.Major == measuredOn && math.Abs(result.before-c.Pages) > c.Pages/10+3 {
			t.Error("the pages before the fix differ from meta.json")
		}
		if c.ReferenceFix != nil && result.outcome != outcomeCured {
			t.Errorf("the reference fix does not cure it: %v", result.faults)
		}
	})
}

func TestSoakFieldCases(t *testing.T) {
	scoreFieldCases(t, fieldCases(t, fieldDir), fieldModes, true)
	scoreFieldCases(t, fieldCases(t, reportedDir), fieldModes, true)
}

// A statement longer than track_activity_query_size is known only by pg_stat_statements' text, which has no constants.
func TestSoakFieldCasesByStoredText(t *testing.T) {
	modes := slices.Clone(fieldModes)
	for i := range modes {
		modes[i].weakerThan = modes[i].name
		modes[i].name, modes[i].settings = modes[i].name+"-stored-text", []string{"track_activities=off"}
	}
	scoreFieldCases(t, fieldCases(t, fieldDir), modes, true)
}

func TestSoakFieldCasesByTheExporter(t *testing.T) {
	modes := []fieldMode{
		{name: "exporter", roles: "pg_monitor", weakerThan: "pg_monitor", exporter: true},
		{name: "no-query-text", roles: "pg_monitor", weakerThan: "pg_monitor", exporter: true, args: []string{"--no-query-text"}},
	}
	scoreFieldCases(t, fieldCases(t, fieldDir), modes, true)
	scoreFieldCases(t, fieldCases(t, reportedDir), modes, true)
}

func TestSoakAllFieldCasesOnOneServer(t *testing.T) {
	cases := fieldCases(t, fieldDir)
	// A held snapshot would keep the set-up of later cases from vacuuming.
	slices.SortStableFunc(cases, func(a, b testenv.FieldCase) int { return len(a.Hold) - len(b.Hold) })
	pg := testenv.StartPostgres(t, "autovacuum=off", "max_connections=200")
	var clients []*testenv.FieldClient
	var want []string
	for _, c := range cases {
		client := c.Load(t, pg).NewClient(t)
		// A newer planner cures some.
		if pages := client.PagesPerCall(t); c.Healthy() || pages*c.Rate > 600 {
			if clients = append(clients, client); !c.Healthy() {
				want = append(want, c.Name)
			}
		} else {
			t.Logf("%s costs only %.0f pages here", c.Name, pages)
		}
	}
	watch := func() {
		exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=3s")
		testenv.Eventually(t, "the cases' verdicts", func() error {
			var list report.FindingList
			testenv.Scrape(t, exporter.URL+"/metrics")
			getJSON(t, exporter.URL+"/api/v1/findings", &list)
			var got []string
			for _, f := range list.Findings {
				// By then the tables' counters have had their say.
				if len(f.History) < 3 {
					return errors.New("too early to tell")
				}
				got = append(got, f.User)
			}
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(list.Unexplained) > 0 {
				return fmt.Errorf("found %v and %+v\nwant %v", got, list.Unexplained, want)
			}
			return nil
		})
		t.Logf("%d flagged, %d quiet", len(want), len(clients)-len(want))
	}
	for _, client := range clients {
		inner := watch
		watch = func() { client.PollDuring(t, inner) }
	}
	watch()
}

func TestSoakRehearseAtAMillionRows(t *testing.T) {
	expectWorkloadsOutcomes(t, append(scenariosAsCases(t), fieldCases(t, fieldDir)...))
}
