package advise

import (
	"fmt"
	"slices"
)

func partitionsUnindexed(a *analysis) *result {
	if a.hot == a.table || !a.lacksIndex() {
		return nil
	}
	var scanned, served float64
	for _, table := range a.Catalog.Family(a.table) {
		if access := a.Accesses[table.OID]; access.Scans >= leastScans && access.Pages > 0 {
			scanned++
		}
		if table.HasStorage() && slices.ContainsFunc(a.indexesOf(table), func(i *index) bool { return i.Valid && i.serves(a.scan) }) {
			served++
		}
	}
	return &result{indexCures: true, evidence: fmt.Sprintf("Each call reads %s of %s sequentially, %s in all. An index that serves the statement is on %s of them.",
		count(scanned, "partition"), quote(a.table.Name.Name), count(a.familyPages(a.table), "page"), number(served))}
}
