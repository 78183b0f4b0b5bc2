package diagnose

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// wantedCauses has, for each of the scenarios' labels, what we call it.
var wantedCauses = map[string][]cause.Code{
	"seq_scan": {cause.NoIndex}, "one_row_aggregate": {cause.NoIndex}, "one_row_exists": {cause.NoIndex}, "mostly_empty": {cause.NoIndex},
	"cast_or_function_on_column":        {cause.WrappedColumn},
	"dead_tuples_old_snapshot":          {cause.OldSnapshot},
	"dead_tuples_vacuum_lag":            {cause.VacuumLag},
	"middle_column_skipped":             {cause.MiddleColumnSkipped},
	"generic_plan_skips_partial_index":  {cause.GenericPlan},
	"invalid_index":                     {cause.InvalidIndex},
	"or_leading_column_skipped":         {cause.LeadingColumnSkipped, cause.ScanPerOrBranch},
	"partitioned_no_pruning":            {cause.PartitionsUnindexed},
	"pkey_walk_stale_stats":             {cause.PrimaryKeyWalk, cause.StaleStatistics},
	"poll_inside_function":              {cause.PrimaryKeyWalk},
	"claim_update_filters_dead_letters": {cause.RowsFiltered},
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	const calls = 20
	b := newBench(t)
	indexesBuilt := 0
	for _, scenario := range testenv.Scenarios(t) {
		t.Run(scenario.Name, func(t *testing.T) {
			b.t = t
			scenario.Load(t, b.Postgres, "postgres")
			app := b.Connect(t, "postgres")
			b.polling(app, 7, scenario.Poll)()
			// A rare scenario gets one call, as in a real window.
			n := calls
			if scenario.Rate < 0.1 {
				n = 1
			}
			// A ratio of rates needs a window that dwarfs the moments between its readings.
			timed := scenario.Name == "memo_or" || scenario.Name == "no_index"
			result := b.watch(b.monitorDSN, app, b.polling(app, n, scenario.Poll), func(o *WatchOptions) {
				if timed {
					o.Window = 5 * time.Second
				}
			})
			if !scenario.Flagged(b.Major) {
				if result.NeedsAttention() || len(result.Blind) > 0 {
					t.Errorf("not quiet: %s", dump(result))
				}
				return
			}

			f := only(t, result, nil, wantedCauses[scenario.Cause]...)
			if f.Table != "public."+scenario.Name || f.ExplainedRatio == nil || (timed && math.Abs(*f.ExplainedRatio-1) > 0.1) || f.Fix == nil {
				t.Fatalf("%s", dump(f))
			}
			advisesIndex := strings.Contains(strings.Join(f.Fix.SQL, " "), "INDEX")
			if dead := strings.HasPrefix(scenario.Cause, "dead_"); dead && advisesIndex {
				t.Errorf("an index is not the cure: %s", dump(f))
			} else if !dead && scenario.Name != "work_5_percent" { // which advances a real sequence
				if proof := b.watch(b.readerDSN, app, b.polling(app, 4, scenario.Poll), proving); len(proof.Findings) != 1 || !proved(proof.Findings[0]) {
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
			} else if advisesIndex {
				indexesBuilt++
			}
		})
	}
	if indexesBuilt < 10 && !t.Failed() {
		t.Errorf("only %d scenarios were cured by an index", indexesBuilt)
	}
}
