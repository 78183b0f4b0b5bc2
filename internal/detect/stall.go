package detect

import (
	"math"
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
	// run is the polls' work since the queue was last left alone.
	run stats.Usage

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
		paced, run := t.paced+1, t.run.Add(i.Work())
		if i.Taken() > 2*i.Flow.Inserted+1 {
			paced, t.batch = 0, true
		}
		t.Restart(now)
		t.paced, t.run, t.worker = paced, run, t.worker || paced >= pacedReadings
		return
	}
	// A batch ends with a short call. If every call was full, a worker died while it was catching up.
	if run := t.run; run.Calls >= LeastLifetimeCalls && run.Rows > run.Calls && math.Mod(run.Rows, run.Calls) == 0 {
		t.worker = true
	}
	t.paced, t.run, t.reason = 0, stats.Usage{}, i.stallReason()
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
	if taken := i.TakingWrites(); taken > 0 && (taken >= i.Flow.Inserted/2 || i.Work().Calls > 0) {
		return true
	}
	// A poll that gets rows, and leaves them as they are, takes none. One that has a row for every call is a function or a count, whose rows say nothing.
	return slices.ContainsFunc(i.Polls, func(p PollWork) bool {
		return p.Calls > 0 && !p.Minor && (p.Rows < p.Calls || !everWritten || (p.Claims && p.Lifetime.Rows == p.Lifetime.Calls))
	})
}

func (i QueueInterval) stallReason() StallReason {
	switch called := func(p PollWork) bool { return p.Calls > 0 && !p.Minor }; {
	case !slices.ContainsFunc(i.Polls, called):
		return PollsStopped
	case i.followed():
		return ReaderGetsNothing
	case slices.ContainsFunc(i.Polls, func(p PollWork) bool { return p.Calls == 0 && !p.Minor }):
		return PollsStopped
	}
	return PollsFail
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
	if rowsPerCall < 0.99 {
		return t.Arrived >= missedPolls*rowsPerCall
	}
	period := time.Duration(rowsPerCall / t.Arrived * float64(e.Now.Sub(t.Since)))
	return missedPolls*period <= min(e.After, missedWithin) && (e.HasWorker || !areFull(rowsPerCall) || (rowsPerCall > 1 && period <= time.Second))
}

// areFull reports whether calls return just under a round number of rows. The stored text has lost its LIMIT.
func areFull(rowsPerCall float64) bool {
	unit := math.Pow(10, math.Floor(math.Log10(rowsPerCall)))
	return slices.ContainsFunc([]float64{2, 2.5, 5, 10}, func(n float64) bool { return rowsPerCall < n*unit && rowsPerCall >= 0.95*n*unit })
}
