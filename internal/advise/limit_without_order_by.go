package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func limitWithoutOrder(a *analysis) *result {
	i := a.rightIndex()
	if !a.sequential() || !a.scan.Limited || len(a.scan.Order) > 0 || i == nil || i.Method != "btree" || a.stale() {
		return nil
	}
	// The index gives its rows in the order of the first key that has more than one value.
	at := slices.IndexFunc(i.Keys, func(key query.Key) bool { return !pins(a.scan.Where, key) })
	if at < 0 {
		return nil
	}
	fix := &Fix{Advice: []string{"Only a change to the query helps for certain. With ORDER BY " + redact(i.Keys[at].SQL) +
		" and a LIMIT, or min() in place of EXISTS, the planner reads the index. It needs no new one."}}
	if rewrite := a.scan.OrderBy(i.Keys[at]); rewrite != nil && !a.scan.Query.Inner {
		fix.Rewrites = []*query.Rewrite{rewrite}
	}
	return &result{
		evidence: fmt.Sprintf("%s serves the statement, but the planner expects to meet enough rows early in the table, and meets none.%s %s",
			quote(i.Name), a.expectation(), a.describeAccess()),
		fix: fix, final: true,
	}
}
