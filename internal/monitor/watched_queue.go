package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxQueuePoints are kept for the page's charts. Shorter intervals than findingRetention allows for are merged.
	maxQueuePoints = 60
	pageBytes      = 8192
)

// A watchedQueue is a table that is a queue, or may prove to be one.
type watchedQueue struct {
	options Options
	model   *QueueModel
	readAt  time.Time
	reading queueReading
	polls   map[stats.StatementKey]*watchedPoll
	// lifetime is the work of its main polls since their entries began.
	lifetime stats.Usage
	stall    detect.StallTracker
	// window has the last intervals, each with its polls added up.
	window  []detect.QueueInterval
	points  []QueuePoint
	clients queueClients
}

// A watchedPoll is a statement with the structure of a poll. flow is its table's, until it has proved to behave as one.
type watchedPoll struct {
	detect.PollWork
	flow    stats.Flow
	proven  bool
	clients Clients
}

func newWatchedQueue(options Options) *watchedQueue {
	return &watchedQueue{options: options, polls: map[stats.StatementKey]*watchedPoll{}}
}

func (q *watchedQueue) isQueue() bool {
	return len(q.window) > 0 && (q.model.IsKnown() || len(q.provenPolls()) > 0)
}

func (q *watchedQueue) provenPolls() []QueuePoll {
	return slices.DeleteFunc(slices.Clone(q.model.Polls), func(p QueuePoll) bool { return q.polls[p.StatementKey] == nil || !q.polls[p.StatementKey].proven })
}

// observe takes an interval without its polls. One of no seconds only sets a baseline.
func (q *watchedQueue) observe(now time.Time, interval detect.QueueInterval, reading queueReading, counter pollCounter) {
	if q.readAt, q.reading = now, reading; interval.Seconds == 0 {
		if counter.statements.deltas.Seconds() == 0 || len(q.window) == 0 {
			q.stall.Restart(now)
		}
		return
	}
	polls := map[stats.StatementKey]*watchedPoll{}
	var proven []*watchedPoll
	for _, poll := range q.model.Polls {
		p := cmp.Or(q.polls[poll.StatementKey], &watchedPoll{})
		p.Claims, p.FollowsRows = poll.Kind == queue.Claims, poll.Kind == queue.FollowsRows
		p.Doubtful, p.Filtered, p.HasTaker = poll.Doubtful, poll.Filtered, poll.HasTaker
		p.Usage, p.Lifetime = counter.work(poll, q.model.Key.Table)
		if p.Watched = p.Watched.Extend(p.Usage); p.Calls > 0 {
			p.FirstCall, p.LastCall = cmp.Or(p.FirstCall, now), now
		}
		if polls[poll.StatementKey] = p; p.prove(interval, reading.total) {
			interval.Polls, proven = append(interval.Polls, p.PollWork), append(proven, p)
		}
	}
	detect.MarkMinor(interval.Polls, q.options.StallAfter)
	q.polls, q.lifetime = polls, stats.Usage{}
	for n, p := range proven {
		if p.Minor = interval.Polls[n].Minor; !p.Minor {
			q.lifetime = q.lifetime.Add(p.Lifetime)
		}
	}
	q.stall.Observe(now, interval, reading.total.Written() > 0)
	q.window = append(q.window, interval.Summed())
	for len(q.window) > 1 && detect.Joined(q.window[1:]).Seconds >= q.options.Window.Seconds()*0.98 {
		q.window = slices.Delete(q.window, 0, 1)
	}
	q.addPoint(now, interval)
}

