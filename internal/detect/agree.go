package detect

import (
	"math"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// ExplainedRatio is a statement's pages a second over those of the relations it
// reads. Near 1 the numbers agree; well below, something else reads there too.
func ExplainedRatio(statement, relations stats.Usage) (ratio float64, known bool) {
	if statement.Pages() == 0 || relations.Pages() == 0 {
		return 0, false
	}
	return statement.PagesPerSecond() / relations.PagesPerSecond(), true
}

// Closest picks, among same-named relations in several schemas, the one whose
// pages best match the statement's. It returns -1 if none was read.
func Closest(statementPages float64, relationPages []float64) int {
	best, bestDistance := -1, math.Inf(1)
	for i, pages := range relationPages {
		if pages <= 0 {
			continue
		}
		if distance := math.Abs(math.Log(pages / max(statementPages, 1))); distance < bestDistance {
			best, bestDistance = i, distance
		}
	}
	return best
}
