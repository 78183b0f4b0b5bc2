package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// noteCost keeps a finding's work at its full cost, and so passes over the windows that end in cheap calls, or in none.
func (g *group) noteCost() {
	w := g.verdict.Window
	if g.verdict.Class != "" && (g.before.Calls == 0 || g.latest.PerCall(g.latest.Pages()) >= 0.9*w.PerCall(w.Pages())) {
		g.before = w
	}
}

// sinceCure narrows a window of a finding that has cleared, or of one of its entries, to the time since its last costly call.
func (g *group) sinceCure(history *stats.History, window stats.Usage) stats.Usage {
	if g == nil || g.verdict.Class != "" || g.verdict.LastFound.IsZero() {
		return window
	}
	var after stats.Usage
	for _, point := range history.Points() {
		// A point is one interval, or a few short ones.
		if point.Start().After(g.lastCostly.Add(-10 * time.Millisecond)) {
			after = after.Extend(point.Usage)
		}
	}
	if after.Seconds == 0 || after.Seconds > window.Seconds {
		return window
	}
	return after
}
