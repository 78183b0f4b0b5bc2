package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func partialNotImplied(a *analysis) *result {
	if len(a.found) == 0 || a.rightIndex() != nil {
		return nil
	}
	i := a.firstIndex(func(i *index) bool {
		sameColumn := a.scan.Where.Has(func(t *query.Predicate) bool { return t.Operand == query.Constant && i.sharesColumn(t) })
		// An index that another scan of the statement uses is no mistake.
		return a.idle(i) && !i.Unique && sameColumn && !a.valuesHidden(i) &&
			!slices.ContainsFunc(a.Statement.Scans(), func(s *query.Scan) bool { return s.Table == a.scan.Table && s.Where.Implies(i.Where) })
	})
	if i == nil {
		return nil
	}
	return &result{evidence: fmt.Sprintf("The partial index %s holds only the rows where %s, and the query's conditions do not imply that.",
		quote(i.Name), redact(i.Where.SQL()))}
}
