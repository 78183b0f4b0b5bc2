package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
)

func volatileValue(a *analysis) *result {
	for _, part := range a.scan.Where.Conjuncts() {
		t := part.Predicate
		if t == nil || t.Operand != query.Volatile || t.Key == "" || t.Operator == query.Other {
			continue
		}
		// The comparison is to blame if nothing else could narrow the search, or if an index is waiting for it.
		rest := a.requirements(a.scan, a.scan.Where, a.constantState(a.scan))
		waiting := a.firstIndex(func(i *index) bool {
			n := len(i.searchKeys(a.scan))
			return i.Valid && a.scan.Where.Implies(i.Where) && n < len(i.Keys) && i.Keys[n].SQL == t.Key && len(i.leftover(a.scan)) == 0
		})
		if waiting == nil && len(searchingIndex(rest)) > 0 {
			continue
		}
		return &result{
			evidence: fmt.Sprintf("%s is compared with a volatile function, which is called again for every row, so no index can be searched by it. %s",
				redact(t.Key), a.describeAccess()),
			fix: &Fix{Advice: []string{"Only a change to the query helps. Use now() or statement_timestamp() for clock_timestamp(), " +
				"or put the call in a subquery of its own: (SELECT f())."}},
			final: true,
		}
	}
	return nil
}
