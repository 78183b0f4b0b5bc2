package monitor

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// queueTracker follows the tables that the inventory has found, and lists those that prove to be queues.
type queueTracker struct {
	options   Options
	inventory Inventory
	watched   map[QueueKey]*watchedQueue
	// server is the work of all top-level statements.
	server        *stats.History
	clientsReadAt time.Time

	listed  []Queue
	omitted int
	// err is why the inventory is incomplete.
	err error
}

// assign tells each database which of its tables may be queues.
func (w *queueTracker) assign(databases []*database) {
	w.inventory.mu.Lock()
	all := w.inventory.models
	w.inventory.mu.Unlock()
	byDatabase := map[stats.OID]map[stats.OID]*QueueModel{}
	for _, model := range all {
		if byDatabase[model.Key.Database] == nil {
			byDatabase[model.Key.Database] = map[stats.OID]*QueueModel{}
		}
		byDatabase[model.Key.Database][model.Key.Table] = model
	}
	for _, db := range databases {
		for oid := range byDatabase[db.oid] {
			db.queues.changed = db.queues.changed || db.queues.models[oid] == nil
		}
		db.queues.models = byDatabase[db.oid]
	}
}

// readQueues judges the queues by what the other sources have read. It asks the server only for their clients.
func (c *collection) readQueues(ctx context.Context) error {
	w, now := c.queues, c.statements.table.ReadAt
	busy, err := c.offerNews()
	walRecords := w.noteServerWork(c.statements)
	watched := map[QueueKey]*watchedQueue{}
	for _, db := range c.relations.databases {
		// An interval in which the table was not read cannot be compared with the polls.
		readings := db.takeQueueReadings()
		polls := pollCounter{c.statements, readings, map[stats.StatementKey]pollTotals{}}
		for oid, model := range db.queues.models {
			q, reading := w.watched[model.Key], readings[oid]
			if _, exists := readings[oid]; !exists {
				continue
			}
			if q == nil {
				q = newWatchedQueue(w.options)
			}
			continues := q.readAt.Equal(c.statements.previousReadAt) && c.statements.deltas.Seconds() > 0
			if q.model, watched[model.Key] = model, q; db.err != nil {
				continue
			}
			interval := detect.QueueInterval{Flow: reading.latest, WALRecords: walRecords[db.oid], OtherWrites: polls.rowsOf(model.Others)}
			if continues {
				interval.Seconds = c.statements.deltas.Seconds()
			}
			q.observe(now, interval, reading, polls)
		}
	}
	w.watched, w.err = watched, err
	c.statements.queuePolls = w.pollEntries()
	clientsErr := c.readQueueClients(ctx)
	w.list(c.snapshot, busy)
	c.trackChanges()
	return cmp.Or(err, clientsErr)
}

// pollEntries returns the entries of every queue's polls.
func (w *queueTracker) pollEntries() map[stats.StatementKey]bool {
	entries := map[stats.StatementKey]bool{}
	for _, q := range w.watched {
		if !q.isQueue() {
			continue
		}
		for _, poll := range q.model.Polls {
			for _, key := range poll.Entries {
				entries[key] = true
			}
		}
	}
	return entries
}

// noteServerWork returns the WAL records of the last interval by database.
func (w *queueTracker) noteServerWork(statements *statementTracker) map[stats.OID]float64 {
	if w.server == nil {
		w.server = stats.NewHistory(w.options.Window)
	}
	sum, walRecords := stats.Usage{Seconds: statements.deltas.Seconds()}, map[stats.OID]float64{}
	for e := range statements.deltas.All() {
		if e.Value.TopLevel && e.Latest.Calls > 0 {
			// An unlogged table has no WAL.
			if sum = sum.Add(e.Latest); e.Latest.WALRecords > 0 || e.Value.kind() == sqltext.Insert {
				walRecords[e.Value.Database] += max(e.Latest.WALRecords, 1)
			}
		}
	}
	w.server.Add(statements.table.ReadAt, sum)
	return walRecords
}

// list keeps the worst queues. While busy, none becomes stalled, since its poll may only have a new text.
func (w *queueTracker) list(snapshot *Snapshot, busy bool) {
	var queues []Queue
	for _, q := range w.watched {
		if q.isQueue() {
			queues = append(queues, q.describe(snapshot, w.server.Last(w.options.Window.Seconds()), busy))
		}
	}
	rank := func(q Queue) int {
		if q.Accepted != nil {
			return slices.Index(detect.QueueStates, detect.Draining)
		}
		return slices.Index(detect.QueueStates, q.State)
	}
	// Pages alone would change the order, and so the series, at every collection.
	load := func(q Queue) int { return bits.Len(uint(q.Work.PagesPerSecond())) }
	slices.SortFunc(queues, func(a, b Queue) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(min(b.MaxAge, 1), min(a.MaxAge, 1)), load(b)-load(a),
			cmp.Compare(a.DatabaseName, b.DatabaseName), cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
	})
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Table
	}
	w.listed = nil
	for _, at := range detect.KeepWorst(names, w.options.Limits.Queues) {
		queues[at].History = slices.Clone(queues[at].History)
		w.listed = append(w.listed, queues[at])
	}
	w.omitted = len(queues) - len(w.listed)
}

// A pollCounter divides the polls' work among one database's tables.
type pollCounter struct {
	statements *statementTracker
	readings   map[stats.OID]queueReading
	// totals has each poll once, however many tables share it.
	totals map[stats.StatementKey]pollTotals
}

type pollTotals struct {
	latest, total stats.Usage
	// tables is the sum of those that the poll may read.
	tables queueReading
}

// work returns a table's part of a poll's work, in the last interval and in all.
func (p pollCounter) work(poll QueuePoll, table stats.OID) (latest, total stats.Usage) {
	t, summed := p.totals[poll.StatementKey]
	if !summed || len(poll.Tables) == 1 {
		t = pollTotals{}
		for _, key := range poll.Entries {
			if e := p.statements.deltas.Get(key); e != nil {
				t.latest, t.total = t.latest.Add(e.Latest), t.total.Add(e.Total())
			}
		}
		for _, oid := range poll.Tables {
			t.tables.latest, t.tables.total = t.tables.latest.Add(p.readings[oid].latest), t.tables.total.Add(p.readings[oid].total)
		}
		p.totals[poll.StatementKey] = t
	}
	if len(poll.Tables) == 1 {
		return t.latest, t.total
	}
	own := p.readings[table]
	return detect.ShareOfPolls(t.latest, own.latest, t.tables.latest), detect.ShareOfPolls(t.total, own.total, t.tables.total)
}

func (p pollCounter) rowsOf(entries []stats.StatementKey) (rows float64) {
	for _, key := range entries {
		if e := p.statements.deltas.Get(key); e != nil {
			rows += e.Latest.Rows
		}
	}
	return rows
}
