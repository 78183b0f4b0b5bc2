package advise

import "fmt"

func indexIgnored(a *analysis) *result {
	i := a.rightIndex()
	if i == nil || a.stale() || a.has(BacklogSorted) || (a.driver != nil && a.driver.serves(a.scan)) {
		return nil
	}
	evidence := fmt.Sprintf("%s serves the statement, but the planner does not use it.%s", quote(i.Name), a.expectation())
	if len(a.scan.Where.Conjuncts()) > 1 {
		evidence += " It takes the conditions on " + columnsOf(a.scan.Where) + " as independent."
	}
	if len(a.found) == 0 {
		evidence += " " + a.describeAccess()
	}
	return &result{evidence: evidence}
}
