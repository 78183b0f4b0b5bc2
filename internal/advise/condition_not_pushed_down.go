package advise

import "fmt"

func fencedCondition(a *analysis) *result {
	if s := a.scan; !s.Fenced || !s.Where.IsTrue() || (len(s.Order) > 0 && s.Limited) {
		return nil
	}
	return &result{
		evidence: fmt.Sprintf("The conditions on the rows of %s stand outside a materialized CTE, a grouping or a LIMIT, or in a WHEN of MERGE, "+
			"so the server applies them only after reading the table. %s", quote(a.table.Name.Name), a.describeAccess()),
		fix:   &Fix{Advice: []string{"Only a change to the query helps. Move the conditions into the query that reads the table."}},
		final: true, incurable: true,
	}
}
