package detect

import (
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ExportPriority ranks a statement for export, before its load is considered.
type ExportPriority int

// The priorities, lowest first.
const (
	PriorityNormal ExportPriority = iota
	// PriorityNear is for a statement within a factor of two of the thresholds.
	PriorityNear
	// PriorityRecent is for a statement that met the rule over the last minutes.
	PriorityRecent
	// PriorityCurrent is for one that met it between the last two readings, so that no history can hide a new offender.
	PriorityCurrent
)

// ExportPriority weighs a statement's latest and recent work. totalCalls, over its
// lifetime, only keeps a one-off report from passing for a poll.
func (t Thresholds) ExportPriority(kind sqltext.Kind, latest, recent stats.Usage, totalCalls float64) ExportPriority {
	if recent.Calls == 0 {
		return PriorityNormal
	}
	anyCalls := t
	anyCalls.MinCalls = 0
	if _, found := anyCalls.Judge(kind, latest); found && totalCalls >= t.MinCalls {
		return PriorityCurrent
	}
	if _, found := t.Judge(kind, recent); found {
		return PriorityRecent
	}
	if _, found := t.halved().Judge(kind, recent); found {
		return PriorityNear
	}
	return PriorityNormal
}

// Window is the interval of a history to judge: the last minSeconds, or as much
// more, up to maxSeconds, as a slow poll needs to show enough calls.
func (t Thresholds) Window(history *stats.History, minSeconds, maxSeconds float64) stats.Usage {
	shortest := history.Last(minSeconds)
	if shortest.Calls >= t.MinCalls {
		return shortest
	}
	// A fast poll that has stopped would linger in the longer window for minutes.
	longer := history.Trailing(func(sum stats.Usage) bool {
		return sum.Seconds >= maxSeconds || sum.Calls >= t.MinCalls
	})
	if longer.Seconds < shortest.Seconds || longer.Calls > 2*t.MinCalls {
		return shortest
	}
	return longer
}
