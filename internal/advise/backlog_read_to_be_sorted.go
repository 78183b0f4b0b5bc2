package advise

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

func backlogSorted(a *analysis) *result {
	s := a.scan
	if len(s.Order) == 0 || s.Query.Inner || (!s.Limited && !s.Fenced) || a.hasOrderedIndex(s) {
		return nil
	}
	// Only a backlog fills the LIMIT in every call.
	full := a.Rows >= 1 && math.Abs(a.Rows-cmp.Or(s.Limit, math.Round(a.Rows))) < 0.02
	if !full || s.OneRow {
		return nil
	}
	keys := make([]string, len(s.Order))
	for i, key := range s.Order {
		keys[i] = key.Definition()
	}
	return &result{indexCures: true, evidence: fmt.Sprintf("No index has the order (%s), so every row that matches is read and sorted to return %s. %s",
		redact(strings.Join(keys, ", ")), number(a.Rows), a.describeAccess())}
}
