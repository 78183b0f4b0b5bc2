package query

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func (t *Predicate) implies(other *Predicate) bool {
	switch {
	case t == other, t.canonical != "" && t.canonical == other.canonical:
		return true
	case other.Operator == NotNull && other.Key != "" && t.Key == other.Key:
		return t.RejectsNull()
	case t.Operand > Bound:
		return false
	case t.Key == "" || t.Key != other.Key || len(t.Values) == 0 || len(other.Values) == 0:
		return false
	case t.Operator == Equal:
		return !slices.ContainsFunc(t.Values, func(value string) bool { return !other.Accepts(value) })
	case t.Operator == NotEqual && other.Operator == NotEqual:
		return !slices.ContainsFunc(other.Values, func(value string) bool { return !slices.Contains(t.Values, value) })
	case t.Operator == Range && other.Operator == Range && t.Comparison != "" && other.Comparison != "":
		return t.Comparison[0] == other.Comparison[0] && other.Accepts(t.Values[0])
	}
	return false
}

// impliesByValue lets each value of an IN list imply another branch of an OR.
func (t *Predicate) impliesByValue(other Condition, steps *int) bool {
	return t.Operator == Equal && t.Operand <= Bound && len(t.Values) > 1 && !slices.ContainsFunc(t.Values, func(value string) bool {
		one := *t
		one.Values, one.canonical = []string{value}, ""
		return !Condition{Predicate: &one}.implies(other, steps)
	})
}

// AlwaysTrue is IS NOT NULL on a NOT NULL column. PostgreSQL 17 drops that from a query, and then ignores an index that has it.
func (t *Predicate) AlwaysTrue() bool {
	return t.Operator == NotNull && t.Column != nil && t.Column.NotNull
}

// RejectsNull reports whether the predicate is known to fail where its key is NULL.
func (t *Predicate) RejectsNull() bool {
	return t.Operator != Other && t.Operator != IsNull && !t.passesNull
}

// Accepts reports whether a row whose key has the value is known to pass the predicate.
func (t *Predicate) Accepts(value string) bool {
	equal := func(own string) bool {
		order, known := t.compare(value, own)
		return value == own || (known && order == 0)
	}
	switch {
	case len(t.Values) == 0:
		return false
	case t.Operator == Equal:
		return slices.ContainsFunc(t.Values, equal)
	case t.Operator == NotEqual:
		return !slices.ContainsFunc(t.Values, func(own string) bool { return t.mayEqual(value, own) })
	case t.Operator != Range || t.Comparison == "":
		return false
	}
	order, known := t.compare(value, t.Values[0])
	return known && map[string]bool{"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[t.Comparison]
}

// mayEqual allows for the types that have several texts for one value, such as citext, char(n) and uuid.
func (t *Predicate) mayEqual(a, b string) bool {
	if order, known := t.compare(a, b); known {
		return order == 0
	}
	if t.Column != nil && (t.Column.BaseType == "text" || t.Column.BaseType == "varchar") {
		return a == b
	}
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) || (errA == nil && errB == nil && x == y)
}

// compare orders two values of a number or an enum.
func (t *Predicate) compare(a, b string) (order int, known bool) {
	switch {
	case t.Column == nil:
	case t.Column.Category == stats.CategoryEnum:
		x, y := slices.Index(t.Column.Labels, a), slices.Index(t.Column.Labels, b)
		return cmp.Compare(x, y), x >= 0 && y >= 0
	case t.Column.Category == stats.CategoryNumber:
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		// Longer numbers can differ and still round to the same float.
		const exactDigits = 15
		return cmp.Compare(x, y), errA == nil && errB == nil && (x < y || x > y || (x == y && max(len(a), len(b)) <= exactDigits))
	}
	return 0, false
}
