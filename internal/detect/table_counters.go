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
	// Counters arrive late, and vacuum adds to them, so pages that no statement has get more allowance.
	const leastAmongScans, least, most = 0.6, 0.3, 2.5
	own := statement.PagesPerSecond()
	scans, rest := own, relations.PagesPerSecond()
	for _, other := range others {
		if other.Pages() < t.PagesPerWork*max(other.Calls, other.WALRecords) {
			rest -= other.PagesPerSecond()
		} else {
			scans += other.PagesPerSecond()
		}
	}
	return own >= leastAmongScans*min(scans, rest) && own >= least*rest && own <= most*relations.PagesPerSecond()
}
