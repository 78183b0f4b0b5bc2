package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
)

func unindexedJoin(a *analysis) *result {
	r := a.requirements(a.scan, a.scan.Where, a.constantState(a.scan))
	// With conditions of its own, the table may be the side that should drive the join.
	if !a.sequential() || (!a.scan.Correlated && len(searchingIndex(r)) > 0) {
		return nil
	}
	for _, t := range a.scan.Where.Predicates() {
		if t.Operand != query.Joined || t.Operator != query.Equal || len(t.Keys) == 0 {
			continue
		}
		if a.firstIndex(func(i *index) bool { return i.Valid && a.scan.Where.Implies(i.Where) && i.Keys[0].SQL == t.Key }) == nil {
			return &result{indexCures: true, evidence: fmt.Sprintf("%s is joined by %s, which no index leads with. %s",
				quote(a.table.Name.Name), redact(t.Key), a.describeAccess())}
		}
	}
	return nil
}
