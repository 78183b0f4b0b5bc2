package detect

import (
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Class says how little a finding returns.
type Class string

// The classes of finding.
const (
	Empty  Class = "empty"   // at least half the calls returned nothing
	OneRow Class = "one_row" // count(*), EXISTS, min(), a function
	Sparse Class = "sparse"  // the rest
)

const (
	// EmptyRowsPerCall is the most rows per call that still counts as Empty.
	EmptyRowsPerCall = 0.5
	// OneRowTolerance is how far rows per call may be from 1 and still count as 1.
	// Prometheus extrapolates each counter's rate separately, so equality would flap.
	OneRowTolerance = 0.01
)

// ExemptKinds are never findings: their pages are the job itself.
var ExemptKinds = []sqltext.Kind{sqltext.Insert, sqltext.Utility}

// Judge applies the rule to a top-level statement's work over a window.
func (t Thresholds) Judge(kind sqltext.Kind, u stats.Usage) (class Class, found bool) {
	found = !slices.Contains(ExemptKinds, kind) &&
		u.Calls > 0 && u.Calls >= t.MinCalls &&
		u.Calls*60 >= t.CallsPerMinute*u.Seconds &&
		u.PagesPerSecond() >= t.PagesPerSecond &&
		PagesPerWork(kind, u) >= t.PagesPerWork
	if !found {
		return "", false
	}
	switch rowsPerCall := u.PerCall(u.Rows); {
	case rowsPerCall <= EmptyRowsPerCall:
		return Empty, true
	case math.Abs(rowsPerCall-1) <= OneRowTolerance:
		return OneRow, true
	default:
		return Sparse, true
	}
}

// PagesPerWork is the pages touched for each call, row or WAL record, whichever are most.
// WAL counts only where the row count can hide writes: an empty poll also
// writes WAL, when it prunes pages or sets hint bits.
func PagesPerWork(kind sqltext.Kind, u stats.Usage) float64 {
	work := max(u.Calls, u.Rows)
	if kind == sqltext.Call || u.PerCall(u.Rows) >= 1-OneRowTolerance {
		work = max(work, u.WALRecords)
	}
	if work <= 0 {
		return 0
	}
	return u.Pages() / work
}

// Describe says in words what a class returns.
func (c Class) Describe() string {
	return map[Class]string{
		Empty: "many pages, and mostly no rows", OneRow: "many pages for one row", Sparse: "many pages for each row",
	}[c]
}