// prove judges a statement by what it has done while it was watched, or if it has not run, by its lifetime.
func (p *watchedPoll) prove(interval detect.QueueInterval, totalFlow stats.Flow) bool {
	if p.proven {
		return true
	}
	work := p.PollWork
	p.flow = p.flow.Add(stats.Flow{Inserted: interval.Flow.Inserted, Updated: interval.TakingWrites()})
	if work.Usage = p.Watched; work.Calls > 0 {
		// A rare poll's earlier calls show that it repeats.
		p.proven = p.Lifetime.Calls >= leastOfferedCalls && work.BehavesAsPoll(p.flow)
	} else {
		work.Usage = p.Lifetime
		p.proven = work.Calls >= detect.LeastLifetimeCalls && work.BehavedAsPoll(totalFlow)
	}
	return p.proven
}

func (q *watchedQueue) addPoint(now time.Time, latest detect.QueueInterval) {
	if n := len(q.points); n > 1 && q.points[n-1].End.Sub(q.points[n-2].End) < min(findingRetention/maxQueuePoints, q.options.Window/6) {
		q.points = q.points[:n-1]
	}
	work := latest.Work()
	q.points = append(q.points, QueuePoint{now, work.PerSecond(work.Calls), work.PagesPerSecond(), work.PerSecond(latest.Flow.Inserted), work.PerSecond(latest.Taken())})
	q.points = slices.Delete(q.points, 0, max(len(q.points)-maxQueuePoints, 0))
}

func (q *watchedQueue) describe(snapshot *Snapshot, server stats.Usage, busy bool) Queue {
	model, window, first := *q.model, detect.Joined(q.window), q.model.Interpretations[0]
	model.Polls = q.provenPolls()
	work := window.Work()
	d := Queue{
		QueueModel: &model, Basis: first.Basis, Library: first.Library, MaxAge: first.MaxAge, Work: work,
		InsertsPerSecond: work.PerSecond(window.Flow.Inserted), TakenPerSecond: work.PerSecond(window.Taken()),
		GrowthPerSecond: work.PerSecond(window.Flow.Inserted - window.Flow.Deleted),
		CountsRows:      !snapshot.Instance.Standby, LiveRows: q.reading.live, DeadRows: q.reading.dead, Bytes: q.reading.pages * pageBytes,
		Clients: q.namedClients(), History: q.points, IdlePolling: detect.IdlePollingOf(work, server, q.clients.connections),
		Acceptance: q.options.accept(detect.Subject{
			Database: model.DatabaseName, Table: model.Table, Schemas: []string{model.Schema}, PagesPerSecond: work.PagesPerSecond(),
		}, snapshot.At),
	}
	if first.Declaration.Table.Name != "" && first.Library == nil {
		d.Basis = queue.Declared
	}
	if d.State = d.stateByRates(); d.CountsRows {
		q.judge(&d, snapshot, busy)
	}
	return d
}

func (q *watchedQueue) judge(d *Queue, snapshot *Snapshot, busy bool) {
	// Rows that may wait for a day show no stall in less, unless a worker was seen to take them as they came.
	after := q.options.StallAfter
	if !q.stall.SawWorker() {
		after = max(after, d.MaxAge)
	}
	holder := stats.OldestHolder(slices.DeleteFunc(slices.Clone(snapshot.XminHolders), func(h stats.XminHolder) bool { return h.Seconds < after.Seconds()/2 }))
	// After a failover, no counter shows how a declared queue was drained.
	neverTaken := q.model.IsKnown() && q.lifetime.Calls == 0 && q.reading.total.Written() == 0
	reason, soon := q.stall.Judge(detect.StallEvidence{
		Now: q.readAt, After: after, Lifetime: q.lifetime, HasWorker: d.Library != nil || d.MaxAge > 0 || neverTaken, Held: holder != nil,
		Unread: busy && !q.options.OneOff,
	})
	if reason == detect.PollsStopped && q.clients.stillSending {
		reason = detect.PollsFail
	}
	if d.MayStall = soon; reason != "" {
		d.State, d.Stall = detect.Stalled, &Stall{Reason: reason, Since: q.stall.Since, Arrived: q.stall.Arrived}
		if reason == detect.ReaderGetsNothing {
			d.Stall.Holder = holder
		}
	}
}
