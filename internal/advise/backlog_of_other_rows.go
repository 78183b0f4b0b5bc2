package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func backlogNotWanted(a *analysis) *result {
	state := a.scan.Where.KeepOnly(a.constantState(a.scan))
	if state.IsTrue() || a.returnsRows() {
		return nil
	}
	var waiting float64
	var rejecting []query.Condition
	if a.driver != nil && !a.driver.Where.IsTrue() && a.driver.Where.Implies(state) {
		waiting, rejecting = float64(a.driver.Rows), a.driver.leftover(a.scan)
	} else if a.sequential() {
		waiting = leastMatching(state) * float64(a.hot.LiveRows)
		rejecting = slices.DeleteFunc(a.scan.Where.Conjuncts(), state.Implies)
	}
	if waiting < max(10*manyRows, 0.1*float64(a.hot.LiveRows)) || len(rejecting) == 0 {
		return nil
	}
	return &result{indexCures: true, evidence: fmt.Sprintf("About %s are waiting, and the conditions on %s reject them only after they are read.",
		count(waiting, "row"), columnsOf(rejecting...))}
}
