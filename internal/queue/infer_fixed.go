package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A state has at most maxStates values, of at most maxStateBytes each.
const maxStates, maxStateBytes = 12, 32

// isFixed reports whether a predicate is the same in every call, on a column of few values. The catalogs or the data must show that.
func (p poll) isFixed(t *query.Predicate) bool {
	column := t.Column
	if t.Distinct && column != nil {
		excludes := *t
		excludes.Operator, excludes.Distinct = query.NotEqual, false
		return p.isFixed(&excludes)
	}
	switch {
	case !t.Immutable || len(t.Columns) == 0 || t.AlwaysTrue() || t.Operator == query.Prefix:
		return false
	case t.Operator == query.IsNull || t.Operator == query.NotNull:
		return true
	case column == nil:
		// An expression of booleans and counters, or one that an index's predicate has already.
		counts := func(c *stats.Column) bool {
			return (c.Category == stats.CategoryNumber || c.Category == stats.CategoryBoolean) && !p.numbersRows(c)
		}
		return (t.Operator == query.Other && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return !counts(c) })) ||
			slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
				return i.Where.Implies(query.Condition{Predicate: t}) && t.Operand == query.Constant
			})
	case t.Operator == query.Other || t.Operator == query.Contains:
		return false
	case column.Category == stats.CategoryBoolean || column.Category == stats.CategoryEnum:
		return len(t.Values) > 0
	case len(t.Values) == 0 || len(t.Values) > maxStates || slices.ContainsFunc(t.Values, func(v string) bool { return len(v) > maxStateBytes }):
		return false
	case p.numbersRows(column) || (t.Operator != query.Equal && t.Operator != query.NotEqual && column.Category != stats.CategoryNumber):
		return false
	}
	return p.namesCatalogValue(t) || skipsCommonValue(t)
}

func (p poll) numbersRows(column *stats.Column) bool {
	return column.Identity || slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		return i.Unique && i.Where.IsTrue() && len(i.Keys) == 1 && i.Keys[0].Column == column
	})
}

// namesCatalogValue reports whether the poll compares the column with a value from the catalogs, or a counter with a limit.
func (p poll) namesCatalogValue(t *query.Predicate) bool {
	if _, hasDefault := query.DefaultValue(t.Column); hasDefault && t.Operator == query.Range {
		return true
	}
	values := slices.Concat(defaultOf(t.Column), valuesIn(query.And(p.base.waitingHints, p.base.checks), t.Column, query.Equal, query.NotEqual, query.Range))
	// An empty default is the lack of a value, and says nothing of the others.
	names := func(other *query.Predicate) bool {
		return slices.ContainsFunc(other.Values, func(value string) bool {
			return slices.Contains(values, value) && (value != "" || (other == t && len(t.Values) == 1))
		})
	}
	return names(t) || (t.Operator == query.Equal && p.Where.Has(func(other *query.Predicate) bool {
		return other.Column == t.Column && other.Operand <= query.Bound && names(other)
	}))
}

// skipsCommonValue reports whether the column has a few short values, and the predicate rejects one that most rows have.
// A column whose values are evenly spread names a tenant or a worker.
func skipsCommonValue(t *query.Predicate) bool {
	observed := t.Column.Stats
	if observed == nil || observed.Distinct < 1 || observed.Distinct > maxStates || observed.MeanBytes > maxStateBytes || observed.NullShare > 0.5 {
		return false
	}
	for value, share := range observed.Common {
		if share >= 0.5 && value != "" && !t.Accepts(value) {
			return t.Operator != query.NotEqual || len(t.Values) == 1 || !slices.ContainsFunc(t.Values, func(v string) bool { return observed.Common[v] == 0 })
		}
	}
	return false
}
