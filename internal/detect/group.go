package detect

import (
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ShapedLikePoll reports whether calls cost at least half the rule's pages per work, however few they are.
// Only such entries are judged together, so healthy ones with the same fingerprint cannot hide them.
func (t Thresholds) ShapedLikePoll(kind sqltext.Kind, u stats.Usage) bool {
	return u.Calls > 0 && !slices.Contains(ExemptKinds, kind) && PagesPerWork(kind, u) >= t.PagesPerWork/2
}

// WorthHistory reports whether an interval is heavy enough to be a part of a finding's window.
func (t Thresholds) WorthHistory(u stats.Usage) bool {
	return u.Calls > 0 && u.PagesPerSecond() >= t.PagesPerSecond/2
}

// Resembles reports whether an entry's calls cost and return what a group's do.
// It stands in for the fingerprint of a new entry, whose text is not fetched at once.
func Resembles(entry, group stats.Usage) bool {
	const tolerance = 0.25
	near := func(a, b float64) bool { return math.Abs(a-b) <= max(tolerance*b, 1) }
	return group.Calls > 0 && near(entry.PerCall(entry.Pages()), group.PerCall(group.Pages())) &&
		near(entry.PerCall(entry.Rows), group.PerCall(group.Rows))
}
