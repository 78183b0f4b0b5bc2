package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A QueueList is the response of /api/v1/queues, and the output of the queues command.
type QueueList struct {
	// Queues are worst first. Omitted counts those past the limit.
	Queues  []Queue `json:"queues"`
	Omitted int     `json:"omitted_queues,omitempty"`
	// Servers say whether a queue could have been missed.
	Servers []Server `json:"servers"`
	// WindowSeconds is set by the command.
	WindowSeconds float64 `json:"window_seconds,omitempty"`
}

// A Queue is a queue's state and its recent work.
type Queue struct {
	Target   string            `json:"target,omitempty"`
	Database string            `json:"datname"`
	Table    string            `json:"table"`
	Basis    queue.Basis       `json:"basis"`
	Library  string            `json:"library,omitempty"`
	State    detect.QueueState `json:"state"`
	// Name has the parts of Database and Table, as the metrics' labels do.
	Name monitor.TableName `json:"-"`

	PollsPerSecond *float64 `json:"polls_per_second,omitempty"`
	PagesPerSecond *float64 `json:"pages_per_second,omitempty"`
	BusyCores      *float64 `json:"busy_cores,omitempty"`
	// A standby counts no rows.
	InsertsPerSecond *float64 `json:"inserts_per_second,omitempty"`
	TakenPerSecond   *float64 `json:"taken_per_second,omitempty"`
	GrowthPerSecond  *float64 `json:"growth_per_second,omitempty"`
	LiveRows         *int64   `json:"live_rows,omitempty"`
	DeadRows         *int64   `json:"dead_rows,omitempty"`
	SizeBytes        int64    `json:"size_bytes,omitempty"`
	// Clients has the most recently seen last.
	Clients []string `json:"clients,omitempty"`

	// Depth counts the waiting rows that are due. NotMeasured says why it or the age is missing.
	Depth            *int64    `json:"depth,omitempty"`
	DepthCapped      *bool     `json:"depth_capped,omitempty"`
	OldestAgeSeconds *float64  `json:"oldest_age_seconds,omitempty"`
	OldestLane       string    `json:"oldest_lane,omitempty"`
	MeasuredAt       time.Time `json:"measured_at,omitzero"`
	NotMeasured      string    `json:"not_measured,omitempty"`
	MaxAgeSeconds    float64   `json:"max_age_seconds,omitempty"`

	Stall       *Stall       `json:"stall,omitempty"`
	IdlePolling *IdlePolling `json:"idle_polling,omitempty"`
	Acceptance
	// PurgeCommand prints a purge script, on the exporter's machine. CommandNeedsPassword is as for a finding.
	PurgeCommand         string `json:"purge_command,omitempty"`
	CommandNeedsPassword bool   `json:"command_needs_password,omitempty"`

	// History and Depths are for the page's charts, oldest first.
	History []monitor.QueuePoint `json:"-"`
	Depths  []monitor.Depth      `json:"-"`
}

// A Stall says how a queue has stalled, and when that was first seen.
type Stall struct {
	Reason     detect.StallReason `json:"reason"`
	Since      time.Time          `json:"since"`
	Arrived    float64            `json:"rows_arrived"`
	LastClient string             `json:"last_client,omitempty"`
	Holder     *SnapshotHolder    `json:"snapshot_holder,omitempty"`
}

// IdlePolling has the fields of detect.IdlePolling.
type IdlePolling struct {
	CallsPerSecond      float64 `json:"calls_per_second"`
	ShareOfCalls        float64 `json:"share_of_calls"`
	ShareOfTime         float64 `json:"share_of_time"`
	Pollers             int     `json:"pollers"`
	SavedCallsPerSecond float64 `json:"saved_calls_per_second"`
	SavedCores          float64 `json:"saved_cores"`
}

// Add puts a server and its queues on the list. snapshot may be nil.
func (l *QueueList) Add(target string, snapshot *monitor.Snapshot) {
	l.Servers, l.Queues = append(l.Servers, ServerOf(target, snapshot)), append(l.Queues, Queues(target, snapshot)...)
	if l.Queues == nil {
		l.Queues = []Queue{}
	}
	if snapshot != nil {
		l.Omitted += snapshot.OmittedQueues
	}
	rank := func(q Queue) int {
		if q.NeedsAttention() {
			return slices.Index(detect.QueueStates, q.State) - len(detect.QueueStates)
		}
		return slices.Index(detect.QueueStates, q.State)
	}
	slices.SortStableFunc(l.Queues, func(a, b Queue) int { return rank(a) - rank(b) })
}

