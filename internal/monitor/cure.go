package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// noteCost keeps a finding's work at its full cost. Its last windows already hold cheap calls, or none.
func (g *group) noteCost(now time.Time) {
	if w := g.verdict.Window; g.verdict.Class != "" && (w.PagesPerSecond() >= 0.9*g.before.PagesPerSecond() || now.Sub(g.beforeAt) > detect.LongestWindow) {
		g.before, g.beforeAt = w, now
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
		if start := point.End.Add(-time.Duration(point.Seconds * float64(time.Second))); start.After(g.lastCostly.Add(-10 * time.Millisecond)) {
			after = after.Extend(point.Usage)
		}
	}
	if after.Seconds == 0 || after.Seconds > window.Seconds {
		return window
	}
	return after
}
