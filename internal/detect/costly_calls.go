package detect

import (
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// descentPages is about what a write touches in a table's heap, and in each of its indexes.
	descentPages = 4
	// leastReadSeconds is well under what it takes to touch a cached page, or to fetch a row through an index.
	leastReadSeconds = 5e-8
)

// SlowCalls estimates how many calls took most of the time, from the sum of their squared seconds.
// It is all of them if they took equally long, and exact if the others took no time.
func SlowCalls(u stats.Usage, squares float64) float64 {
	if squares <= 0 {
		return u.Calls
	}
	return min(u.ExecSeconds*u.ExecSeconds/squares, u.Calls)
}

// MayHaveCostlyCalls reports whether a minority of slow calls would be shaped like a poll if they had the pages.
// That is only a lead: a call that waits for a lock or a CPU is slow too.
func (t Thresholds) MayHaveCostlyCalls(kind sqltext.Kind, u stats.Usage, slowCalls float64) bool {
	return 2*slowCalls <= u.Calls && t.WorthHistory(u) && t.IsPoll(kind, stats.Usage{Seconds: u.Seconds, Calls: u.Calls, BlocksHit: u.Pages()}) &&
		t.ShapedLikePoll(kind, stats.Usage{Calls: slowCalls, BlocksHit: u.Pages()})
}

// TableScans is one interval of a table that a statement names.
type TableScans struct {
	Heap    stats.Usage
	Indexes []stats.Usage
	Written float64
	// Others is the pages that other readers may have had in its long scans.
	Others float64
}

// CostlyCalls returns the part of a statement's work that is in a minority of long scans.
// It returns no calls unless the table's counters show that such scans have most of the statement's pages. fastest is the seconds of its fastest call.
func (t Thresholds) CostlyCalls(u stats.Usage, slowCalls, fastest float64, table TableScans) stats.Usage {
	writes := descentPages * table.Written
	heap := max(table.Heap.Pages()-writes, 0)
	var long, walked, lookUps stats.Usage
	for _, index := range table.Indexes {
		own, fetched := max(index.Pages()-writes, 0), min(index.Rows, heap)
		if index.Calls == 0 {
			continue
		}
		heap -= fetched
		if own+fetched >= t.PagesPerWork*index.Calls {
			long.Calls, long.BlocksHit = max(long.Calls, index.Calls), long.BlocksHit+own+fetched
			continue
		}
		lookUps = lookUps.Add(index)
		// One row from every call may be an aggregate, which uses each row that it fetches.
		if classOf(u) != OneRow {
			own += fetched
		}
		// Calls that all read alike, and sometimes wait, leave the same counters. But none of those is too fast to have read the mean.
		uneven := fastest < leastReadSeconds*(u.PerCall(u.Pages())+index.PerCall(index.Rows))
		if uneven && t.IsPoll(sqltext.Select, stats.Usage{Seconds: u.Seconds, Calls: index.Calls, Rows: u.Rows, BlocksHit: own}) {
			walked.BlocksHit += own - descentPages*index.Calls
		}
	}
	if scans := table.Heap.Calls; scans > 0 && heap >= t.PagesPerWork*scans {
		long.Calls, long.BlocksHit = max(long.Calls, scans), long.BlocksHit+heap
	}
	// The cheap calls return what their look-ups find, and the rest of the rows are the costly calls'.
	long.Rows = u.Rows - lookUps.PerCall(lookUps.Rows)*(u.Calls-long.Calls)
	// An index's counters do not tell its long scans from its short ones, so there the times give their number.
	walked.Calls, walked.Rows = slowCalls, min(u.Rows-(u.Calls-slowCalls), u.PerCall(u.Rows)*slowCalls)

	for _, scans := range []stats.Usage{long, walked} {
		pages := min(scans.Pages()-table.Others, u.Pages())
		if pages <= 0 || !Covers(pages, u.Pages()) {
			continue
		}
		// Others' long scans are taken to be as long as these.
		calls := scans.Calls
		if scans == long {
			calls *= pages / scans.Pages()
		}
		if 2*calls > u.Calls {
			continue
		}
		part := u.Scaled(pages / u.Pages())
		part.Seconds, part.Calls, part.Rows, part.WALRecords = u.Seconds, calls, max(scans.Rows, 0), u.PerCall(u.WALRecords)*calls
		if classOf(u) == OneRow {
			part.Rows = calls
		}
		return part
	}
	return stats.Usage{Seconds: u.Seconds}
}
