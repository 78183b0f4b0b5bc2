package inventory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxOfOneName bounds the tenants' tables that are watched in a database, and maxTables all of them.
	maxOfOneName, maxTables = 500, 2000
	// maxEntries bounds the entries that are kept for one poll, and for one table's writes. The oldest go.
	maxEntries = 1000
	// maxPolls bounds one table's polls, of which each deploy may leave one behind.
	maxPolls = 100
)

// A database is what is known of one database's queues.
type database struct {
	oid          stats.OID
	name         string
	declarations []queue.Declaration
	readAt       time.Time
	// tables are in the order of their OIDs. unchecked may be declared or a library's.
	tables    []monitor.TableRef
	unchecked map[stats.OID]bool
	queues    map[stats.OID]*table
	// writes are by the table's name, since their statements are not resolved.
	writes map[string][]write
}

// A table is one that may be a queue.
type table struct {
	catalog *stats.Catalog
	// known is nil unless a declaration or a library has the table.
	known *queue.Queue
	polls []*poll
}

// A poll is one text, with the interpretations of one of its tables. Tenants' tables share its entries.
type poll struct {
	queue.Poll
	*pollEntries
	catalog *stats.Catalog
}

type pollEntries struct {
	fingerprint sqltext.Fingerprint
	entries     []stats.StatementKey
	// first stays when the oldest entries go, so that the monitor knows the poll again.
	first  stats.StatementKey
	tables []stats.OID
}

type write struct {
	query.Write
	entry stats.StatementKey
}

func newDatabase(oid stats.OID, declarations []queue.Declaration) *database {
	return &database{oid: oid, declarations: declarations, unchecked: map[stats.OID]bool{}, queues: map[stats.OID]*table{}, writes: map[string][]write{}}
}

func (db *database) hasWork() bool { return len(db.unchecked) > 0 }

func (db *database) table(oid stats.OID) *monitor.TableRef {
	if at, found := slices.BinarySearchFunc(db.tables, oid, func(t monitor.TableRef, oid stats.OID) int { return cmp.Compare(t.OID, oid) }); found {
		return &db.tables[at]
	}
	return nil
}

// rootOf returns a table's topmost parent, or nil if it is not watched.
func (db *database) rootOf(oid stats.OID) *monitor.TableRef {
	t := db.table(oid)
	for t != nil && db.table(t.Parent) != nil {
		t = db.table(t.Parent)
	}
	return t
}

// setTables returns the entries that must be read again, because a table of their tables' names has changed.
func (db *database) setTables(tables []monitor.TableRef) (again []stats.StatementKey) {
	before, changed := &database{tables: db.tables}, map[string]bool{}
	db.tables = tables
	for _, t := range tables {
		if old := before.table(t.OID); old == nil || *old != t {
			root := db.rootOf(t.OID)
			db.unchecked[root.OID], changed[root.Name.Name] = true, true
		}
	}
	maps.DeleteFunc(db.unchecked, func(oid stats.OID, _ bool) bool { return db.table(oid) == nil })
	for oid, q := range db.queues {
		if root := db.rootOf(oid); root == nil || root.OID != oid || changed[root.Name.Name] {
			for _, p := range q.polls {
				again = append(again, p.entries...)
			}
			if root == nil || root.OID != oid {
				delete(db.queues, oid)
			}
		}
	}
	return again
}

// forgetDefinitions has every table checked again. The queues stay meanwhile, so that no stall is forgotten.
func (db *database) forgetDefinitions() {
	for _, t := range db.tables {
		db.unchecked[db.rootOf(t.OID).OID] = true
	}
}

// hasRoomFor reports whether a table is watched already, or may be.
func (db *database) hasRoomFor(t *monitor.TableRef) bool {
	if db.queues[t.OID] != nil {
		return true
	}
	namesakes := 0
	for oid := range db.queues {
		if len(db.queues) >= maxOfOneName && db.table(oid).Name.Name == t.Name.Name {
			namesakes++
		}
	}
	return namesakes < maxOfOneName && len(db.queues) < maxTables
}

