package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
)

// A DepthResult is the outcome of the last attempt to measure a queue.
type DepthResult struct {
	// Depth is nil if the attempt failed. It is stale after FreshUntil.
	Depth       *Depth
	FreshUntil  time.Time
	NotMeasured string
}

// SetDepths replaces all the queues' measurements. The latest snapshot shows them at once.
func (m *Monitor) SetDepths(depths map[QueueKey]DepthResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.depths = maps.Clone(depths); m.latest != nil {
		m.latest = m.annotated(m.latest)
	}
}

// withDepths returns a copy of the queues with their fresh measurements, worst first. It may be given its own result.
func withDepths(queues []Queue, depths map[QueueKey]DepthResult, options Options, now time.Time) []Queue {
	queues = slices.Clone(queues)
	for i := range queues {
		q := &queues[i]
		if q.State == detect.Late {
			q.State = q.stateByRates()
		}
		result, tried := depths[q.Key]
		switch q.Depth = nil; {
		case !options.MeasureQueues:
			q.NotMeasured = "Depth and age are read only with --queues.measure."
		case !tried:
			q.NotMeasured = "The first measurement has yet to be made."
		case result.Depth != nil && now.After(result.FreshUntil):
			q.NotMeasured = "The last measurement is too old to show."
		default:
			q.Depth, q.NotMeasured = result.Depth, result.NotMeasured
		}
		// Rows that are scheduled for later need no worker yet.
		if d := q.Depth; q.Stall != nil && d != nil && d.At.After(q.Stall.Since) && (d.Rows == 0 || (d.HasAge && d.OldestAge+now.Sub(d.At) < options.StallAfter/2)) {
			q.State, q.Stall = q.stateByRates(), nil
		}
		if q.Depth != nil && q.Depth.HasAge && q.MaxAge > 0 && q.Depth.OldestAge > q.MaxAge && q.State != detect.Stalled {
			q.State = detect.Late
		}
	}
	slices.SortStableFunc(queues, func(a, b Queue) int {
		return slices.Index(detect.QueueStates, a.State) - slices.Index(detect.QueueStates, b.State)
	})
	return queues
}
