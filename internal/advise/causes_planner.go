package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These causes are in what the planner knows: the statistics, and the parameters' values.

// staleShare of the rows changed since ANALYZE can mislead the planner about a rare state.
const staleShare = 0.02

// staleStatistics reports whether old statistics may explain the cost. A copy's are fresh, so the same cost there has another cause.
func (r *Reading) staleStatistics() bool {
	return r.needsAnalyze() && (r.planForced() || !r.reproduced())
}

func (r *Reading) needsAnalyze() bool {
	changed := float64(r.Partition.ChangedSinceAnalyze)
	return r.planForced() || (changed >= ManyDeadRows && changed >= staleShare*float64(r.Partition.LiveRows))
}

// planForced reports whether the copy, with its fresh statistics, gets another plan than the real table.
func (r *Reading) planForced() bool { return r.Copy != nil && r.Copy.PlanForced }

// MayHaveOldPlan has a low bar, because a few rows that leave a rare state change its estimate many times over.
// Dead rows also make a copy differ, but not its plan.
func (r *Reading) MayHaveOldPlan() bool {
	dead, _ := r.readsDeadRows()
	return r.Partition.ChangedSinceAnalyze >= manyRows && !dead
}

// mayGetGenericPlan is false where the client is known to get custom plans, or the setting would not reach the query.
func (r *Reading) mayGetGenericPlan() bool {
	q := r.Scan.Query
	switch {
	case len(q.Params) == 0 || (q.Function != nil && q.Function.Language == "sql"):
		return false
	case r.PlanCallsOf(q).Generic > 0:
		return true
	case r.reproduced():
		return r.Copy.Generic
	case r.PlanCallsOf(q).OnlyCustom():
		return false
	}
	return r.catalog.Settings[fix.CustomPlans.Name] != fix.CustomPlans.Value
}

// customPlanMayBeCheap is false if a plan for the values is known to cost as much. It would sort a backlog too.
func (r *Reading) customPlanMayBeCheap() bool {
	if r.reproduced() {
		return r.mayGetGenericPlan() && !r.Copy.Custom
	}
	return r.mayGetGenericPlan() && !r.maySortBacklog()
}

// mayImply reports whether a partial index is on a column that the scan compares with a parameter of unknown value.
func (r *Reading) mayImply(i query.TableIndex) bool {
	return r.Scan.Where.Has(func(t *query.Predicate) bool {
		return t.HasParams && t.Operand == query.Variable && i.Where.Has(func(p *query.Predicate) bool { return p.Key == t.Key && len(p.Values) > 0 })
	})
}

// describeWithPlans adds the server's own count of generic plans, where it has one.
func (p poll) describeWithPlans() string {
	calls := p.PlanCallsOf(p.Scan.Query)
	if calls.Generic == 0 {
		return p.describe()
	}
	return "pg_stat_statements counted a generic plan for " + number(float64(calls.Generic)) + " of " + count(float64(calls.Generic+calls.Custom), "call") + ". " + p.describe()
}

var customPlans = fix.Candidate{Settings: []fix.Setting{fix.CustomPlans}}

func hiddenPartialIndex(p poll) *checkResult {
	// In pg_stat_statements' text, a state that looks like a parameter is most often a constant.
	mayBeConstant := p.Statement.Source.Normalized && p.Scan.Query.Function == nil && !p.reproduced()
	if !p.customPlanMayBeCheap() || mayBeConstant || (p.Index != nil && !p.Index.Where.IsTrue()) {
		return nil
	}
	constants := p.Scan.Where.KeepOnly(func(t *query.Predicate) bool { return !t.HasParams })
	i := p.findIndex(func(i query.TableIndex) bool {
		byParameter := p.Scan.Where.Has(func(t *query.Predicate) bool { return t.HasParams && i.Where.SharesColumn(t) })
		return p.passesOver(i) && byParameter && !constants.Implies(i.Where) && (p.Scan.Where.Implies(i.Where) || p.mayImply(i))
	})
	if i == nil {
		return nil
	}
	return because("The state is a parameter. From its sixth call a prepared statement may get one plan for all values, which cannot use the partial index %s. %s", quote(i.Name), p.describeWithPlans()).
		curedBy(customPlans.With(fix.Candidate{Advice: []string{"Writing the state as a literal in the query does as well."}}))
}

