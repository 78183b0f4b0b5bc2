package detect

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// ChangeKind says what happened to an index.
type ChangeKind string

// The kinds of change.
const (
	IndexCreated ChangeKind = "created"
	IndexDropped ChangeKind = "dropped"
	IndexRebuilt ChangeKind = "rebuilt"
	IndexInvalid ChangeKind = "invalid"
)

// Outcome says what a change did to a statement, or to all of a table's.
type Outcome string

// The outcomes. A change that cannot be judged has none.
const (
	Helped   Outcome = "helped"
	NoEffect Outcome = "no_effect"
	Hurt     Outcome = "hurt"
)

// An IndexDiff is one difference between two readings of a table's indexes. Index is as it is now, or as it was if it is dropped.
type IndexDiff struct {
	Kind  ChangeKind
	Index stats.IndexState
	// WasValid is set if the planner could use an index of that name before.
	WasValid bool
}

// DiffIndexes compares one table's settled indexes with those it has now, and returns the new settled ones.
// An index is not settled while it is being built, and a REINDEX CONCURRENTLY gives it a new OID under its name.
func DiffIndexes(before, now []stats.IndexState) (diffs []IndexDiff, settled []stats.IndexState) {
	find := func(states []stats.IndexState, i stats.IndexState) *stats.IndexState {
		at := slices.IndexFunc(states, func(other stats.IndexState) bool { return other.Name == i.Name })
		if at < 0 { // it may have been renamed
			at = slices.IndexFunc(states, func(other stats.IndexState) bool { return other.OID == i.OID })
		}
		if at < 0 {
			return nil
		}
		return &states[at]
	}
	for _, i := range now {
		old := find(before, i)
		// A partitioned table's index is invalid until every partition's is attached.
		if i.Building || (i.Partitioned && !i.Valid) {
			if old != nil && old.Name == i.Name {
				settled = append(settled, *old)
			}
			continue
		}
		settled = append(settled, i)
		switch {
		case !i.Valid && (old == nil || old.Valid):
			diffs = append(diffs, IndexDiff{IndexInvalid, i, old != nil})
		case !i.Valid:
		case old == nil:
			diffs = append(diffs, IndexDiff{IndexCreated, i, false})
		case old.OID != i.OID && old.Definition != i.Definition && old.Definition != "" && i.Definition != "":
			diffs = append(diffs, IndexDiff{IndexDropped, *old, old.Valid}, IndexDiff{IndexCreated, i, false})
		case !old.Valid || old.OID != i.OID || (old.File != i.File && old.TableFile == i.TableFile): // TRUNCATE gives both a new file
			diffs = append(diffs, IndexDiff{IndexRebuilt, i, old.Valid})
		}
	}
	for _, old := range before {
		if find(now, old) == nil {
			diffs = append(diffs, IndexDiff{IndexDropped, old, old.Valid})
		}
	}
	return diffs, settled
}

// A statement is much costlier past twice its pages and a look-up more, as in a proof.
const costFactor, lookUpPages = 2, 10

// A Comparison is one statement's work on both sides of a change. The interval in which the change fell is in neither.
type Comparison struct {
	Before, After stats.Usage
	// Growth is what its pages per call would have gained by After, had they gone on rising as they were.
	Growth float64
}

// lastSettled is the index of the last interval that is too old to have a change that is yet to be seen, or else 0.
func lastSettled(points []stats.Point, now time.Time, window time.Duration) int {
	n := max(len(points)-1, 0)
	for n > 0 && now.Sub(points[n].End) < min(CounterDelay, window/2) {
		n--
	}
	return n
}

// SinceSettled drops the intervals before the last that a change seen after now cannot have been in.
func SinceSettled(points []stats.Point, now time.Time, window time.Duration) []stats.Point {
	return points[lastSettled(points, now, window):]
}

// BeforeChange returns a statement's work before a change that was seen now, and by how many pages a call was growing each second.
func (t Thresholds) BeforeChange(points []stats.Point, now time.Time, window time.Duration) (before stats.Usage, growth float64) {
	// The last interval has the change in it. So may others, if it was a late counter that showed it.
	points = points[:max(len(points)-1, 0)]
	points = points[:min(len(points), lastSettled(points, now, window)+1)]
	var earlier stats.Usage
	enough := func(u stats.Usage) bool { return u.Seconds >= window.Seconds()/2 && u.Calls >= t.MinCalls }
	for _, p := range slices.Backward(points) {
		if !enough(before) {
			before = before.Extend(p.Usage)
		} else if earlier = earlier.Extend(p.Usage); enough(earlier) {
			return before, max(pagesPerCall(before)-pagesPerCall(earlier), 0) / ((before.Seconds + earlier.Seconds) / 2)
		}
	}
	return before, 0
}

// Compare returns nothing if either side has too few calls.
func (t Thresholds) Compare(c Comparison) Outcome {
	before, after := pagesPerCall(c.Before), pagesPerCall(c.After)
	switch least := max(t.MinCalls, 1); {
	case c.Before.Calls < 1 || c.After.Calls < least:
		return ""
	case IsMuchCostlier(after, before+c.Growth):
		return Hurt
	case !IsMuchCostlier(before, after):
		return NoEffect
	// The mean also falls when only the costly callers stop.
	case costFactor*(c.After.Calls+1) < c.Before.PerSecond(c.Before.Calls)*c.After.Seconds:
		return ""
	}
	return Helped
}

// IsMuchCostlier compares two counts of pages per call.
func IsMuchCostlier(pages, than float64) bool { return pages > costFactor*than+lookUpPages }

// IndexUse is what an index's own counters say of its part in a change.
type IndexUse struct {
	Kind     ChangeKind
	WasValid bool
	// Scans are per second: before the change for an index that is gone, and otherwise after it.
	Scans float64
	// Reads is its pages and entries per second after the change. Each entry can cost a page of the heap.
	Reads float64
}

// WritesMore reports whether each call writes far more WAL than it did, as it can with another index to keep up.
func (c Comparison) WritesMore() bool {
	return c.After.PerCall(c.After.WALRecords) > costFactor*max(c.Before.PerCall(c.Before.WALRecords), 1)
}

// CouldCause reports whether an index's own counters can account for what happened to a statement.
func (u IndexUse) CouldCause(c Comparison, outcome Outcome) bool {
	// Connections that have kept their plans make no scan of it.
	scanned := func(by stats.Usage) bool { return u.Scans > 0 && u.Scans >= by.PerSecond(by.Calls)/lookUpPages }
	switch added := c.After.PerSecond(c.After.Calls) * (pagesPerCall(c.After) - pagesPerCall(c.Before)); {
	case u.Kind == IndexDropped || u.Kind == IndexInvalid:
		return u.WasValid && scanned(c.Before)
	case outcome == Hurt:
		return c.WritesMore() || Covers(u.Reads, added)
	}
	return scanned(c.After)
}

// OutcomeOf is the worst of the statements' outcomes, or nothing if none has one.
func OutcomeOf(outcomes []Outcome) Outcome {
	for _, outcome := range []Outcome{Hurt, Helped, NoEffect} {
		if slices.Contains(outcomes, outcome) {
			return outcome
		}
	}
	return ""
}
