package detect

import (
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ExplainedRatio is a statement's pages per second over those of the relations it
// reads. Near 1 the numbers agree; well below, something else reads those relations too.
func ExplainedRatio(statement, relations stats.Usage) (ratio float64, known bool) {
	if statement.Pages() == 0 || relations.Pages() == 0 {
		return 0, false
	}
	return statement.PagesPerSecond() / relations.PagesPerSecond(), true
}
