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

// CountersDescribe reports whether the relations' counters can be read as one statement's own. others are the
// statements that also read there. Their look-ups are set aside, since those cannot be mistaken for a long scan.
func (t Thresholds) CountersDescribe(statement, relations stats.Usage, others []stats.Usage) bool {
	// The counters arrive up to a second late, so this is looser than the ratio at which the numbers are said to agree.
	const least, most = 0.6, 2.5
	rest := relations.PagesPerSecond()
	for _, other := range others {
		if other.Pages() < t.PagesPerWork*max(other.Calls, other.WALRecords) {
			rest -= other.PagesPerSecond()
		}
	}
	return statement.PagesPerSecond() >= least*rest && statement.PagesPerSecond() <= most*relations.PagesPerSecond()
}
