package detect

import (
	"math"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// pollShare is the share of the rule's pages per unit of work from which work looks like a poll's, and its growth is tracked.
	pollShare = 0.1
	// pageBytes is assumed: sizes are known in bytes.
	pageBytes = 8192
	// leastIndexShare allows for an OR, or an IN list, of which one scan in two is long.
	leastIndexShare = 0.4
	leastHitRatio   = 0.9
	// leastPagesPerWrite is far more than an insert takes, so that writes cannot be most of the pages.
	leastPagesPerWrite = 20
)

func (t Thresholds) repeats(u stats.Usage) bool {
	return u.Calls > 0 && u.PerSecond(60*u.Calls) >= t.CallsPerMinute
}

// IsPoll reports whether a statement could grow into a finding.
func (t Thresholds) IsPoll(kind sqltext.Kind, u stats.Usage) bool {
	if stores(kind) {
		return t.meets(kind, u) // short of that, its pages are those of storing rows
	}
	return t.repeats(u) && Judged(kind) && PagesPerWork(kind, u) >= pollShare*t.PagesPerWork
}

// IndexWork is what an index's own counters say.
type IndexWork struct {
	Window stats.Usage
	Bytes  float64
	// These cover the last minutes, since writes come in bursts. The writes are its table's.
	RecentPagesPerSecond, RecentWritesPerSecond float64
}

// ReadEndToEnd reports whether an index is read whole, from cache, again and again, for next to nothing.
func (t Thresholds) ReadEndToEnd(i IndexWork) bool {
	u := i.Window
	return t.repeats(u) && u.PagesPerSecond() >= t.PagesPerSecond &&
		u.PerCall(u.Pages()) >= max(t.PagesPerWork, leastIndexShare*i.Bytes/pageBytes) &&
		u.Pages() >= pollShare*t.PagesPerWork*u.Rows && u.BlocksHit >= leastHitRatio*u.Pages() &&
		i.RecentPagesPerSecond >= leastPagesPerWrite*i.RecentWritesPerSecond
}

// PolledEmpty reports whether a partial index is scanned often, and its last scans mostly fetched no row, as those of a fixed poll do.
func (t Thresholds) PolledEmpty(recent stats.Usage, scans, fetched float64) bool {
	return t.repeats(recent) && scans > 0 && fetched < EmptyRowsPerCall*scans
}

// ShapedLikePoll reports whether calls cost at least half the rule's pages per work, however few they are.
// Only such entries are judged together, so healthy ones with the same fingerprint cannot hide them.
func (t Thresholds) ShapedLikePoll(kind sqltext.Kind, u stats.Usage) bool {
	return u.Calls > 0 && Judged(kind) && PagesPerWork(kind, u) >= t.PagesPerWork/2
}

// WorthHistory reports whether an interval is heavy enough to be a part of a finding's window.
func (t Thresholds) WorthHistory(u stats.Usage) bool {
	return u.Calls > 0 && t.halved().heavy(u)
}

// Resembles reports whether an entry's calls cost and return what a group's do.
// It stands in for the fingerprint of a new entry, whose text is not fetched at once.
func Resembles(entry, group stats.Usage) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1 || Covers(min(a, b), max(a, b)) }
	return group.Calls > 0 && near(entry.PerCall(entry.Pages()), group.PerCall(group.Pages())) &&
		near(entry.PerCall(entry.Rows), group.PerCall(group.Rows))
}
