package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

// ImpliedConstants returns the parameters whose values follow from the predicate of the index that the statement reads.
// That brings back some of the constants that pg_stat_statements took out of its text.
func (d Diagnosis) ImpliedConstants() map[*query.Param]string {
	constants := map[*query.Param]string{}
	a := d.analysis
	if a == nil || a.driver == nil || a.scan == nil || a.scan.Query.Inner || !a.Statement.Source.Normalized {
		return constants
	}
	required := func(c query.Condition, t *query.Predicate) bool {
		return t != nil && t.Operator == query.Equal && !t.Many && slices.ContainsFunc(c.Conjuncts(), func(part query.Condition) bool { return part.Predicate == t })
	}
	for _, p := range a.scan.Query.Params {
		for _, t := range a.driver.Where.Predicates() {
			if p.Value == nil && p.Key != nil && p.Key.SQL == t.Key && len(t.Values) == 1 && required(a.driver.Where, t) && required(a.scan.Where, p.Predicate) {
				constants[p] = t.Values[0]
			}
		}
	}
	return constants
}
