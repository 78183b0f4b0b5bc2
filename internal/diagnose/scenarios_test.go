package diagnose_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// wantedCauses has, for each of the scenarios' labels, what we call it.
var wantedCauses = map[string][]advise.Code{
	"seq_scan": {advise.NoIndex}, "one_row_aggregate": {advise.NoIndex}, "one_row_exists": {advise.NoIndex}, "mostly_empty": {advise.NoIndex},
	"cast_or_function_on_column":        {advise.WrappedColumn},
	"dead_tuples_old_snapshot":          {advise.OldSnapshot},
	"dead_tuples_vacuum_lag":            {advise.VacuumLag},
	"middle_column_skipped":             {advise.MiddleColumnSkipped},
	"generic_plan_skips_partial_index":  {advise.HiddenPartialIndex},
	"invalid_index":                     {advise.InvalidIndex},
	"or_leading_column_skipped":         {advise.LeadingColumnSkipped, advise.ScanPerOrBranch},
	"partitioned_no_pruning":            {advise.PartitionsUnindexed},
	"pkey_walk_stale_stats":             {advise.PrimaryKeyWalk, advise.StaleStatistics},
	"poll_inside_function":              {advise.PrimaryKeyWalk},
	"claim_update_filters_dead_letters": {advise.RowsFiltered},
}

// wantedFixes has how the fix starts for each label. Any other gets an index.
var wantedFixes = map[string]string{
	"cast_or_function_on_column": "state = ", "dead_tuples_old_snapshot": "VACUUM", "dead_tuples_vacuum_lag": "VACUUM",
	"partitioned_no_pruning":           "SET lock_timeout = '2s'; CREATE INDEX",
	"generic_plan_skips_partial_index": "ALTER ROUTINE", "invalid_index": "REINDEX INDEX CONCURRENTLY",
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	const calls = 20
	b := newBench(t)
	for _, scenario := range testenv.Scenarios(t) {
		t.Run(scenario.Name, func(t *testing.T) {
			b.t = t
			scenario.Load(t, b.Postgres, "postgres")
			app := b.Connect(t, "postgres")
			// A scheduled job gets one call, as in a real window. Sent many times a second, it would be a poll.
			n := 1
			if scenario.Flagged(b.Major) || scenario.Rate >= 0.5 {
				b.polling(app, 7, scenario.Poll)()
				n = calls
			}
			result := b.watch(b.monitorDSN, app, b.polling(app, n, scenario.Poll))
			if !scenario.Flagged(b.Major) {
				if result.NeedsAttention() || len(result.Blind) > 0 {
					t.Errorf("not quiet: %s", dump(result))
				}
				return
			}

			f := only(t, result, nil, wantedCauses[scenario.Cause]...)
			if f.Table != "public."+scenario.Name || f.ExplainedRatio == nil || f.Fix == nil ||
				!strings.HasPrefix(dumpFix(f.Fix), cmp.Or(wantedFixes[scenario.Cause], "CREATE INDEX")) {
				t.Fatalf("%s", dump(f))
			}
			advisesIndex := strings.Contains(strings.Join(f.Fix.SQL, " "), "INDEX")
			if dead := strings.HasPrefix(scenario.Cause, "dead_"); dead && advisesIndex {
				t.Errorf("an index is not the cure: %s", dump(f))
			} else if !dead {
				if proof := b.watch(b.readerDSN, app, b.polling(app, calls, scenario.Poll), proving); len(proof.Findings) != 1 || !proved(proof.Findings[0]) {
					t.Errorf("not proved: %s", dump(proof))
				}
			}
			if len(scenario.Hold) > 0 {
				return // the cure is to end the holder, which TestEndingTheHolderIsTheCure does
			}

			poll := scenario.Poll
			for _, change := range f.Fix.Changes {
				poll = strings.Replace(poll, change.From, change.To, 1)
			}
			execute(t, app, f.Fix.SQL...)
			after := pagesOf(t, app, poll)
			t.Logf("%.0f pages, then %.0f, by %v%v", *f.PagesPerCall, after, f.Fix.SQL[:min(len(f.Fix.SQL), 2)], f.Fix.Changes)
			if after*20 > *f.PagesPerCall {
				t.Errorf("the fix is not twentyfold: %s", dump(f))
			}
		})
	}
}

// A ratio of rates needs a window that dwarfs the moments between its readings.
func TestTheNumbersAgree(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(jobs), "CREATE INDEX ON "+auftraege+" (due)")...)
	app := b.Connect(t, "postgres")
	for _, poll := range []string{"SELECT 1 FROM " + auftraege + " WHERE NOT sent", "SELECT 1 FROM " + auftraege + " WHERE pad = email ORDER BY due LIMIT 1"} {
		result := b.watch(b.monitorDSN, app, b.polling(app, 30, poll), func(o *live.Options) { o.Window = 4 * time.Second })
		if len(result.Findings) != 1 || math.Abs(*result.Findings[0].ExplainedRatio-1) > 0.1 {
			t.Errorf("%s", dump(result))
		}
	}
}
