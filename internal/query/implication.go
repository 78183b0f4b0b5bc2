package query

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func (p *Predicate) implies(other *Predicate) bool {
	switch {
	case p == other, p.canonical != "" && p.canonical == other.canonical:
		return true
	case other.Operator == NotNull && other.Key != "" && p.Key == other.Key:
		return p.RejectsNull()
	case p.Operand > Bound, p.booleanTest != other.booleanTest: // the planner does not equate "a IS TRUE" with "a"
		return false
	case p.Key == "" || p.Key != other.Key || len(p.Values) == 0 || len(other.Values) == 0:
		return false
	case p.Operator == Equal:
		return !slices.ContainsFunc(p.Values, func(value string) bool { return !other.Accepts(value) })
	case p.Operator == NotEqual && other.Operator == NotEqual:
		return !slices.ContainsFunc(other.Values, func(value string) bool { return !slices.Contains(p.Values, value) })
	case p.Operator == Range && other.Operator == Range && p.Comparison != "" && other.Comparison != "":
		return p.Comparison[0] == other.Comparison[0] && other.Accepts(p.Values[0])
	}
	return false
}

// impliesByValue lets each value of an IN list imply another branch of an OR.
func (p *Predicate) impliesByValue(other Condition, steps *int) bool {
	return p.Operator == Equal && p.Operand <= Bound && len(p.Values) > 1 && !slices.ContainsFunc(p.Values, func(value string) bool {
		one := *p
		one.Values, one.canonical = []string{value}, ""
		return !Condition{Predicate: &one}.implies(other, steps)
	})
}

// AlwaysTrue is IS NOT NULL on a NOT NULL column. PostgreSQL 17 drops that from a query, and then ignores an index that has it.
func (p *Predicate) AlwaysTrue() bool {
	return p.Operator == NotNull && p.Column != nil && p.Column.NotNull
}

// RejectsNull reports whether the predicate is known to fail where its key is NULL.
func (p *Predicate) RejectsNull() bool {
	return p.Operator != Other && p.Operator != IsNull && !p.passesNull
}

// Accepts reports whether a row whose key has the value is known to pass the predicate.
func (p *Predicate) Accepts(value string) bool {
	equal := func(own string) bool {
		order, known := p.compare(value, own)
		return value == own || (known && order == 0)
	}
	switch {
	case len(p.Values) == 0:
		return false
	case p.Operator == Equal:
		return slices.ContainsFunc(p.Values, equal)
	case p.Operator == NotEqual:
		return !slices.ContainsFunc(p.Values, func(own string) bool { return p.mayEqual(value, own) })
	case p.Operator != Range || p.Comparison == "":
		return false
	}
	order, known := p.compare(value, p.Values[0])
	return known && map[string]bool{"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[p.Comparison]
}

// mayEqual allows for the types that have several texts for one value, such as citext, char(n) and uuid.
func (p *Predicate) mayEqual(a, b string) bool {
	if order, known := p.compare(a, b); known {
		return order == 0
	}
	if p.Column != nil && (p.Column.BaseType == "text" || p.Column.BaseType == "varchar") {
		return a == b
	}
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) || (errA == nil && errB == nil && x == y)
}

// compare orders two values of a number or an enum.
func (p *Predicate) compare(a, b string) (order int, known bool) {
	switch {
	case p.Column == nil:
	case p.Column.Category == stats.CategoryEnum:
		x, y := slices.Index(p.Column.Labels, a), slices.Index(p.Column.Labels, b)
		return cmp.Compare(x, y), x >= 0 && y >= 0
	case p.Column.Category == stats.CategoryNumber:
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		// Longer numbers can differ and still round to the same float.
		const exactDigits = 15
		return cmp.Compare(x, y), errA == nil && errB == nil && (x < y || x > y || (x == y && max(len(a), len(b)) <= exactDigits))
	}
	return 0, false
}
