package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// canonicalIndex returns the queue's one index, or why nothing short of a trial shows that it helps.
// Its predicate is the poll's states. Its keys are the equalities, and then either the order or the lists and the ranges.
func (p poll) canonicalIndex() (index *fix.Candidate, whyNot string) {
	s := p.Scan
	// Without its constants, the statement may match a partial index that the planner passes over already.
	if p.Statement.Source.Normalized && p.findIndex(func(i query.TableIndex) bool { return i.Valid && p.mayImply(i) }) != nil {
		return nil, "the query's constants were not seen, and a partial index may match them already"
	}
	// A scan that runs for each row, or reads another costly table, would keep the statement costly if no index leads to its rows.
	if slices.ContainsFunc(p.OtherScans, func(other *query.Scan) bool {
		return (other.Correlated || other.Table != s.Table) &&
			!slices.ContainsFunc(p.indexesFor(other), func(i query.TableIndex) bool {
				return i.Valid && other.Where.Implies(i.Where) && other.Where.HasEqualityOn(i.Keys[0])
			})
	}) {
		return nil, "the statement has another costly scan, which an index for this one would leave as it is"
	}
	if p.hasUnknownPattern() {
		return nil, "the pattern of the LIKE was not seen: a prefix needs a B-tree in byte order, as with text_pattern_ops, and any other pattern needs trigrams"
	}
	whyNot = "no one index can be searched by the statement's conditions"
	// A value that may not show enters the predicate only if no index can do without it.
	withPrivateValues := p.needs(s, s.Where, func(t *query.Predicate) bool { return t.Operand == query.Constant && p.needsPredicate(s, t) })
	for _, needs := range []indexNeeds{p.constantNeeds(s), withPrivateValues} {
		indexes := slices.Concat(longValueIndexes(needs), prefixIndexes(needs), p.inOrder(needs), searchingIndex(needs), joinIndex(needs))
		at := slices.IndexFunc(indexes, func(i query.Index) bool {
			return i.Narrows(s) || (p.maySortBacklog() && i.NeedsNoSort(s)) || len(needs.joins) > 0
		})
		if at < 0 {
			continue
		}
		if whyNot = p.doubt(indexes[at]); whyNot != "" {
			continue
		}
		c := p.building(s, indexes[at])
		if len(c.Indexes) == 0 {
			return nil, "the index that the statement needs is there already"
		}
		if p.genericPlanMayIgnore(indexes[at]) {
			c = c.With(customPlans)
		}
		if s.Aggregated && p.returnsRows() {
			c.Advice = []string{"The index helps only if few rows match, or if an index-only scan can serve the statement, which needs a vacuumed table. " +
				"An aggregate does not show how many rows it counted."}
		}
		return &c, ""
	}
	return nil, whyNot
}

// hasUnknownPattern reports whether a LIKE's pattern is a parameter, on a column with no index that was made for prefixes.
// A default B-tree is no sign of a prefix, since it serves equality too.
func (p poll) hasUnknownPattern() bool {
	return p.Scan.Where.Has(func(t *query.Predicate) bool {
		return isUnknownPattern(t) && p.findIndex(func(i query.TableIndex) bool {
			key := i.Keys[0]
			return i.Method == "btree" && key.SQL == t.Key && key.OperatorClass != "" && key.Bytewise()
		}) == nil
	})
}

func isUnknownPattern(t *query.Predicate) bool {
	return t.Operator == query.Prefix && t.HasParams && t.Operand == query.Variable
}

// inOrder returns the index that has the poll's order, unless that would keep a list or a range from being searched.
// The order comes first all the same if the cost is the sort, or if the planner would otherwise keep to an index that has it.
func (p poll) inOrder(needs indexNeeds) []query.Index {
	switch {
	case p.maySortBacklog():
		return orderedIndex(needs)
	case len(needs.lists)+len(needs.ranges) == 0 || (p.Index != nil && p.Index.NeedsNoSort(p.Scan) && !p.Index.Narrows(p.Scan)):
		return orderedIndexWithFilters(needs)
	}
	return nil
}

