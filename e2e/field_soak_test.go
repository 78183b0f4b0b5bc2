//go:build soak

package e2e

import (
	"math"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// TestSoakFieldReferenceFixes checks the cases and the measuring, not the product.
func TestSoakFieldReferenceFixes(t *testing.T) {
	field, _ := fieldCases(t, "field")
	reported, _ := fieldCases(t, "reported")
	eachFieldCase(t, append(field, reported...), func(t *testing.T, c testenv.FieldCase) {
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

// A statement longer than track_activity_query_size is known only by pg_stat_statements' text, which has no constants.
func TestSoakFieldCasesByStoredText(t *testing.T) {
	modes := slices.Clone(fieldModes)
	for i := range modes {
		modes[i].settings, modes[i].maxUncured = []string{"track_activities=off"}, modes[i].maxUncured+2
	}
	scoreFieldCases(t, "field", modes)
}

func TestSoakFieldCasesByTheExporter(t *testing.T) {
	modes := []fieldMode{
		{name: "exporter", roles: "pg_monitor", exporter: true, maxUncured: 6, maxUseless: 2},
		{name: "no-query-text", roles: "pg_monitor", exporter: true, args: []string{"--no-query-text"}, maxUncured: 8, maxUseless: 2},
	}
	scoreFieldCases(t, "field", modes)
	scoreFieldCases(t, "reported", modes)
}

func TestSoakRehearseAtAMillionRows(t *testing.T) {
	field, _ := fieldCases(t, "field")
	expectWorkloadsOutcomes(t, append(scenariosAsCases(t), field...))
}
