package detect

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// An UnexplainedReason is the likely reason why no statement accounts for a table's reads.
type UnexplainedReason string

// The reasons.
const (
	ReadByCursor    UnexplainedReason = "cursor"
	ReadUntracked   UnexplainedReason = "untracked"
	ReadAndFailed   UnexplainedReason = "failed"
	ReadAndEvicted  UnexplainedReason = "evicted"
	ReadInProcedure UnexplainedReason = "utility_untracked"
	ReadUnknown     UnexplainedReason = "unknown"
)

// Describe gives the reason and what to do next.
func (r UnexplainedReason) Describe() string {
	return map[UnexplainedReason]string{
		ReadByCursor: "The likely reason is a poll through a cursor: FETCH touches these pages and returns little. " +
			"Find the DECLARE in pg_stat_statements or pg_stat_activity, and give its query to pgflatline explain.",
		ReadUntracked: "The likely reason is that the statements are not counted, or are hidden from this role: pgflatline check says which.",
		ReadAndFailed: "The likely reason is a statement that fails or times out, which PostgreSQL does not record. " +
			"Find it in the server's log, and give it to pgflatline explain.",
		ReadAndEvicted: "The likely reason is that the statement is evicted from pg_stat_statements before it is read. Raise pg_stat_statements.max.",
		ReadInProcedure: "The likely reason is a CALL, a DO or a cursor, which are not recorded while pg_stat_statements.track_utility is off. " +
			"Turn that on to see the statement.",
		ReadUnknown: "The reason is not known. A cursor WITH HOLD is one, since it runs at the commit; an error that a function catches is another. " +
			"Look for the table's name in pg_stat_activity.",
	}[r]
}

const (
	// maintenancePasses is how many times a vacuum, an analyze or an index build may touch each page of a table, its indexes included.
	maintenancePasses = 8
	// pagesPerWrite is far more than writing a row takes.
	pagesPerWrite = 20
	// sustainedReadings is how many readings must show the scans. A backup or a long transaction is flushed in one.
	sustainedReadings = 3
)

// TableReads is one interval's reading of a table, with its partitions and indexes, and what could explain it.
type TableReads struct {
	Seconds, Pages, Written float64
	// LongScans is the result of Thresholds.LongScans.
	LongScans float64
	// Maintained is the table's size in pages, once for each vacuum, analyze and index build.
	Maintained float64
	// Cheap and Costly are the pages of the statements that may have read the table, by whether a call could hold a long scan.
	Cheap, Costly float64
	// Shortfall is the pages of the database's tables less those of its statements, which also reach tables that they do not name.
	Shortfall float64
	DatabaseEvents
}

// DatabaseEvents are what else happened in the table's database.
type DatabaseEvents struct {
	// CursorPages were touched by fetches that returned little. They explain nothing, since no query is known.
	CursorPages, Rollbacks        float64
	Evicted, Untracked, NoUtility bool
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

// Explained is the work of the statements that may have read a table.
type Explained struct {
	// Cheap and Costly are as in TableReads.
	Cheap, Costly float64
	// Scans and Written are the least that those statements did.
	Scans, Written float64
}

// HasCursorOrRollbacks reports whether something happened that PostgreSQL records under no query.
func (c DatabaseEvents) HasCursorOrRollbacks() bool { return c.CursorPages > 0 || c.Rollbacks > 0 }

// Explain takes the statements' work into account. scans are all of the table's.
// Look-ups would hide a long scan of the same index, and writes any scan, so after a cursor or a rollback the known ones are set aside.
func (t Thresholds) Explain(r TableReads, scans float64, e Explained) TableReads {
	if r.Cheap, r.Costly = e.Cheap, e.Costly; !r.HasCursorOrRollbacks() {
		return r
	}
	r.Written = max(r.Written-e.Written, 0)
	if left := scans - e.Scans; r.LongScans == 0 && left >= 1 && r.rest() >= t.PagesPerWork*left {
		r.LongScans = left
	}
	return r
}

func (r TableReads) rest() float64 {
	return r.Pages - r.Cheap - r.Costly - maintenancePasses*r.Maintained
}

func (r TableReads) add(other TableReads) TableReads {
	return TableReads{
		r.Seconds + other.Seconds, r.Pages + other.Pages, r.Written + other.Written, r.LongScans + other.LongScans,
		r.Maintained + other.Maintained, r.Cheap + other.Cheap, r.Costly + other.Costly, r.Shortfall + other.Shortfall,
		DatabaseEvents{
			r.CursorPages + other.CursorPages, r.Rollbacks + other.Rollbacks,
			r.Evicted || other.Evicted, r.Untracked || other.Untracked, r.NoUtility || other.NoUtility,
		},
	}
}

// suspicious leaves maintenance aside: its pages may be flushed in another interval than its count.
func (t Thresholds) suspicious(r TableReads) bool {
	rest := r.Pages - r.Cheap - r.Costly
	return r.LongScans > 0 && rest >= max(t.PagesPerSecond*r.Seconds/2, (r.Pages-r.Cheap)/4)
}

// A ReadLog is a table's last intervals, oldest first. It is empty unless one of them is suspicious.
type ReadLog []TableReads

// Log adds an interval, and forgets what is older than LongestWindow.
func (t Thresholds) Log(log ReadLog, latest TableReads) ReadLog {
	log = append(log, latest)
	for seconds, i := 0.0, len(log)-1; i > 0; i-- {
		if seconds += log[i].Seconds; seconds >= LongestWindow.Seconds() {
			log = slices.Delete(log, 0, i)
			break
		}
	}
	if !slices.ContainsFunc(log, t.suspicious) {
		return nil
	}
	return log
}

// Unexplained is reading that no statement accounts for.
type Unexplained struct {
	PagesPerSecond, PagesPerScan float64
	Reason                       UnexplainedReason
}

// Unexplained judges a table's log. With sustained, the scans must have gone on for minSeconds, over several readings.
// Reads that were found at the last reading are held to half the thresholds, so that they do not flap.
func (t Thresholds) Unexplained(log ReadLog, minSeconds float64, sustained, foundBefore bool) (Unexplained, bool) {
	var sum TableReads
	readings := 0
	for _, r := range log {
		if sum = sum.add(r); t.suspicious(r) {
			readings++
		}
	}
	if readings == 0 || (sustained && (readings < sustainedReadings || sum.Seconds < minSeconds)) ||
		stopped(log, minSeconds, func(r TableReads) (float64, bool) { return r.Seconds, t.suspicious(r) }) {
		return Unexplained{}, false
	}
	rest := sum.rest()
	least := max(t.PagesPerSecond*sum.Seconds, (sum.Pages-sum.Cheap)/2, sum.Pages/10, pagesPerWrite*sum.Written)
	if foundBefore {
		least /= 2
	}
	if rest < least || sum.LongScans < max(t.MinCalls, 1) || sum.Shortfall < rest/2 {
		return Unexplained{}, false
	}
	return Unexplained{rest / sum.Seconds, rest / sum.LongScans, sum.reason()}, true
}

func (r TableReads) reason() UnexplainedReason {
	switch {
	case r.CursorPages >= r.rest()/2:
		return ReadByCursor
	case r.Untracked:
		return ReadUntracked
	case r.Rollbacks >= r.LongScans/4:
		return ReadAndFailed
	case r.Evicted:
		return ReadAndEvicted
	case r.NoUtility:
		return ReadInProcedure
	}
	return ReadUnknown
}
