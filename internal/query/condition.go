package query

import (
	"slices"
	"strings"
)

// A Condition is a Predicate, an AND (All) or an OR (Any). The zero Condition is true.
type Condition struct {
	Predicate *Predicate
	All, Any  []Condition
}

// IsTrue reports whether the condition lets every row through.
func (c Condition) IsTrue() bool { return c.Predicate == nil && len(c.All)+len(c.Any) == 0 }

// And returns the conjunction of conditions.
func And(conditions ...Condition) Condition {
	var parts []Condition
	for _, c := range conditions {
		parts = append(parts, c.Conjuncts()...)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return Condition{All: parts}
}

func or(conditions ...Condition) Condition {
	var branches []Condition
	for _, c := range conditions {
		switch {
		case c.IsTrue():
			return Condition{}
		case len(c.Any) > 0:
			branches = append(branches, c.Any...)
		default:
			branches = append(branches, c)
		}
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return Condition{Any: branches}
}

// Conjuncts returns the parts that must all hold.
func (c Condition) Conjuncts() []Condition {
	if c.Predicate != nil || len(c.Any) > 0 {
		return []Condition{c}
	}
	return slices.Clone(c.All)
}

// Predicates returns all the predicates, in order.
func (c Condition) Predicates() []*Predicate {
	if c.Predicate != nil {
		return []*Predicate{c.Predicate}
	}
	var all []*Predicate
	for _, part := range slices.Concat(c.All, c.Any) {
		all = append(all, part.Predicates()...)
	}
	return all
}

// Has reports whether any predicate matches.
func (c Condition) Has(matches func(*Predicate) bool) bool {
	return slices.ContainsFunc(c.Predicates(), matches)
}

// KeepOnly takes every predicate as true that is not kept. The condition implies the result.
func (c Condition) KeepOnly(keep func(*Predicate) bool) Condition {
	if c.Predicate != nil {
		if keep(c.Predicate) {
			return c
		}
		return Condition{}
	}
	var parts []Condition
	for _, part := range slices.Concat(c.All, c.Any) {
		parts = append(parts, part.KeepOnly(keep))
	}
	if len(c.Any) > 0 {
		return or(parts...)
	}
	return And(parts...)
}

// Implies reports whether every row that meets c meets other, in a way that the planner can prove. In doubt it is false.
func (c Condition) Implies(other Condition) bool {
	steps := maxImplicationSteps
	return c.implies(other, &steps)
}

// maxImplicationSteps ends a search that is exponential in the nesting of ANDs and ORs.
const maxImplicationSteps = 100_000

func (c Condition) implies(other Condition, steps *int) bool {
	impliesOther := func(part Condition) bool { return part.implies(other, steps) }
	implied := func(part Condition) bool { return c.implies(part, steps) }
	switch *steps--; {
	case *steps < 0:
		return false
	case other.Predicate == nil && len(other.Any) == 0:
		return !slices.ContainsFunc(other.All, func(part Condition) bool { return !implied(part) })
	case len(c.Any) > 0:
		return !slices.ContainsFunc(c.Any, func(branch Condition) bool { return !impliesOther(branch) })
	case slices.ContainsFunc(c.All, impliesOther):
		return true
	case len(other.Any) > 0:
		return slices.ContainsFunc(other.Any, implied) || (c.Predicate != nil && c.Predicate.impliesByValue(other, steps))
	case c.Predicate == nil:
		return false
	}
	*steps -= len(c.Predicate.Values) * len(other.Predicate.Values)
	return c.Predicate.implies(other.Predicate)
}

// SQL writes the condition with bare column names, as an index's predicate has them.
func (c Condition) SQL() string {
	if c.Predicate != nil {
		return c.Predicate.SQL
	}
	separator := " AND "
	if len(c.Any) > 0 {
		separator = " OR "
	}
	var parts []string
	for _, part := range slices.Concat(c.All, c.Any) {
		sql := part.SQL()
		if part.Predicate == nil {
			sql = "(" + sql + ")"
		}
		parts = appendNew(parts, sql)
	}
	return strings.Join(parts, separator)
}
