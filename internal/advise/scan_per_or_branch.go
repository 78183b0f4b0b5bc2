package advise

import (
	"fmt"
	"math"
)

func scanPerOrBranch(a *analysis) *result {
	if !a.has(LeadingColumnSkipped, MiddleColumnSkipped) {
		return nil
	}
	scans := a.Accesses[a.driver.OID].Scans
	for _, part := range a.scan.Where.Conjuncts() {
		if len(part.Any) > 1 && scans >= 1.5 && narrowsAny(part, a.driver.Keys) {
			return &result{evidence: fmt.Sprintf("Each of the %d branches of the OR reads the index again: %s per call.", len(part.Any), count(math.Round(scans), "scan"))}
		}
	}
	return nil
}
