package advise

import (
	"regexp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// A state has at most maxStates values, of at most maxStateBytes each.
	maxStates     = 12
	maxStateBytes = 32
)

// stateValue is one word, or a number under 100.
var stateValue = regexp.MustCompile(`^([\pL_.:-]*|-?\d\d?)$`)

// isState reports whether a test tells waiting rows from finished ones in the same way in every call, so that it
// can be an index's predicate. That shows its values, so the catalogs or the data must say so; a name never does.
// In doubt the column is a key: that index is larger, but it serves every value and shows none.
func (a *analysis) isState(t *query.Predicate, s *query.Scan) bool {
	column := t.Column
	if t.Distinct && column != nil {
		excludes := *t
		excludes.Operator, excludes.Distinct = query.NotEqual, false
		return a.isState(&excludes, s)
	}
	switch {
	case !t.Immutable || len(t.Columns) == 0 || alwaysTrue(t) || t.Operator == query.Prefix:
		return false
	case t.Operator == query.IsNull || t.Operator == query.NotNull:
		return a.onlyPublicValues(t.SQL)
	case column == nil:
		// An expression of flags and counters, or one that an index's predicate has already.
		return (a.onlyPublicValues(t.SQL) && t.Operator == query.Other && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return a.isIdentifier(c, s) })) ||
			slices.ContainsFunc(a.indexesFor(s), func(i *index) bool {
				return i.Where.Implies(query.Condition{Predicate: t}) && t.Operand == query.Constant
			})
	case t.Operator == query.Other || t.Operator == query.Contains:
		return false
	case column.Category == stats.CategoryBoolean || column.Category == stats.CategoryEnum:
		return len(t.Values) > 0
	case len(t.Values) == 0 || len(t.Values) > maxStates || slices.ContainsFunc(t.Values, func(v string) bool { return len(v) > maxStateBytes }):
		return false
	case a.isIdentifier(column, s) || (t.Operator != query.Equal && t.Operator != query.NotEqual && column.Category != stats.CategoryNumber):
		return false
	}
	declared := a.declaredValues(column, s)
	// Whatever its column, a value that the catalogs do not have must not look like a token, a host or an ID.
	if slices.ContainsFunc(t.Values, func(v string) bool { return !slices.Contains(declared, v) && !stateValue.MatchString(v) }) {
		return false
	}
	if a.Copy != nil && a.Copy.Generated && !a.onlyPublicValues(t.SQL) {
		return false
	}
	return declaredState(t, s, declared) || observedState(t)
}

// isIdentifier reports whether a column numbers the rows.
func (a *analysis) isIdentifier(column *stats.Column, s *query.Scan) bool {
	return column.Identity || slices.ContainsFunc(a.indexesFor(s), func(i *index) bool {
		return i.Unique && i.Where.IsTrue() && len(i.Keys) == 1 && i.Keys[0].Column == column
	})
}

// declaredValues are those in a column's default, and in the checks and the indexes' predicates on it.
func (a *analysis) declaredValues(column *stats.Column, s *query.Scan) (declared []string) {
	if value, ok := query.DefaultValue(column); ok {
		declared = append(declared, value)
	}
	var conditions []query.Condition
	for _, i := range a.indexesFor(s) {
		conditions = append(conditions, i.Where)
	}
	for _, check := range s.Table.Checks {
		conditions = append(conditions, query.ReadCheck(check, s.Table, a.Catalog))
	}
	for _, t := range query.And(conditions...).Predicates() {
		if t.Column == column && t.Operator != query.Prefix && (t.Operator != query.Range || len(t.Values) == 1) {
			declared = append(declared, t.Values...)
		}
	}
	return declared
}

// declaredState reports whether the scan compares the column with a declared value, or a counter with a limit.
func declaredState(t *query.Predicate, s *query.Scan, declared []string) bool {
	if _, hasDefault := query.DefaultValue(t.Column); hasDefault && t.Operator == query.Range {
		return true
	}
	// An empty default is the lack of a value, and says nothing of the others.
	vouches := func(other *query.Predicate) bool {
		return slices.ContainsFunc(other.Values, func(value string) bool {
			return slices.Contains(declared, value) && (value != "" || (other == t && len(t.Values) == 1))
		})
	}
	return vouches(t) || (t.Operator == query.Equal && s.Where.Has(func(other *query.Predicate) bool {
		return other.Column == t.Column && other.Operand <= query.Bound && vouches(other)
	}))
}

// observedState reports whether the column has a few short values, and the test excludes most rows by them.
func observedState(t *query.Predicate) bool {
	observed := t.Column.Stats
	if observed == nil || observed.Distinct < 1 || observed.Distinct > maxStates || observed.MeanBytes > maxStateBytes || observed.NullShare > 0.5 {
		return false
	}
	// Most rows are finished, and share one value. A column whose values are evenly spread names a tenant or a worker.
	for value, share := range observed.Common {
		if share >= 0.5 && value != "" && !t.Accepts(value) {
			return t.Operator != query.NotEqual || len(t.Values) == 1 || !slices.ContainsFunc(t.Values, func(v string) bool { return observed.Common[v] == 0 })
		}
	}
	return false
}

// matchingShare is the least share of the rows that pass a test, by the column's statistics.
func matchingShare(t *query.Predicate) (share float64) {
	if t.Column == nil || t.Column.Stats == nil {
		return 0
	}
	switch t.Operator {
	case query.IsNull:
		return t.Column.Stats.NullShare
	case query.NotNull:
		return 1 - t.Column.Stats.NullShare
	}
	for value, frequency := range t.Column.Stats.Common {
		if t.Operand <= query.Bound && t.Accepts(value) {
			share += frequency
		}
	}
	return share
}

// leastMatching is the least share of the rows that pass all the conditions, however they are correlated.
func leastMatching(c query.Condition) float64 {
	if c.Predicate != nil {
		return matchingShare(c.Predicate)
	}
	share := 0.0
	for _, branch := range c.Any {
		share = max(share, leastMatching(branch))
	}
	if len(c.Any) > 0 {
		return share
	}
	share = 1
	for _, part := range c.All {
		share -= 1 - leastMatching(part)
	}
	return max(share, 0)
}
