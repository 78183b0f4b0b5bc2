package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func leadingColumnSkipped(a *analysis) *result {
	if a.skippedKey() != 0 {
		return nil
	}
	return a.describeSkippedKey(0, "the index is read end to end")
}

// skippedKey returns the position of the driver's first key that keeps a later one from narrowing the search, or -1.
func (a *analysis) skippedKey() int {
	if a.driver == nil || a.driver.Method != "btree" || a.walks() || a.has(PrefixLike) {
		return -1
	}
	keys := a.driver.Keys
	gap := slices.IndexFunc(keys, func(key query.Key) bool { return !pins(a.scan.Where, key) })
	if gap < 0 || !narrowsAny(a.scan.Where, keys[gap+1:]) {
		return -1
	}
	return gap
}

func (a *analysis) describeSkippedKey(gap int, effect string) *result {
	return &result{indexCures: true, evidence: fmt.Sprintf("%s is on %s, and the query gives no single value for %s, so %s: %s per call, of an index of %s.",
		quote(a.driver.Name), redact(a.driver.KeysSQL()), redact(a.driver.Keys[gap].SQL), effect,
		count(min(a.Accesses[a.driver.OID].Pages, a.Pages), "page"), number(float64(a.driver.Pages)))}
}
