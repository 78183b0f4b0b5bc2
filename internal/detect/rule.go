package detect

import (
	"fmt"
	"math"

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

// Judged reports whether the rule applies. It does not to maintenance and DDL, nor to FETCH, whose query is not known.
func Judged(kind sqltext.Kind) bool { return kind != sqltext.Utility }

// PollCores is the execution time per second that is load enough at any page rate.
func (t Thresholds) PollCores() float64 { return t.BusyCores / 5 }

// heavy reports whether work is load enough. A server that is short of CPU touches few pages a second, and takes long over them.
func (t Thresholds) heavy(u stats.Usage) bool {
	return u.PagesPerSecond() >= t.PagesPerSecond || (t.BusyCores > 0 && u.PerSecond(u.ExecSeconds) >= t.PollCores())
}

// halved returns the thresholds from which work is near the rule.
func (t Thresholds) halved() Thresholds {
	return Thresholds{t.PagesPerWork / 2, t.PagesPerSecond / 2, t.CallsPerMinute / 2, t.MinCalls / 2, t.BusyCores / 2}
}

// repetition tells a poll from a scheduled job. A materialized view exists so that a long read is made on a schedule, so its calls are counted by the second.
func (t Thresholds) repetition(kind sqltext.Kind, u stats.Usage) condition {
	if kind == sqltext.Refresh {
		return condition{"calls-per-minute", "refreshes per second", u.PerSecond(u.Calls), t.CallsPerMinute}
	}
	return condition{"calls-per-minute", "calls per minute", u.PerSecond(60 * u.Calls), t.CallsPerMinute}
}

// A condition is one part of the rule: got must be least or more.
type condition struct {
	flag, unit string
	got, least float64
}

// conditions are the parts of the rule besides heavy.
func (t Thresholds) conditions(kind sqltext.Kind, u stats.Usage) [3]condition {
	return [...]condition{
		{"pages-per-work", "pages per unit of work", PagesPerWork(kind, u), t.PagesPerWork},
		t.repetition(kind, u),
		{"min-calls", "calls in the window", u.Calls, t.MinCalls},
	}
}

// Judge applies the rule to a statement's work over a window.
func (t Thresholds) Judge(kind sqltext.Kind, u stats.Usage) (class Class, found bool) {
	// Most of a server's entries fail the first test, which is the cheapest.
	if u.Calls <= 0 || !t.heavy(u) || !Judged(kind) {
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
// A statement that only stores rows has that, its rows or the temporary pages that it fills: those have no WAL, and PostgreSQL 13 counts no rows for them.
func PagesPerWork(kind sqltext.Kind, u stats.Usage) float64 {
	if u.Calls <= 0 {
		return 0
	}
	written := u.Calls + u.WALRecords/WALRecordsPerWork
	switch {
	case stores(kind):
		return u.Pages() / max(written, u.Rows, u.LocalBlocks)
	case !Writes(kind, u):
		return u.Pages() / max(u.Calls, u.Rows)
	}
	perWork := u.Pages() / written
	if u.TempBlocks > u.WALRecords {
		// The statement sorts far more than it writes.
		return max(perWork, u.PerCall(u.TempBlocks))
	}
	return perWork
}

func stores(kind sqltext.Kind) bool {
	return kind == sqltext.Insert || kind == sqltext.Transfer || kind == sqltext.Refresh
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
	case !Judged(kind):
		return []string{"it is maintenance, or another utility statement that runs no query of its own"}
	case u.Calls == 0:
		return []string{"it completed no call in the window"}
	}
	for _, c := range t.conditions(kind, u) {
		if c.got < c.least {
			misses = append(misses, fmt.Sprintf("%s %s is under --%s=%v", human.Number(c.got), c.unit, c.flag, c.least))
		}
	}
	if !t.heavy(u) {
		misses = append(misses, fmt.Sprintf("%s pages per second is under --pages-per-second=%v, and %s of a core is under %s",
			human.Number(u.PagesPerSecond()), t.PagesPerSecond, human.Percent(u.PerSecond(u.ExecSeconds)), human.Percent(t.PollCores())))
	}
	return misses
}
