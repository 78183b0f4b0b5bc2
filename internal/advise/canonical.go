package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
)

// canonicalIndex returns the queue's one index, or nil where nothing short of a trial shows that it helps.
// Its predicate is the poll's states. Its keys are the equalities, and then either the order or the lists and the ranges.
func (p poll) canonicalIndex() *fix.Candidate {
	s := p.Scan
	// Without its constants, the statement may match a partial index that the planner passes over already.
	if p.Statement.Source.Normalized && p.findIndex(func(i query.TableIndex) bool { return i.Valid && p.mayImply(i) }) != nil {
		return nil
	}
	// A scan that runs for each row, or reads another costly table, would keep the statement costly if no index leads to its rows.
	if slices.ContainsFunc(p.OtherScans, func(other *query.Scan) bool {
		return (other.Correlated || other.Table != s.Table) &&
			!slices.ContainsFunc(p.indexesFor(other), func(i query.TableIndex) bool {
				return i.Valid && other.Where.Implies(i.Where) && other.Where.HasEqualityOn(i.Keys[0])
			})
	}) {
		return nil
	}
	// A value that may not show enters the predicate only if no index can do without it.
	withPrivateValues := p.needs(s, s.Where, func(t *query.Predicate) bool { return t.Operand == query.Constant && p.needsPredicate(s, t) })
	for _, needs := range []indexNeeds{p.constantNeeds(s), withPrivateValues} {
		indexes := slices.Concat(longValueIndexes(needs), prefixIndexes(needs), p.inOrder(needs), searchingIndex(needs), joinIndex(needs))
		at := slices.IndexFunc(indexes, func(i query.Index) bool {
			return i.Narrows(s) || (p.sortsBacklog() && i.NeedsNoSort(s)) || len(needs.joins) > 0
		})
		if at < 0 || !p.mustHelp(indexes[at]) {
			continue
		}
		c := p.building(s, indexes[at])
		if len(c.Indexes) == 0 {
			return nil
		}
		if p.genericPlanMayIgnore(indexes[at]) {
			c = c.With(customPlans)
		}
		if s.Aggregated && p.returnsRows() {
			c.Advice = []string{"The index helps only if few rows match: an aggregate does not show how many it counted."}
		}
		return &c
	}
	return nil
}

// inOrder returns the index that has the poll's order, unless that would keep a list or a range from being searched.
// The order comes first all the same if the cost is the sort, or if the planner would otherwise keep to an index that has it.
func (p poll) inOrder(needs indexNeeds) []query.Index {
	switch {
	case p.sortsBacklog():
		return orderedIndex(needs)
	case len(needs.lists)+len(needs.ranges) == 0 || (p.Index != nil && p.Index.NeedsNoSort(p.Scan) && !p.Index.Narrows(p.Scan)):
		return orderedIndexWithFilters(needs)
	}
	return nil
}

// mustHelp reports whether an index does what the access path does not, whichever condition it is that rejects the rows.
func (p poll) mustHelp(i query.Index) bool {
	s := p.Scan
	if p.sortsBacklog() {
		return i.NeedsNoSort(s)
	}
	if better := p.betterIndex(); better != nil && (!i.NeedsNoSort(s) || better.NeedsNoSort(s)) {
		return false // the planner passes over one that is as good
	}
	if p.discardsRows() && !p.staleStatistics() && p.findIndex(func(other query.TableIndex) bool {
		return p.passesOver(other) && other.Narrows(s) && len(other.SearchKeys(s))+len(other.Where.Conjuncts()) > 1
	}) != nil {
		return false // the planner overestimates these conditions together, and would pass over this index too
	}
	leavesFilter := slices.ContainsFunc(s.Where.WithoutOptional().Conjuncts(), func(part query.Condition) bool {
		ownRows := part.Has(func(t *query.Predicate) bool {
			return len(t.Columns) > 0 && t.Operand < query.Joined && !t.AlwaysTrue()
		})
		return ownRows && !i.Where.Implies(part) && !part.Bounds(i.Keys...)
	})
	if p.Index != nil && p.Index.Narrows(s) { // so the waiting rows may be what is read, and a filter or a join rejects them
		return !leavesFilter && (s.Correlated || !s.Where.Has(func(t *query.Predicate) bool { return t.Operand == query.Joined && !t.Subquery }))
	}
	countsRange := s.Aggregated && p.returnsRows() && !s.Where.HasEqualityOn(i.Keys[0])
	return !i.Where.IsTrue() || (!leavesFilter && !countsRange)
}

// genericPlanMayIgnore reports whether an index is searched by a parameter, in a query whose generic plan may hope for an early match instead.
func (p poll) genericPlanMayIgnore(i query.Index) bool {
	s := p.Scan
	byParameter := s.Where.KeepOnly(func(t *query.Predicate) bool { return t.HasParams || len(t.Columns) == 0 }).Bounds(i.Keys...)
	needsValue := s.Where.Has(func(t *query.Predicate) bool {
		return t.HasParams && (t.Operator == query.Prefix || len(t.Columns) == 0)
	})
	return byParameter && p.mayGetGenericPlan() && (needsValue || ((s.Limited || s.OneRow) && !p.Sort))
}
