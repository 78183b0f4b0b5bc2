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
	if !a.stale() || (!a.has(PrimaryKeyWalk) && a.rightIndex() == nil) || (a.scan.Where.Has(func(t *query.Test) bool { return t.HasParams }) && a.rightIndex() == nil) {
		return nil
	}
	r := &result{evidence: fmt.Sprintf("%s of %s have changed since the last ANALYZE, so the planner may expect rows that are no longer waiting.",
		count(float64(a.hot.ChangedSinceAnalyze), "row"), number(float64(a.hot.LiveRows)))}
	if a.rightIndex() != nil {
		r.fix = &Fix{Analyze: []*stats.Relation{a.table}}
	}
	return r
}

func (a *analysis) stale() bool {
	changed := float64(a.hot.ChangedSinceAnalyze)
	return changed >= ManyDeadRows && changed >= staleShare*float64(a.hot.LiveRows)
}
