package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// leastRows is how many rows a table needs for its statistics to be those of a history, and not of a few seeded rows.
const leastRows = 1000

// fit weighs the evidence that a predicate is what excludes the finished rows.
func (p poll) fit(t *query.Predicate) (Fit, Basis) {
	// The IS NULL of "run_at IS NULL OR run_at <= now()" belongs to the time.
	timed := slices.ContainsFunc(p.sameOr(t), func(other *query.Predicate) bool {
		return p.isTimed(other) && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return !slices.Contains(other.Columns, c) })
	})
	switch {
	case p.base.roles[t] == Cursor:
		return Strong, FromPoll
	case timed || p.isLane(t) || len(t.Columns) == 0 || t.AlwaysTrue() || t.Operand >= query.Joined || (PicksByValue(t) && p.isIdentifier(t)):
		return NoState, FromPoll
	}
	fit, basis := p.fitOfShape(t), FromPoll
	if fit < Weak || (fit == Weak && !PicksByValue(t) && !isEnum(t)) {
		if p.inIndex(t) {
			return fit + 1, FromCatalog
		}
		return fit, basis
	}
	// An index counts no more than a type or a check does. It is what is being judged, so it must not rule out an interpretation by itself.
	listed := isEnum(t) || p.inIndex(t) || (t.Column != nil && len(valuesIn(p.base.checks, t.Column, query.Equal)) > 1)
	initial := acceptsNewRow(t)
	switch {
	case listed && initial:
		fit, basis = VeryStrong, FromCatalog
	case listed || initial:
		fit, basis = Strong, FromCatalog
	case fit == Weak && p.Where.Has(func(other *query.Predicate) bool { return p.base.roles[other] == Lease }) && !p.assigns(t):
		return NoState, basis // a queue with leases and no state deletes its rows
	}
	if p.assigns(t) {
		fit = VeryStrong
	}
	if p.rows >= leastRows && rejectsMostRows(t) {
		fit, basis = max(fit+1, Strong), FromCatalog
	}
	if p.isBypassed(t) {
		fit = min(fit, Strong)
	}
	return fit, basis
}

func (p poll) fitOfShape(t *query.Predicate) Fit {
	null, column := t.Operator == query.IsNull, t.Columns[0]
	switch {
	case len(t.Columns) == 1 && (column.Category == stats.CategoryBoolean || (null && column.Category == stats.CategoryTime)):
		return Strong
	case null || (PicksByValue(t) && t.Operand == query.Constant):
		return Fair
	case t.Operator == query.NotNull:
		return VeryWeak
	case len(p.sameOr(t)) > 1 && !PicksByValue(t) && !isEnum(t):
		return NoState
	}
	return Weak
}

// PicksByValue reports whether a predicate picks rows by one column's value, as a queue's name does.
func PicksByValue(t *query.Predicate) bool {
	if len(t.Columns) != 1 || t.Columns[0].Category == stats.CategoryBoolean || t.Operator == query.IsNull {
		return false
	}
	return t.Distinct || t.Columns[0].Category == stats.CategoryArray || slices.Contains([]query.Operator{query.Equal, query.NotEqual, query.Prefix, query.Contains}, t.Operator)
}

// isIdentifier reports whether a predicate's column has too many values to be a state.
func (p poll) isIdentifier(t *query.Predicate) bool {
	c := t.Columns[0]
	return p.numbersRows(c) || (t.Column != nil && (c.BaseType == "uuid" || (c.Stats != nil && !isEnum(t) && c.Stats.Distinct > maxStates)))
}

// acceptsNewRow reports whether the predicate wants the value that rows start with: the default, or an enum's first labels.
func acceptsNewRow(t *query.Predicate) bool {
	if t.Column == nil || t.Column.Category == stats.CategoryBoolean {
		return false
	}
	return slices.ContainsFunc(defaultOf(t.Column), t.Accepts) || (isEnum(t) && (compares(t, "<") || t.Operator == query.NotEqual))
}

func rejectsMostRows(t *query.Predicate) bool {
	if t.Column == nil || t.Column.Stats == nil {
		return false
	}
	if t.Operator == query.IsNull {
		return t.Column.Stats.NullShare < 0.5
	}
	return len(t.Values) > 0 && skipsCommonValue(t)
}

// inIndex reports whether a partial index that the poll can use has a condition on the same columns.
func (p poll) inIndex(t *query.Predicate) bool {
	return slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		unknown := t.HasParams && len(t.Values) == 0 // it may have the index's value
		return (unknown || p.Where.Implies(i.Where)) && i.Where.Has(func(other *query.Predicate) bool {
			return slices.Equal(other.Columns, t.Columns) && (!unknown || len(other.Values) > 0)
		})
	})
}

// isBypassed reports whether a branch of an OR lets a row through whatever the predicate's columns hold.
func (p poll) isBypassed(t *query.Predicate) bool {
	return p.Where.KeepOnly(func(other *query.Predicate) bool { return slices.Equal(other.Columns, t.Columns) }).IsTrue()
}
