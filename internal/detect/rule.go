package detect

import (
	"fmt"
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/human"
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
	OneRowTolerance = 0.01
	// WALRecordsPerWork is how many WAL records count as one unit of work. Healthy writers touch 2 to 12 pages for each.
	WALRecordsPerWork = 10
	// WriterWALPerRow is the WAL records per row above which a statement writes or locks the rows that it counts.
	WriterWALPerRow = 0.75
)

// ExemptKinds are never findings: their pages are the job itself.
var ExemptKinds = []sqltext.Kind{sqltext.Insert, sqltext.Utility}

// A condition is one part of the rule: got must be least or more.
type condition struct {
	flag, unit string
	got, least float64
}

func (t Thresholds) conditions(kind sqltext.Kind, u stats.Usage) [4]condition {
	return [...]condition{
		{"pages-per-work", "pages per unit of work", PagesPerWork(kind, u), t.PagesPerWork},
		{"pages-per-second", "pages per second", u.PagesPerSecond(), t.PagesPerSecond},
		{"calls-per-minute", "calls per minute", u.PerSecond(60 * u.Calls), t.CallsPerMinute},
		{"min-calls", "calls in the window", u.Calls, t.MinCalls},
	}
}

// Judge applies the rule to a top-level statement's work over a window.
func (t Thresholds) Judge(kind sqltext.Kind, u stats.Usage) (class Class, found bool) {
	// Most of a server's entries fail the first test, which is the cheapest.
	if u.Calls <= 0 || u.PagesPerSecond() < t.PagesPerSecond || slices.Contains(ExemptKinds, kind) {
		return "", false
	}
	for _, c := range t.conditions(kind, u) {
		if c.got < c.least {
			return "", false
		}
	}
	return classOf(u), true
}

func classOf(u stats.Usage) Class {
	switch rowsPerCall := u.PerCall(u.Rows); {
	case rowsPerCall <= EmptyRowsPerCall:
		return Empty
	case math.Abs(rowsPerCall-1) <= OneRowTolerance:
		return OneRow
	default:
		return Sparse
	}
}

// PagesPerWork is the pages touched for each unit of work. A reader's work is its calls or its rows, whichever are more.
// A writer's is its calls plus a tenth of its WAL records, so that a claim of a few rows cannot pay for sorting the backlog.
func PagesPerWork(kind sqltext.Kind, u stats.Usage) float64 {
	if u.Calls <= 0 {
		return 0
	}
	if !Writes(kind, u) {
		return u.Pages() / max(u.Calls, u.Rows)
	}
	perWork := u.Pages() / (u.Calls + u.WALRecords/WALRecordsPerWork)
	if u.TempBlocks > u.WALRecords {
		// The statement sorts far more than it writes.
		return max(perWork, u.PerCall(u.TempBlocks))
	}
	return perWork
}

// Writes reports whether a statement's WAL records are its work. An empty poll and a
// large read also write some WAL, when they prune pages or set hint bits.
func Writes(kind sqltext.Kind, u stats.Usage) bool {
	return u.WALRecords > WriterWALPerRow*u.Rows && (kind == sqltext.Call || u.PerCall(u.Rows) >= 1-OneRowTolerance)
}

// Describe says in words what a class returns.
func (c Class) Describe() string {
	return map[Class]string{
		Empty: "many pages, and mostly no rows", OneRow: "many pages for one row", Sparse: "many pages for each row",
	}[c]
}

// Misses says in words which parts of the rule some work does not meet.
func (t Thresholds) Misses(kind sqltext.Kind, u stats.Usage) (misses []string) {
	switch {
	case slices.Contains(ExemptKinds, kind):
		return []string{fmt.Sprintf("its kind is %s, which is never a finding", kind)}
	case u.Calls == 0:
		return []string{"it completed no call in the window"}
	}
	for _, c := range t.conditions(kind, u) {
		if c.got < c.least {
			misses = append(misses, fmt.Sprintf("%s %s is under --%s=%v", human.Number(c.got), c.unit, c.flag, c.least))
		}
	}
	return misses
}
