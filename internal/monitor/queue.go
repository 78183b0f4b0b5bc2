package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A QueueKey identifies a queue on a server. Table is the topmost parent.
type QueueKey struct{ Database, Table stats.OID }

// A QueueModel is what the catalogs and the statements' texts say of a queue. It is shared and must not be changed.
type QueueModel struct {
	Key QueueKey
	TableName
	// Interpretations has at least one, the likeliest first. Unless a declaration or a library has the
	// condition, they were read from a stored text, in which each constant is a parameter.
	Interpretations []queue.Queue
	// Catalog has the table with its partitions.
	Catalog *stats.Catalog
	// Polls have the structure of one. Others are the entries that update or delete its rows without taking any.
	Polls  []QueuePoll
	Others []stats.StatementKey
}

// IsKnown reports whether a declaration or a library says that the table is a queue.
func (m *QueueModel) IsKnown() bool {
	q := m.Interpretations[0]
	return q.Library != nil || q.Declaration.Table.Name != ""
}

// A QueuePoll is a statement that polls a queue. Its key is that of the first of its entries.
type QueuePoll struct {
	stats.StatementKey
	Entries     []stats.StatementKey
	Fingerprint sqltext.Fingerprint
	Kind        queue.PollKind
	// Tables are those among which its calls are divided. There are several if its text does not say which schema's it reads.
	Tables []stats.OID
	// These are as in detect.PollWork.
	Doubtful, Filtered, HasTaker bool
}

// A Queue is a queue's recent work and its state.
type Queue struct {
	*QueueModel
	Basis queue.Basis
	// Library is nil unless the table is a known library's.
	Library *queue.Library
	State   detect.QueueState
	// Work is that of its polls, over the last Options.Window. The rates cover the same time.
	Work                             stats.Usage
	InsertsPerSecond, TakenPerSecond float64
	// GrowthPerSecond is the rows inserted less those deleted.
	GrowthPerSecond float64
	// CountsRows is false on a standby, where the rates of rows, LiveRows and DeadRows are unknown.
	CountsRows                bool
	LiveRows, DeadRows, Bytes int64
	// Clients have polled it, the most recently seen last. They are kept after they have gone.
	Clients Clients
	// Stall is set while the state is detect.Stalled.
	Stall *Stall
	// MayStall is set while rows arrive and nothing takes them, but not yet for Options.StallAfter.
	MayStall    bool
	IdlePolling *detect.IdlePolling
	Acceptance
	// MaxAge is 0 unless it was declared.
	MaxAge time.Duration
	// Depth is nil unless a fresh measurement exists. NotMeasured then says why, in a sentence.
	Depth       *Depth
	NotMeasured string
	// History has the last minutes, oldest first.
	History []QueuePoint
}

// NeedsAttention reports whether the queue is stalled or late, and not accepted.
func (q Queue) NeedsAttention() bool {
	return (q.State == detect.Stalled || q.State == detect.Late) && q.Accepted == nil
}

// stateByRates is the state of a queue that is neither stalled nor late.
func (q Queue) stateByRates() detect.QueueState {
	if q.TakenPerSecond > 0 || (q.InsertsPerSecond > 0 && q.Work.Calls > 0) {
		return detect.Draining
	}
	return detect.Idle
}

// A Stall says how a queue has stalled.
type Stall struct {
	Reason detect.StallReason
	// Since is when the first row that was not taken arrived. It may have begun before pgflatline started.
	Since time.Time
	// Arrived counts the rows inserted since then.
	Arrived float64
	// Holder is set if the reader waits for a transaction that has been open all that time.
	Holder *stats.XminHolder
}

// A QueuePoint is one interval of a queue's past.
type QueuePoint struct {
	End                                                              time.Time
	PollsPerSecond, PagesPerSecond, InsertsPerSecond, TakenPerSecond float64
}

// A Depth is one measurement of a queue's rows.
type Depth struct {
	At time.Time
	// Rows counts the waiting rows that are due. If Capped, there are at least so many.
	Rows   int64
	Capped bool
	// HasAge is false if the age could not be measured, and Queue.NotMeasured then says why. OldestAge is 0 if no row is due.
	HasAge    bool
	OldestAge time.Duration
	// OldestLane is the oldest due row's declared or library lane, or empty.
	OldestLane string
	// History has the last minutes' measurements, oldest first and this one last. Their own History is nil.
	History []Depth
}
