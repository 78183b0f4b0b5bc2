package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// staleShare of the rows changed since ANALYZE can mislead the planner about a rare state.
const staleShare = 0.02

func staleStatistics(a *analysis) *result {
	// Fresh statistics help only a planner that has a choice, and that knows the values.
	choice := a.rightIndex() != nil || (a.has(PrimaryKeyWalk) && !a.scan.Where.Has(func(t *query.Predicate) bool { return t.HasParams }))
	if !a.steered() && (!a.stale() || !choice) {
		return nil
	}
	r := &result{evidence: fmt.Sprintf("%s of %s have changed since the last ANALYZE, so the planner may expect rows that are no longer waiting.",
		count(float64(a.hot.ChangedSinceAnalyze), "row"), number(float64(a.hot.LiveRows)))}
	if a.rightIndex() != nil || a.steered() {
		r.fix = &Fix{Analyze: []*stats.Relation{a.table}}
	}
	return r
}

func (a *analysis) stale() bool {
	changed := float64(a.hot.ChangedSinceAnalyze)
	return a.steered() || (changed >= ManyDeadRows && changed >= staleShare*float64(a.hot.LiveRows))
}

// steered reports whether the copy, with its fresh statistics, gets another plan than the real table.
func (a *analysis) steered() bool { return a.Copy != nil && a.Copy.Steered }

// outdated has a low bar, because a few rows that leave a rare state change its estimate many times over.
func (a *analysis) outdated() bool {
	return a.hot.ChangedSinceAnalyze >= manyRows && !a.has(OldSnapshot, VacuumLag, IndexBloat, GenericPlan, HiddenPartialIndex)
}
