package advise

import "fmt"

func rowsFiltered(a *analysis) *result {
	if !a.walks() || a.driver.Primary || a.has(BacklogSorted) {
		return nil
	}
	return &result{indexCures: true, evidence: fmt.Sprintf("%s also holds rows that the statement does not want, so each is fetched and thrown away.%s %s",
		quote(a.driver.Name), a.expectation(), a.describeAccess())}
}
