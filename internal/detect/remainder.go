package detect

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// lateSeconds of the statements' work may be missing from the tables' counters at one reading, and show at the next.
	// A session sends its counters about once a second.
	lateSeconds = 2
	// maintenancePasses is how many times a vacuum, an analyze or an index build may touch each page of a table, its indexes included.
	maintenancePasses = 8
)

// Counts are what the statements and the relations' counters can be compared by.
type Counts struct{ Pages, Scans, LongScans, Written float64 }

// Add sums two counts.
func (c Counts) Add(other Counts) Counts {
	return Counts{c.Pages + other.Pages, c.Scans + other.Scans, c.LongScans + other.LongScans, c.Written + other.Written}
}

// TableReads is one interval of a table, with its partitions and indexes.
type TableReads struct {
	Seconds float64
	// Counts are the table's own. Known are those of the statements that may have read it.
	Counts
	Known Counts
	// Database is what the whole database has beyond its statements, which also reach tables that they do not name.
	Database Counts
	// Maintained is the table's size in pages, once for each vacuum, analyze and index build.
	Maintained float64
	DatabaseEvents
}

func (r TableReads) extend(other TableReads) TableReads {
	return TableReads{
		r.Seconds + other.Seconds, r.Add(other.Counts), r.Known.Add(other.Known), r.Database.Add(other.Database),
		r.Maintained + other.Maintained, r.add(other.DatabaseEvents),
	}
}

// LongScans counts the scans of a table's most scanned heap or index, among those whose scans are long.
func (t Thresholds) LongScans(heap stats.Usage, indexes []stats.Usage) (scans float64) {
	if heap.Pages() >= t.PagesPerWork*heap.Calls {
		scans = heap.Calls
	}
	for _, index := range indexes {
		if index.Pages()+min(index.Rows, heap.Pages()) >= t.PagesPerWork*index.Calls {
			scans = max(scans, index.Calls)
		}
	}
	return scans
}

// CountsOf is what a statement's work accounts for in a table that it reads: at most so many pages and written rows, and at least so many scans.
func (t Thresholds) CountsOf(u stats.Usage, scans, writes bool) Counts {
	c := Counts{Pages: u.Pages()}
	if scans {
		if c.Scans = u.Calls; u.Pages() >= t.PagesPerWork*u.Calls {
			c.LongScans = u.Calls
		}
	}
	// A function returns one row however many it writes, and an unlogged table has no WAL.
	if c.Written = u.WALRecords; writes {
		c.Written = max(u.Rows, u.WALRecords)
	}
	return c
}

// remainder is the table's work that no statement has, as if it were one more statement.
func (r TableReads) remainder() stats.Usage {
	u := stats.Usage{
		Seconds: r.Seconds, BlocksHit: min(r.Pages-r.Known.Pages, r.Database.Pages),
		Calls: r.LongScans - r.Known.LongScans, Rows: max(min(r.Written-r.Known.Written, r.Database.Written), 0),
	}
	if u.Calls < 1 { // look-ups in the same index hide a long scan of it
		u.Calls = r.Scans - r.Known.Scans
	}
	return u
}

// certainRemainder leaves out what maintenance and late counters could be.
func (r TableReads) certainRemainder() stats.Usage {
	u := r.remainder()
	u.BlocksHit -= maintenancePasses*r.Maintained + lateSeconds*u.PerSecond(r.Known.Pages)
	return u
}

// Suspicious reports whether an interval's remainder is half of what the rule asks. Maintenance may be counted in another interval than its pages.
func (t Thresholds) Suspicious(r TableReads) bool {
	u := r.remainder()
	return t.WorthHistory(u) && t.ShapedLikePoll(sqltext.Unknown, u)
}

// A ReadLog is a table's last intervals, oldest first. It is empty unless one of them is suspicious.
type ReadLog []TableReads

// Log adds an interval, and forgets what is older than LongestWindow.
func (t Thresholds) Log(log ReadLog, latest TableReads) ReadLog {
	// Once statements are counted again, the one that now has the long scans also stands for those that were not counted.
	if !latest.Untracked && latest.Known.LongScans > 0 {
		log = slices.DeleteFunc(log, func(r TableReads) bool { return r.Untracked })
	}
	log = append(log, latest)
	for seconds, i := 0.0, len(log)-1; i > 0; i-- {
		if seconds += log[i].Seconds; seconds >= LongestWindow.Seconds() {
			log = slices.Delete(log, 0, i)
			break
		}
	}
	first := slices.IndexFunc(log, t.Suspicious)
	if first < 0 {
		return nil
	}
	return slices.Delete(log, 0, first)
}

// Unexplained is reading that no statement accounts for.
type Unexplained struct {
	PagesPerSecond, PagesPerScan float64
	Reason                       UnexplainedReason
}

// RemainderOptions say how to judge a log.
type RemainderOptions struct {
	MinSeconds float64
	// Repeated asks that the remainder recur over MinSeconds, and leaves its largest interval out. A backup or a long transaction is counted at one reading, however long it took.
	Repeated bool
	// FoundBefore halves the thresholds, so that a verdict does not flap.
	FoundBefore bool
	// Subscribed is set if logical replication writes to the table.
	Subscribed bool
}

// Unexplained applies the rule for statements to a table's remainder.
func (t Thresholds) Unexplained(log ReadLog, o RemainderOptions) (Unexplained, bool) {
	if stopped(log, o.MinSeconds, func(r TableReads) (float64, bool) { return r.Seconds, t.Suspicious(r) }) {
		return Unexplained{}, false
	}
	if o.Repeated {
		var readings, seconds, lasted float64
		for _, r := range log {
			if seconds += r.Seconds; t.Suspicious(r) {
				readings, lasted = readings+1, seconds
			}
		}
		if readings < t.MinCalls || lasted < o.MinSeconds*0.98 {
			return Unexplained{}, false
		}
		largest := slices.Index(log, slices.MaxFunc(log, func(a, b TableReads) int { return cmp.Compare(a.remainder().Pages(), b.remainder().Pages()) }))
		log, t.MinCalls = slices.Concat(log[:largest], log[largest+1:]), 1
	}
	var r TableReads
	for _, interval := range log {
		r = r.extend(interval)
	}
	if o.FoundBefore {
		t.PagesPerSecond, t.PagesPerWork = t.PagesPerSecond/2, t.PagesPerWork/2
	}
	if _, found := t.Judge(sqltext.Unknown, r.certainRemainder()); !found {
		return Unexplained{}, false
	}
	u := r.remainder()
	return Unexplained{u.PagesPerSecond(), u.PerCall(u.Pages()), r.reason(u, o.Subscribed)}, true
}

// UnseenReads is an interval of a database whose tables cannot be read. Its scans are not known, so each reading stands for the least that the rule asks.
func (t Thresholds) UnseenReads(seconds, pages, statementPages float64) TableReads {
	scans := max(t.MinCalls, t.CallsPerMinute*seconds/60, 1)
	return TableReads{
		Seconds: seconds, Counts: Counts{Pages: pages, LongScans: scans}, Known: Counts{Pages: statementPages}, Database: Counts{Pages: pages - statementPages},
	}
}
