package detect

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Steady growth from nothing makes the pages per call twice their lifetime mean, so that mean needs the larger step.
const (
	recentStep   = 4
	lifetimeStep = 10
)

// A Change is a step in a statement's pages per call. The zero Change is none.
type Change struct {
	// PagesPerCall is what a call cost before.
	PagesPerCall float64
	// At is zero if the step came before the first reading. PagesPerCall is then the mean over the entry's life.
	At    time.Time
	Known bool
}

// NextChange looks for a step in the latest interval. recent and total include that interval.
func (t Thresholds) NextChange(c Change, now time.Time, latest, recent, total stats.Usage) Change {
	if latest.Calls == 0 {
		return c
	}
	cost := latest.PerCall(latest.Pages())
	if c.Known && cost >= 2*c.PagesPerCall {
		return c
	}
	before := func(u stats.Usage) (pagesPerCall float64, known bool) {
		calls := u.Calls - latest.Calls
		return (u.Pages() - latest.Pages()) / calls, calls >= max(t.MinCalls/2, 1)
	}
	if earlier, known := before(recent); known {
		if cost >= recentStep*earlier && cost >= t.PagesPerWork/10 {
			return Change{earlier, now, true}
		}
	} else if earlier, known := before(total); known && cost >= lifetimeStep*earlier && cost >= t.PagesPerWork/10 {
		return Change{PagesPerCall: earlier, Known: true}
	}
	return Change{}
}
