package detect

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// CounterDelay is how late an idle session's table counters can arrive.
	CounterDelay = 11 * time.Second
	// unreadGrace bounds the wait for new statements to be read, on a server that always has some.
	unreadGrace = time.Minute
	// pacedReadings in a row show a worker that stays. A batch can look like one in its last interval.
	pacedReadings = 2
	// LeastLifetimeCalls are needed to say anything of a poll that was never seen to run.
	LeastLifetimeCalls = 10
	// A poll that was never seen to run is a worker's if missedPolls of its usual calls' rows arrive within missedWithin.
	missedPolls, missedWithin = 4, 20 * time.Second
)

// A StallTracker follows one queue from reading to reading.
type StallTracker struct {
	// paced counts the readings in a row in which rows were taken no faster than they came.
	paced int
	// worker is set once it has kept pace, and batch if it has only been seen to drain a backlog.
	worker, batch bool

	attendedAt time.Time
	// Arrived counts the rows inserted since then. The first of them came after Since.
	Arrived            float64
	Since, lastArrival time.Time
	// arriving is set unless all of them could be late counts of rows that were taken.
	arriving, filtered bool
	reason             StallReason
	// stalled stays set when the producers pause, since the rows are still there.
	stalled bool
}

// Restart forgets the time that has passed, as after a restart or a failover, when workers need time to connect.
func (t *StallTracker) Restart(now time.Time) {
	*t = StallTracker{worker: t.worker, batch: t.batch, attendedAt: now}
}

// Observe takes the interval that has ended now. everWritten says that rows of the table have been updated or deleted.
func (t *StallTracker) Observe(now time.Time, i QueueInterval, everWritten bool) {
	start := now.Add(-time.Duration(i.Seconds * float64(time.Second)))
	if i.attended(everWritten) {
		paced := t.paced + 1
		if i.Taken() > 2*i.Flow.Inserted+1 {
			paced, t.batch = 0, true
		}
		t.Restart(now)
		t.paced, t.worker = paced, t.worker || paced >= pacedReadings
		return
	}
	t.paced, t.reason = 0, i.stallReason()
	t.filtered = slices.ContainsFunc(i.Polls, func(p PollWork) bool { return p.Filtered && p.Calls > 0 })
	if i.Flow.Inserted == 0 {
		t.arriving = t.arriving && t.lastArrival.Sub(t.attendedAt) > CounterDelay
		return
	}
	// Rows from before the last poll can be counted after it. No statement then shows their WAL.
	if i.WALRecords > 0 || start.Sub(t.attendedAt) > CounterDelay {
		if t.Arrived == 0 {
			t.Since = start
		}
		t.Arrived, t.arriving, t.lastArrival = t.Arrived+i.Flow.Inserted, true, start
	}
}

// attended reports whether something took rows, or looked and found none that was due.
func (i QueueInterval) attended(everWritten bool) bool {
	if i.followed() {
		return i.Work().Rows > 0
	}
	// Whatever its text, a statement that takes rows as they come is the poll.
	if taken := i.takingWrites(); taken > 0 && (taken >= i.Flow.Inserted/2 || i.Work().Calls > 0) {
		return true
	}
	// A plain read that gets rows, and leaves them as they are, is watching the queue and not working on it.
	claimed := slices.ContainsFunc(i.Polls, func(p PollWork) bool { return p.Claims })
	return slices.ContainsFunc(i.Polls, func(p PollWork) bool {
		return p.Calls > 0 && (p.Claims || (!claimed && (p.Rows < p.Calls || !everWritten)))
	})
}

func (i QueueInterval) stallReason() StallReason {
	silent := len(i.Polls) == 0 || slices.ContainsFunc(i.Polls, func(p PollWork) bool { return p.Calls == 0 })
	switch calls := i.Work().Calls; {
	case i.followed() && calls > 0:
		return ReaderGetsNothing
	case !silent || (calls == 0 && i.Rollbacks > 0 && i.Flow.Scans >= i.Rollbacks/2):
		return PollsFail
	}
	return PollsStopped
}

// StallEvidence is what else a stall depends on.
type StallEvidence struct {
	Now   time.Time
	After time.Duration
	// Lifetime is the polls' work since their entries began.
	Lifetime stats.Usage
	// HasWorker is set if a library or a declared max_age says that rows are taken as they come.
	HasWorker bool
	// Held is set if a transaction has been open for most of that time.
	Held bool
	// Unread is set while there are new statements, of which one may be the poll.
	Unread bool
}

// Judge returns why the queue is stalled, or "". soon is set if it will be, should nothing change.
func (t *StallTracker) Judge(e StallEvidence) (reason StallReason, soon bool) {
	if t.stalled {
		return t.reason, false
	}
	if !t.arriving || !t.hasWorker(e) || (t.reason == ReaderGetsNothing && t.filtered && !e.Held) {
		return "", false
	}
	waited := e.Now.Sub(t.Since)
	if t.stalled = waited >= e.After*98/100 && (!e.Unread || waited >= e.After+unreadGrace); t.stalled {
		return t.reason, false
	}
	return "", true
}

// SawWorker reports whether rows were seen to be taken as they came.
func (t *StallTracker) SawWorker() bool { return t.worker }

// hasWorker tells a worker that has gone from a batch that has yet to come.
func (t *StallTracker) hasWorker(e StallEvidence) bool {
	if t.worker || t.reason == ReaderGetsNothing {
		return true
	}
	if t.batch || e.Lifetime.Calls < LeastLifetimeCalls {
		return e.HasWorker && !t.batch
	}
	// A worker's call takes what came since its last one, often nothing. A batch's calls are full, but for the last.
	rowsPerCall := e.Lifetime.PerCall(e.Lifetime.Rows)
	arriving := t.Arrived / e.Now.Sub(t.Since).Seconds() * min(e.After, missedWithin).Seconds()
	if rowsPerCall < 1 {
		arriving = t.Arrived
	}
	return (e.HasWorker || rowsPerCall < 0.99 || rowsPerCall >= 1) && arriving >= missedPolls*rowsPerCall
}
