package monitor

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// queueTables are the tables of one database that may be queues.
type queueTables struct {
	models map[stats.OID]*QueueModel
	// changed is set from when a table is added until the database has been read.
	changed bool
	// members has the row counters of those tables and their partitions.
	members map[stats.OID]*queueMember
	// These are as they were when the inventory was last told of the tables.
	offeredSum   uint64
	offeredRound uint32
}

type queueMember struct {
	root stats.OID
	rows stats.RowCounts
	// pages is the heap's counter when rows was read. No row is written without it moving.
	pages int64
	// total is as last read, and counted as it was when the queue last took it.
	total, counted stats.Flow
}

// queueTableRoots returns the queues' tables and their partitions, each with its topmost parent.
func (db *database) queueTableRoots() map[stats.OID]stats.OID {
	if len(db.queues.models) == 0 {
		return nil
	}
	roots := map[stats.OID]stats.OID{}
	for root, model := range db.queues.models {
		if db.counts.Table(root) != nil {
			roots[root] = root
		}
		for _, table := range model.Catalog.Family(model.Interpretations[0].Table) {
			if db.counts.Table(table.OID) != nil {
				roots[table.OID] = root
			}
		}
	}
	// The model's catalog lacks the partitions made since.
	for n := range db.counts.Tables {
		for t := &db.counts.Tables[n]; t != nil && t.Parent != 0; t = db.counts.Table(t.Parent) {
			if db.queues.models[t.Parent] != nil {
				roots[db.counts.Tables[n].OID] = t.Parent
			}
		}
	}
	return roots
}

// readQueueRows reads the row counters of the queues' tables that have been touched.
func (db *database) readQueueRows(ctx context.Context, session *postgres.Session) (err error) {
	members := map[stats.OID]*queueMember{}
	var touched []stats.OID
	for oid, root := range db.queueTableRoots() {
		if t := db.tables.Get(oid); t != nil {
			if members[oid] = db.queues.members[oid]; members[oid] == nil {
				members[oid] = &queueMember{pages: -1}
			}
			if members[oid].root = root; members[oid].pages != t.Value.Heap.Pages() {
				touched = append(touched, oid)
			}
		}
	}
	var counts map[stats.OID]stats.RowCounts
	if len(touched) > 0 {
		if counts, err = session.RowCounts(ctx, touched); err != nil {
			return err
		}
	}
	for oid, m := range members {
		t := &db.tables.Get(oid).Value
		if rows, read := counts[oid]; read {
			m.rows, m.pages = rows, t.Heap.Pages()
		}
		m.total = stats.Flow{Inserted: float64(m.rows.Inserted), Updated: float64(m.rows.Updated), Deleted: float64(m.rows.Deleted), Scans: float64(t.SeqScans)}
		for _, i := range t.indexes {
			m.total.Scans += float64(i.Value.Scans)
		}
		// A partition that was there before, or is attached with its rows, brings no new ones.
		if db.queues.members[oid] == nil {
			m.counted = m.total
		}
	}
	db.queues.members, db.queues.changed = members, false
	return nil
}

// A queueReading is the sum of a queue's table and its partitions.
type queueReading struct {
	latest, total     stats.Flow
	live, dead, pages int64
}

// takeQueueReadings returns, for each queue, what has happened since the last call.
func (db *database) takeQueueReadings() map[stats.OID]queueReading {
	readings := map[stats.OID]queueReading{}
	for oid, m := range db.queues.members {
		r := readings[m.root]
		r.latest, r.total = r.latest.Add(m.total.Sub(m.counted)), r.total.Add(m.total)
		r.live, r.dead = r.live+m.rows.Live, r.dead+m.rows.Dead
		if t := db.counts.Table(oid); t != nil {
			r.pages += t.Pages
		}
		readings[m.root], m.counted = r, m.total
	}
	return readings
}
