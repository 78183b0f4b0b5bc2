// Package inventory finds the tables of a server that may be queues: the declared ones, the known libraries', and those
// that a statement with the structure of a poll reads. It needs only pg_monitor. The monitor tells which of them behave as queues.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// After a burst of rounds, there is one every roundInterval, since each may fetch the texts. A slow one is followed by pauseFactor times what it took.
	roundBurst, roundInterval = 10, 30 * time.Second
	pauseFactor               = 3
	// roundTime bounds a round. What is left is read in the next.
	roundTime = 5 * time.Second
	// maxTexts are fetched in one round, the most often called first.
	maxTexts = 5000
	// rereadInterval picks up what moves no counter, such as a new column or a replaced function.
	rereadInterval = time.Hour
)

// An Inventory is used by one goroutine.
type Inventory struct {
	monitor   *monitor.Monitor
	shared    *monitor.Inventory
	options   monitor.Options
	databases map[stats.OID]*database
	// unread are the statements whose texts have yet to be read, with their calls.
	unread map[stats.StatementKey]int64
	// rare has the statements that do not repeat yet. One is true once its text is known not to matter, so that it needs no fetch when it does.
	rare            map[stats.StatementKey]bool
	serverStartedAt time.Time
	offeredAt       time.Time
	// changed is set if the monitor's models may be out of date.
	changed bool
}

// New makes a monitor watch queues from its next collection on. Update must then follow each collection.
func New(m *monitor.Monitor) *Inventory {
	return &Inventory{monitor: m, shared: m.Inventory(), options: m.Options(), databases: map[stats.OID]*database{}, unread: map[stats.StatementKey]int64{}}
}

// Start keeps a monitor's inventory up to date in the background, until it is closed.
func Start(m *monitor.Monitor) {
	i := New(m)
	m.Go(func(ctx context.Context) {
		var seen, notBefore time.Time
		rounds := rate.NewLimiter(rate.Every(roundInterval), roundBurst)
		for {
			snapshot := m.SnapshotAfter(ctx, seen)
			if snapshot == nil {
				return
			}
			seen = snapshot.At
			// A queue that has gone quiet may only have a new poll.
			urgent := slices.ContainsFunc(snapshot.Queues, func(q monitor.Queue) bool { return q.MayStall })
			if started := time.Now(); started.After(notBefore) && i.hasNews(snapshot) && (rounds.Allow() || urgent) {
				i.round(ctx, snapshot)
				notBefore = time.Now().Add(min(pauseFactor*time.Since(started), roundInterval))
			}
		}
	})
}

// Update reads what is new, and gives the monitor the result. With nothing new, it asks the server nothing.
func (i *Inventory) Update(ctx context.Context, snapshot *monitor.Snapshot) {
	if i.hasNews(snapshot) {
		i.round(ctx, snapshot)
	}
}

func (i *Inventory) hasNews(snapshot *monitor.Snapshot) bool {
	if snapshot.Statements == nil {
		return false
	}
	i.takeNews(snapshot)
	return i.changed || len(i.unread) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(i.databases)), (*database).hasWork)
}

func (i *Inventory) round(ctx context.Context, snapshot *monitor.Snapshot) {
	texts, err := i.readTexts(ctx, snapshot)
	deadline := time.Now().Add(roundTime)
	// The longest unread come first, so that one which fails or is slow cannot keep the others waiting.
	for _, db := range slices.SortedFunc(maps.Values(i.databases), func(a, b *database) int { return cmp.Or(a.readAt.Compare(b.readAt), cmp.Compare(a.oid, b.oid)) }) {
		if (len(texts[db.oid]) == 0 && !db.hasWork()) || (time.Now().After(deadline) && !i.options.OneOff) {
			continue
		}
		db.readAt = time.Now()
		if failure := i.update(ctx, db, snapshot.Instance, texts[db.oid], deadline); failure != nil && postgres.SQLState(failure) != postgres.NoSuchDatabase {
			err = cmp.Or(err, fmt.Errorf("the queues of database %s could not be looked for: %w", sqltext.QuoteName(db.name), failure))
		}
	}
	if ctx.Err() != nil {
		return
	}
	var models []*monitor.QueueModel
	for _, db := range i.databases {
		models = append(models, db.models()...)
	}
	i.changed = false
	i.shared.Set(models, len(i.unread) > 0, err)
}

