package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

// unprovedIndex returns the one index fix that the catalogs and the counters justify, or nil.
func (a *analysis) unprovedIndex() *Fix {
	// Without its constants, the statement may match a partial index that the planner passes over already.
	if a.Statement.Source.Normalized && a.firstIndex(func(i *index) bool { return i.Valid && a.valuesHidden(i) }) != nil {
		return nil
	}
	fix := a.unprovedFor(a.scan)
	if len(fix.Indexes) == 0 {
		return nil
	}
	// Another scan that has no index of its own would keep the statement costly.
	for _, s := range a.others {
		if !a.isServed(s) {
			fix = fix.With(a.unprovedFor(s))
		}
	}
	fix.Analyze = a.needsAnalyze(fix)
	// A planner that passes over an index on several of the conditions overestimates them together, and would pass this one over too.
	passedOver := a.firstIndex(func(i *index) bool {
		return a.idle(i) && i.usable(a.scan) && len(i.searchKeys(a.scan))+len(i.Where.Conjuncts()) > 1
	})
	if passedOver != nil && a.walks() && !a.stale() {
		fix.Statistics = a.statistics()
	}
	if a.scan.Aggregated && a.returnsRows() {
		fix.Advice = append(fix.Advice, "The index helps only if few rows match: an aggregate does not show how many it counted.")
	}
	return &fix
}

// isServed reports whether an index applies a scan's conditions, or lets a join probe it.
func (a *analysis) isServed(s *query.Scan) bool {
	joins := a.requirements(s, s.Where, a.constantState(s)).joins
	return slices.ContainsFunc(a.indexesFor(s), func(i *index) bool {
		return i.Valid && (i.serves(s) || slices.ContainsFunc(joins, func(key query.Key) bool { return key.SQL == i.Keys[0].SQL }))
	})
}

func (a *analysis) returnsRows() bool { return a.Rows >= 0.5 }

func (a *analysis) unprovedFor(s *query.Scan) Fix {
	r := a.requirements(s, s.Where, a.constantState(s))
	indexes := a.likeliest(r)
	if len(indexes) == 0 || !a.appliesTheSelectiveConditions(r, indexes) {
		return Fix{}
	}
	fix := a.fixWith(s, indexes...)
	if len(fix.Indexes) > 0 && a.needsCustomPlans(r, indexes[0]) {
		fix.Settings = []Setting{CustomPlans}
	}
	return fix
}

// likeliest chooses between an index that keeps the order and one that applies every condition.
func (a *analysis) likeliest(r indexRequirements) []query.Index {
	s := r.scan
	keyed := len(r.equal)+len(r.lists)+len(r.ranges) > 0
	// The present index has the waiting rows, so it is one of the other conditions that rejects them.
	backlog := s == a.scan && a.driver != nil && a.driver.usable(s)
	switch {
	case len(r.long) > 0:
		// The longest column is the likeliest to tell rows apart, and the statement names it first.
		return longValueIndexes(r)[:min(len(longValueIndexes(r)), 1)]
	case a.has(UnindexedJoin) && s == a.scan && len(r.joins) > 0:
		return joinIndex(r)[:1]
	case a.has(BacklogSorted) && s == a.scan:
		return orderedIndex(r)
	case !keyed && len(r.branches) > 0 && (r.predicate.IsTrue() || backlog):
		return a.branchIndexes(r)
	case len(r.order) == 0 || (len(r.ranges) > 0 && r.ranges[0][0].OperatorClass != ""):
		return searchingIndex(r)
	case keyed && (backlog || !a.hasOrderedIndex(s) || (r.predicate.IsTrue() && len(r.equal) == 0)) && len(r.lists)+len(r.ranges) > 0:
		if backlog && a.hasOwnState(r) {
			return orderedIndexWithFilters(r)
		}
		return searchingIndex(r)
	}
	return orderedIndexWithFilters(r)
}

// hasOwnState reports whether the new predicate excludes rows that the present index holds.
func (a *analysis) hasOwnState(r indexRequirements) bool {
	return slices.ContainsFunc(a.driver.leftover(r.scan), func(part query.Condition) bool {
		return r.predicate.Implies(part) && !part.Has(func(t *query.Predicate) bool { return t.Operator == query.Range })
	}) && a.walks()
}