// NeedsAttention reports whether a queue is stalled or late, and not accepted.
func (l *QueueList) NeedsAttention() bool { return slices.ContainsFunc(l.Queues, Queue.NeedsAttention) }

// MayMiss reports whether a server's statements, its queues or a database's tables could not be read.
func (l *QueueList) MayMiss() bool {
	return slices.ContainsFunc(l.Servers, func(s Server) bool {
		return s.Verdict == detect.CannotSee || len(s.Blind)+len(s.Unread) > 0
	})
}

// Behind reports whether the queue is stalled or late.
func (q Queue) Behind() bool { return q.State == detect.Stalled || q.State == detect.Late }

// NeedsAttention reports whether it is behind, and not accepted.
func (q Queue) NeedsAttention() bool { return q.Behind() && q.Accepted == nil }

// QueuesBehind returns those that are stalled or late, accepted or not.
func QueuesBehind(queues []Queue) []Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return !q.Behind() })
}

// Queues describes a snapshot's queues, worst first. snapshot may be nil.
func Queues(target string, snapshot *monitor.Snapshot) (queues []Queue) {
	if snapshot == nil {
		return nil
	}
	for _, m := range snapshot.Queues {
		// The verdicts outlast the first collection that fails, which has no instance.
		q := queueOf(target, m, cmp.Or(snapshot.Instance, &stats.Instance{}))
		// A standby cannot be purged.
		if m.CountsRows {
			q.PurgeCommand, q.CommandNeedsPassword = snapshot.Commands.PurgeOf(m.TableName), snapshot.Commands.NeedPassword
		}
		queues = append(queues, q)
	}
	return queues
}

func queueOf(target string, m monitor.Queue, in *stats.Instance) Queue {
	w := m.Work
	q := Queue{
		Target: target, Name: m.TableName, Database: sqltext.Printable(m.DatabaseName), Table: sqltext.Printable(sqltext.QuoteName(m.Schema) + "." + sqltext.QuoteName(m.Table)),
		Basis: m.Basis, State: m.State, SizeBytes: m.Bytes, Clients: printable(m.Clients), History: m.History,
		PollsPerSecond: quotient(w.Calls, w.Seconds), PagesPerSecond: quotient(w.Pages(), w.Seconds), BusyCores: quotient(w.ExecSeconds, w.Seconds),
		NotMeasured: sqltext.Printable(m.NotMeasured), MaxAgeSeconds: m.MaxAge.Seconds(), IdlePolling: (*IdlePolling)(m.IdlePolling),
	}
	if m.Library != nil {
		q.Library = m.Library.Name
	}
	if m.CountsRows {
		q.LiveRows, q.DeadRows = &m.LiveRows, &m.DeadRows
	}
	if m.CountsRows && w.Seconds > 0 {
		q.InsertsPerSecond, q.TakenPerSecond, q.GrowthPerSecond = &m.InsertsPerSecond, &m.TakenPerSecond, &m.GrowthPerSecond
	}
	if d := m.Depth; d != nil {
		q.Depth, q.DepthCapped, q.OldestLane, q.MeasuredAt, q.Depths = new(d.Rows), new(d.Capped), sqltext.Printable(d.OldestLane), d.At, d.History
		if d.HasAge {
			q.OldestAgeSeconds = new(d.OldestAge.Seconds())
		}
	}
	if s := m.Stall; s != nil {
		q.Stall = &Stall{Reason: s.Reason, Since: s.Since, Arrived: s.Arrived}
		if len(q.Clients) > 0 {
			q.Stall.LastClient = q.Clients[len(q.Clients)-1]
		}
		if s.Holder != nil {
			q.Stall.Holder = holderOf(*s.Holder, in)
		}
	}
	if q.Behind() {
		q.Acceptance = queueAcceptance(target, m)
	}
	return q
}
