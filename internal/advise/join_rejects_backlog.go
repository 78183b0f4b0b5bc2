package advise

import "fmt"

func joinRejectsBacklog(a *analysis) *result {
	if !a.scan.Joined || a.scan.Correlated || a.scan.Aggregated || a.driver == nil || !a.driver.usable(a.scan) || !a.walks() {
		return nil
	}
	passed := a.Accesses[a.driver.OID].Fetched
	if planned := a.planned(a.scan); planned != nil && a.Plan.Measured {
		passed = planned.Rows
	} else if len(a.driver.leftover(a.scan)) > 0 {
		return nil // a condition of the table's own may be what rejects them
	}
	if passed < max(manyRows, productivePagesPerRow*a.Rows) || (len(a.scan.Order) > 0 && !a.driver.orders(a.scan) && a.returnsRows()) {
		return nil
	}
	return &result{
		evidence: fmt.Sprintf("%s of %s meet the statement's own conditions, and its join or subquery then rejects them. %s",
			count(passed, "row"), quote(a.table.Name.Name), a.describeAccess()),
		fix: &Fix{Advice: []string{"Only a change to the query helps. First find the keys that the other side accepts, " +
			"and then look for rows with each of those keys in a LATERAL subquery with its own LIMIT."}},
		final: true,
	}
}
