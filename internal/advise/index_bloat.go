package advise

import (
	"fmt"
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func indexBloat(a *analysis) *result {
	const leastBloat, pageBytes = 5, 8192
	if a.driver == nil || a.driver.Method != "btree" || a.Accesses[a.driver.OID].Pages < a.Pages/2 || a.driver.Rows < 0 {
		return nil
	}
	how, fresh := "By estimate, its rows need", math.Ceil(indexBytes(a.driver.Index, float64(a.driver.Rows))/pageBytes)+1
	if a.Copy != nil && a.Copy.FreshPages[a.driver.OID] > 0 {
		how, fresh = "Built afresh on a copy, it takes", a.Copy.FreshPages[a.driver.OID]
	} else if a.stale() || slices.ContainsFunc(a.driver.Columns(), func(c *stats.Column) bool { return c.MaxBytes == 0 && c.Stats == nil }) {
		fresh *= 4 // the row count or the keys' width is in doubt
		how = "By estimate, its rows need at most"
	}
	if float64(a.driver.Pages) < leastBloat*fresh {
		return nil
	}
	// With the same plan, a rebuilt index costs that much less.
	after := a.Pages - a.Accesses[a.driver.OID].Pages*(1-fresh/float64(a.driver.Pages))
	return &result{
		evidence: fmt.Sprintf("%s has %s. %s %s. %s", quote(a.driver.Name), count(float64(a.driver.Pages), "page"), how, number(fresh), a.describeAccess()),
		fix:      &Fix{Reindex: &ExistingIndex{a.hot, a.driver.IndexDefinition}},
		final:    a.scan == nil || a.driver.serves(a.scan) || (after < manyRows && a.driver.usable(a.scan)),
	}
}