func genericPlan(p poll) *checkResult {
	if !p.customPlanMayBeCheap() {
		return nil
	}
	// The plan for a value may walk an index too, unless another has both the conditions and the order.
	walkHasNoRival := p.walksForOrder() && p.findIndex(func(i query.TableIndex) bool {
		return p.passesOver(i) && i.NeedsNoFilter(p.Scan) && i.NeedsNoSort(p.Scan)
	}) == nil
	if p.Copy != nil && p.Copy.Generic {
		f := because("On a copy, a plan for the statement's own values is cheap. The plan for all values, "+
			"which a prepared statement gets from its sixth call, is not. %s", p.describeWithPlans()).curedBy(customPlans)
		f.sufficient, f.minor = !walkHasNoRival, walkHasNoRival
		return f
	}
	i := p.betterIndex()
	if i == nil || walkHasNoRival || (p.Index != nil && p.Index.Narrows(p.Scan)) || !p.Scan.Where.Has(func(t *query.Predicate) bool {
		// In pg_stat_statements' text a $n may be a constant, but a bound that moves, such as a watermark, is not.
		bound := t.HasParams && (!p.Statement.Source.Normalized || p.Scan.Query.Function != nil || (t.Operator == query.Range && p.Scan.OneRow))
		return bound && query.Condition{Predicate: t}.Bounds(i.SearchKeys(p.Scan)...)
	}) {
		return nil
	}
	return because("%s serves the statement, but is searched by a parameter. From its sixth call a prepared "+
		"statement may get one plan for all values, which expects many rows to match. %s", quote(i.Name), p.describeWithPlans()).curedBy(customPlans)
}

func partialNotImplied(p poll) *checkResult {
	i := p.findIndex(func(i query.TableIndex) bool {
		sameColumn := p.Scan.Where.Has(func(t *query.Predicate) bool { return t.Operand == query.Constant && i.Where.SharesColumn(t) })
		// An index that another scan of the statement uses is no mistake.
		return p.passesOver(i) && !i.Unique && sameColumn && !p.mayImply(i) &&
			!slices.ContainsFunc(p.Statement.Scans(), func(s *query.Scan) bool { return s.Table == p.Scan.Table && s.Where.Implies(i.Where) })
	})
	if i == nil || p.betterIndex() != nil || p.indexLeavesNoFilter() {
		return nil
	}
	f := because("The partial index %s holds only the rows where %s, and the planner cannot prove that from the query's conditions.", quote(i.Name), redact(i.Where.SQL()))
	// It comes first only if it was made for this scan: it has every condition, and is not for other rows.
	f.minor = slices.ContainsFunc(p.Scan.Where.Conjuncts(), func(part query.Condition) bool {
		return !part.Bounds(i.Keys...) && part.Has(func(t *query.Predicate) bool {
			return !i.Where.Has(func(own *query.Predicate) bool {
				return own.Key == t.Key && len(t.Values) > 0 && slices.Equal(own.Values, t.Values)
			})
		})
	}) || slices.ContainsFunc(i.Where.Predicates(), func(own *query.Predicate) bool {
		return !p.Scan.Where.Has(func(t *query.Predicate) bool { return t.Key == own.Key && slices.Equal(own.Values, t.Values) })
	})
	return f
}

func indexIgnored(p poll) *checkResult {
	i := p.betterIndex()
	if i == nil || p.staleStatistics() || p.maySortBacklog() || p.indexLeavesNoFilter() {
		return nil
	}
	var independent string
	if len(p.Scan.Where.Conjuncts()) > 1 {
		independent = " It takes the conditions on " + columnsOf(p.Scan.Where) + " as independent."
	}
	return because("%s serves the statement, but the planner does not use it.%s%s %s", quote(i.Name), p.describeEstimate(), independent, p.describe())
}

func staleStatistics(p poll) *checkResult {
	// Fresh statistics help only a planner that has a choice, and that knows the values.
	hasIndex := p.betterIndex() != nil || p.planForced()
	hopesForEarlyMatch := p.discardsRows() && p.Index.Primary && !p.Scan.Where.Has(func(t *query.Predicate) bool { return t.HasParams })
	if !p.staleStatistics() || (!hasIndex && !hopesForEarlyMatch) {
		return nil
	}
	f := because("%s of %s have changed since the last ANALYZE, so the planner may expect rows that are no longer waiting.",
		count(float64(p.Partition.ChangedSinceAnalyze), "row"), number(float64(p.Partition.LiveRows)))
	f.minor = !p.planForced() && (!hasIndex || p.maySortBacklog() || p.indexLeavesNoFilter())
	if hasIndex {
		f.remedy = &fix.Candidate{Analyze: []*stats.Relation{p.Table}}
	}
	return f
}