func (i *Inventory) takeNews(snapshot *monitor.Snapshot) {
	in, news := snapshot.Instance, i.shared.TakeNews()
	again := !in.StartedAt.Equal(i.serverStartedAt) || snapshot.At.Sub(i.offeredAt) > rereadInterval
	for oid, tables := range news.Tables {
		i.changed = true
		if i.databases[oid] == nil {
			i.databases[oid] = newDatabase(oid, i.options.QueuesIn(in.Databases[oid].Name))
		}
		for _, key := range i.databases[oid].setTables(tables) {
			i.unread[key] = max(i.unread[key], 1)
		}
	}
	for oid, db := range i.databases {
		row, exists := in.Databases[oid]
		if db.name = row.Name; !exists {
			delete(i.databases, oid)
		} else if declarations := i.options.QueuesIn(db.name); !reflect.DeepEqual(declarations, db.declarations) {
			db.declarations, again = declarations, true
		}
	}
	for _, s := range news.Statements {
		if i.changed = true; !i.rare[s.StatementKey] {
			i.unread[s.StatementKey] = s.Calls
		}
	}
	if len(news.Statements) > 0 {
		rare := make(map[stats.StatementKey]bool, len(news.Rare))
		for _, key := range news.Rare {
			rare[key] = i.rare[key]
		}
		i.rare = rare
	}
	maps.DeleteFunc(i.unread, func(key stats.StatementKey, _ int64) bool { return i.databases[key.Database] == nil })
	if again && !i.offeredAt.IsZero() {
		i.shared.OfferAgain()
		for _, db := range i.databases {
			db.forgetDefinitions()
		}
	}
	if again {
		i.serverStartedAt, i.offeredAt = in.StartedAt, snapshot.At
	}
}

// A statement is an entry with its stored text, which is kept for one round only.
type statement struct {
	stats.StatementKey
	text string
}

// readTexts returns the unread statements by database, the most often called first.
func (i *Inventory) readTexts(ctx context.Context, snapshot *monitor.Snapshot) (map[stats.OID][]statement, error) {
	keys := slices.Collect(maps.Keys(i.unread))
	if len(keys) == 0 {
		return nil, nil
	}
	slices.SortFunc(keys, func(a, b stats.StatementKey) int {
		return cmp.Or(cmp.Compare(i.unread[b], i.unread[a]), cmp.Compare(a.QueryID, b.QueryID))
	})
	keys = keys[:min(len(keys), maxTexts)]
	ids := make([]int64, len(keys))
	for n, key := range keys {
		ids[n] = key.QueryID
	}
	// The server loads every text anyway.
	for _, key := range slices.SortedFunc(maps.Keys(i.rare), func(a, b stats.StatementKey) int { return cmp.Compare(a.QueryID, b.QueryID) }) {
		if !i.rare[key] && len(ids) < maxTexts {
			ids = append(ids, key.QueryID)
		}
	}
	texts := map[stats.StatementKey]string{}
	err := i.connect(ctx, snapshot.ExtensionDatabase, func(ctx context.Context, session *postgres.Session) error {
		return session.StatementTexts(ctx, snapshot.Extension, ids, func(key stats.StatementKey, text string) {
			_, isRare := i.rare[key]
			if _, unread := i.unread[key]; isRare && !unread {
				i.rare[key] = !mayMatter(text)
			} else if mayMatter(text) {
				texts[key] = text
			}
		})
	})
	if err != nil {
		return nil, fmt.Errorf("the statements' texts could not be read, so queues are found only by their tables: %w", err)
	}
	statements := map[stats.OID][]statement{}
	for _, key := range keys {
		if texts[key] == "" {
			delete(i.unread, key)
		} else {
			statements[key.Database] = append(statements[key.Database], statement{key, texts[key]})
		}
	}
	return statements, nil
}

// update reads one database. A table that is locked is tried again in a later round, and keeps no other waiting.
func (i *Inventory) update(ctx context.Context, db *database, in *stats.Instance, statements []statement, deadline time.Time) error {
	statements = slices.DeleteFunc(statements, func(s statement) bool {
		if db.noteWrites(s); !mayPoll(s.text) {
			delete(i.unread, s.StatementKey)
			return true
		}
		return false
	})
	if len(statements) == 0 && !db.hasWork() {
		return nil
	}
	return i.connect(ctx, db.name, func(ctx context.Context, session *postgres.Session) error {
		r := newReader(session, db, in)
		err := r.findKnown(ctx)
		for _, s := range statements {
			if _, unread := i.unread[s.StatementKey]; !unread {
				continue // before the connection gave way
			}
			if ctx.Err() != nil || session.Closed() || (time.Now().After(deadline) && r.statements > 0) {
				break
			}
			if failure := r.readSafely(ctx, s); failure == nil {
				delete(i.unread, s.StatementKey)
			} else if postgres.SQLState(failure) != postgres.LockNotAvailable {
				err = cmp.Or(err, failure)
			}
		}
		return cmp.Or(ctx.Err(), err)
	})
}

func (i *Inventory) connect(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, diagnose.CatalogTime)
	defer cancel()
	return i.monitor.WithSpareConn(ctx, database, use)
}