// appliesTheSelectiveConditions is false where the index might repeat the fault, since nothing says which condition rejects the rows.
func (a *analysis) appliesTheSelectiveConditions(r indexRequirements, indexes []query.Index) bool {
	s, advised := r.scan, &index{Index: indexes[0]}
	switch {
	case len(indexes) > 1:
		// The planner keeps to an index that gives it the order.
		return a.driver == nil || !a.driver.orders(s)
	case a.has(BacklogSorted):
		return true
	case !advised.usable(s) && len(s.Where.Predicates()) > 0:
		return false
	case s.Aggregated && a.returnsRows() && r.predicate.IsTrue() && len(r.equal)+len(r.lists) == 0:
		return false
	}
	if s != a.scan {
		return true
	}
	if right := a.rightIndex(); right != nil && (!advised.orders(s) || right.orders(s)) {
		return false
	}
	if a.driver != nil && a.driver.usable(s) {
		joinMayReject := s.Where.Has(func(t *query.Predicate) bool { return t.Operand == query.Joined && !t.Subquery }) && !s.Correlated
		open := slices.ContainsFunc(advised.leftover(s), func(part query.Condition) bool { return len(part.Any) > 0 && !narrowsAny(part, advised.Keys) })
		return !joinMayReject && (!open || !a.driver.orders(s) || a.hasOwnState(r))
	}
	// A test that neither the predicate nor a key can take, such as <> on a column of unknown meaning, may be the selective one.
	return !r.predicate.IsTrue() || !slices.ContainsFunc(s.Where.Conjuncts(), func(part query.Condition) bool {
		t := part.Predicate
		if t == nil || t.Operand >= query.Joined {
			return false
		}
		return t.Operator == query.NotEqual || (t.Operator == query.Equal && (len(t.Keys) == 0 || (s.Table.Restricted && !isLeakproof(t, t.Keys[0]))))
	})
}

// withoutValue says what to do about a <> that only a partial index can serve, or returns nil.
func (a *analysis) withoutValue() *Fix {
	for _, part := range a.scan.Where.Conjuncts() {
		if t := part.Predicate; t != nil && t.Operator == query.NotEqual && t.Column != nil {
			if a.isState(t, a.scan) {
				if a.mayShow(t.SQL) {
					continue
				}
				r := a.requirements(a.scan, a.scan.Where, func(t *query.Predicate) bool { return t.Operand == query.Constant && a.isState(t, a.scan) })
				if fix := a.fixWith(a.scan, a.likeliest(r)...); len(fix.Indexes) > 0 {
					return &fix
				}
			}
			return &Fix{Advice: []string{fmt.Sprintf("Only a partial index serves %[1]s <> …, and nothing here shows that the value is a state that never varies. "+
				"If it is, write it as a literal in the query and build an index WHERE %[1]s <> that value; --prove with --param measures that.", t.Key)}}
		}
	}
	return nil
}

func narrowsAny(c query.Condition, keys []query.Key) bool {
	return slices.ContainsFunc(keys, func(key query.Key) bool { return narrows(c, key) })
}

// needsCustomPlans reports whether a generic plan, which hopes for an early match, is likely to pass the index over.
func (a *analysis) needsCustomPlans(r indexRequirements, advised query.Index) bool {
	s := r.scan
	bound := s.Where.Has(func(t *query.Predicate) bool {
		return t.HasParams && slices.ContainsFunc(advised.Keys, func(key query.Key) bool { return key.SQL == t.Key })
	})
	if !bound || !a.mayBeGeneric() {
		return false
	}
	prefix := s.Where.Has(func(t *query.Predicate) bool { return t.HasParams && t.Operator == query.Prefix })
	optional := len(withoutOptions(s.Where).Predicates()) != len(s.Where.Predicates())
	// A generic plan is kept only if it looks cheap, which takes a constant LIMIT and a way to read that needs no sort.
	stopsEarly := s.Limit > 0 || s.OneRow || (s.Limited && s.Query.Function == nil && a.Statement.Source.Normalized)
	return prefix || optional || (stopsEarly && (len(s.Order) == 0 || a.hasOrderedIndex(s)))
}

// mayBeGeneric is false where the client is known to get custom plans, or the setting would not reach the query.
func (a *analysis) mayBeGeneric() bool {
	q := a.scan.Query
	switch {
	case len(q.Params) == 0 || (q.Function != nil && q.Function.Language == "sql"):
		return false
	case a.reproduced():
		return a.Copy.Generic
	}
	return a.Catalog.Settings[CustomPlans.Name] != CustomPlans.Value
}
