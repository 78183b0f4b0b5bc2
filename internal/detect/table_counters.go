package detect

import (
	"github.com/pgflatline/pgflatline/internal/stats"
)

// agreeing is the one tolerance between a statement's pages and its tables'. In a window of a few seconds, lateSeconds are that much.
const agreeing = 0.6

// Covers reports whether some pages account for others, as far as counters that arrive late can show.
func Covers(pages, others float64) bool { return pages >= agreeing*others }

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
	own := statement.PagesPerSecond()
	scans, rest := own, relations.PagesPerSecond()
	for _, other := range others {
		if other.Pages() < t.PagesPerWork*max(other.Calls, other.WALRecords) {
			rest -= other.PagesPerSecond()
		} else {
			scans += other.PagesPerSecond()
		}
	}
	// Vacuum adds pages that no statement has, and a statement has those of the catalogs, so the tolerance applies to those again.
	return Covers(own, min(scans, rest)) && Covers(own, agreeing*rest) && Covers(relations.PagesPerSecond(), agreeing*own)
}