// doubt is empty if an index does what the access path does not, whichever condition it is that rejects the rows.
func (p poll) doubt(i query.Index) string {
	s := p.Scan
	if p.maySortBacklog() {
		return unless(i.NeedsNoSort(s), "no index can have the statement's order")
	}
	if better := p.betterIndex(); better != nil && (!i.NeedsNoSort(s) || better.NeedsNoSort(s)) {
		return "the planner passes over " + quote(better.Name) + ", which is as good as a new index"
	}
	if p.discardsRows() && !p.staleStatistics() && (p.keepsWalking(i) || p.findIndex(func(other query.TableIndex) bool {
		return p.passesOver(other) && other.Narrows(s) && len(other.SearchKeys(s))+len(other.Where.Conjuncts()) > 1
	}) != nil) {
		return "the planner expects many rows to match, and may keep to " + quote(p.Index.Name) + " beside a new index"
	}
	conditions := s.Where.WithoutOptional().Conjuncts()
	if i.Method != "btree" && p.discardsRows() && len(p.rowFilter()) > 0 {
		conditions = p.rowFilter() // it has one key, and a bitmap can combine it with the index in use
	}
	left := slices.DeleteFunc(conditions, func(part query.Condition) bool {
		ownRows := part.Has(func(t *query.Predicate) bool {
			return len(t.Columns) > 0 && t.Operand < query.Joined && !t.AlwaysTrue()
		})
		return !ownRows || i.Where.Implies(part) || part.Bounds(i.Keys...)
	})
	narrowed := p.Index != nil && p.Index.Narrows(s) // so the waiting rows may be what is read, and a filter or a join rejects them
	switch {
	case len(left) > 0 && (narrowed || i.Where.IsTrue()):
		return "the index would leave out " + p.name(left...) + ", which may be what rejects the rows"
	case narrowed:
		return unless(s.Correlated || !s.Where.Has(func(t *query.Predicate) bool { return t.Operand == query.Joined && !t.Subquery }),
			"the join may be what rejects the rows")
	}
	countsRange := s.Aggregated && p.returnsRows() && !s.Where.HasEqualityOn(i.Keys[0])
	return unless(!i.Where.IsTrue() || !countsRange, "an aggregate does not show how many rows are in its range")
}

func unless(holds bool, why string) string {
	if holds {
		return ""
	}
	return why
}

// keepsWalking reports whether the planner may go on walking an index for its order. It does while it expects a match every few rows,
// because a new index's fetches cost it more. A partial index on the state wins all the same, and so does a key of many values.
func (p poll) keepsWalking(i query.Index) bool {
	s := p.Scan
	if !p.walksForOrder() || i.Where.Has(func(t *query.Predicate) bool { return t.Operator != query.NotNull }) {
		return false
	}
	conditions := len(p.rowFilter())
	expectsMany := conditions > 1
	for _, t := range s.Where.Predicates() {
		if t.Operator != query.Equal || !(query.Condition{Predicate: t}).Bounds(i.Keys...) || (query.Condition{Predicate: t}).Bounds(p.Index.SearchKeys(s)...) {
			continue
		}
		// It has chosen the walk over an index on a key whose values are few, or are unknown to it as a join's are.
		passedOver := p.findIndex(func(other query.TableIndex) bool {
			return p.passesOver(other) && other.Keys[0].SQL == t.Key && other.Narrows(s)
		}) != nil
		switch c := t.Column; {
		case c == nil:
			return false
		case passedOver && (t.Operand == query.Joined || c.Category == stats.CategoryEnum || c.Category == stats.CategoryBoolean):
			expectsMany = true
		case t.Operand != query.Constant || c.Category != stats.CategoryString:
			return false
		}
	}
	return expectsMany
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
