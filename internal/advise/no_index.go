package advise

import "fmt"

func noIndex(a *analysis) *result {
	if a.hot != a.table || !a.lacksIndex() {
		return nil
	}
	by := columnsOf(a.scan.Where)
	if by == "" && len(a.scan.Order) > 0 {
		by = redact(a.scan.Order[0].SQL)
	}
	return &result{indexCures: true, evidence: fmt.Sprintf("No index leads to the rows that the statement asks for (by %s). %s", by, a.describeAccess())}
}

// lacksIndex reports whether the table is read sequentially for want of an index, and no more exact cause was found.
func (a *analysis) lacksIndex() bool {
	return a.sequential() && a.rightIndex() == nil && !a.has(WrappedColumn, PrefixLike, UnindexedJoin, BacklogSorted)
}