// addPoll gives the tables of one name a poll, in place of any that has the same text.
func (db *database) addPoll(s statement, polls map[stats.OID]*poll) *pollEntries {
	shared := &pollEntries{fingerprint: sqltext.FingerprintOf(s.text), first: s.StatementKey, tables: slices.Sorted(maps.Keys(polls))}
	for oid, p := range polls {
		q := cmp.Or(db.queues[oid], &table{})
		p.pollEntries, db.queues[oid] = shared, q
		at := slices.IndexFunc(q.polls, func(old *poll) bool { return old.fingerprint == shared.fingerprint && old.first.Role == s.Role })
		if at < 0 {
			q.polls = newest(append(q.polls, p), maxPolls)
			continue
		}
		shared.first, shared.entries, q.polls[at] = q.polls[at].first, slices.Clone(q.polls[at].entries), p
	}
	return shared
}

func (db *database) noteWrites(s statement) {
	if !mayWrite(s.text) {
		return
	}
	writes, _ := query.WritesOf(s.text) // one that cannot be parsed is not known to take rows
	for _, w := range writes {
		db.writes[w.Table] = slices.DeleteFunc(db.writes[w.Table], func(known write) bool { return known.entry == s.StatementKey })
	}
	for _, w := range writes {
		db.writes[w.Table] = newest(append(db.writes[w.Table], write{w, s.StatementKey}), maxEntries)
	}
}

func newest[T any](items []T, limit int) []T {
	return slices.Delete(items, 0, max(len(items)-limit, 0))
}

// models returns new values, which share nothing that changes.
func (db *database) models() (models []*monitor.QueueModel) {
	entries, housekeeping := map[*pollEntries][]stats.StatementKey{}, map[sqltext.Name]bool{}
	for oid, q := range db.queues {
		if q.known != nil && q.known.Library != nil {
			for _, name := range q.known.Library.Housekeeping {
				housekeeping[sqltext.Name{Schema: db.table(oid).Name.Schema, Name: name}] = true
			}
		}
	}
	for oid, q := range db.queues {
		name := db.table(oid).Name
		if q.known == nil && housekeeping[name] {
			continue
		}
		model := &monitor.QueueModel{
			Key:       monitor.QueueKey{Database: db.oid, Table: oid},
			TableName: monitor.TableName{DatabaseName: db.name, Schema: name.Schema, Table: name.Name},
		}
		var states []string
		if q.known != nil {
			states = q.known.StateColumns()
		}
		for _, p := range q.polls {
			if entries[p.pollEntries] == nil {
				entries[p.pollEntries] = slices.Clone(p.entries)
			}
			states = append(states, p.StateColumns...)
			model.Polls = append(model.Polls, monitor.QueuePoll{
				StatementKey: p.first, Entries: entries[p.pollEntries], Fingerprint: p.fingerprint, Kind: p.Kind, Tables: p.tables,
				Doubtful: p.Doubtful, Filtered: p.Filtered,
				HasTaker: slices.ContainsFunc(db.writes[name.Name], func(w write) bool { return w.takes(p.StateColumns) }),
			})
		}
		for _, w := range db.writes[name.Name] {
			if !slices.ContainsFunc(db.writes[name.Name], func(other write) bool { return other.entry == w.entry && other.takes(states) }) {
				model.Others = append(model.Others, w.entry)
			}
		}
		if model.Interpretations, model.Catalog = q.interpretations(); len(model.Interpretations) > 0 {
			models = append(models, model)
		}
	}
	return models
}

// takes reports whether a write could take a waiting row.
func (w write) takes(states []string) bool {
	return (w.Deletes && !w.Purges) || slices.ContainsFunc(w.Columns, func(column string) bool { return slices.Contains(states, column) })
}

// interpretations are the known one if that says which rows wait, and otherwise those of the newest poll with the most evidence.
func (q *table) interpretations() ([]queue.Queue, *stats.Catalog) {
	if q.known != nil && (len(q.polls) == 0 || q.known.SaysWhichWait()) {
		return []queue.Queue{*q.known}, q.catalog
	}
	var best *poll
	for _, p := range q.polls {
		if best == nil || p.Kind > best.Kind || (p.Kind == best.Kind && (best.Doubtful || !p.Doubtful)) {
			best = p
		}
	}
	if best == nil {
		return nil, nil
	}
	return best.Interpretations, best.catalog
}
