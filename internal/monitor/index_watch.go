package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxWatchedTables bounds the tables and partitions of a database whose indexes are kept.
const maxWatchedTables = 1000

// An indexWatch keeps the indexes of one database's busy tables, so that one which is dropped can still be named and made again.
type indexWatch struct {
	on bool
	// tables has each table's settled indexes.
	tables map[stats.OID][]stats.IndexState
	// catalogsReadAt is the counters' when the indexes were last read. unsettled is set if one was being built.
	catalogsReadAt time.Time
	unsettled      bool
	// definitionsAt is when definitions were last asked for, and some were not got.
	definitionsAt time.Time
	// scans has each index's recent scans per second, as of the reading before the last.
	scans map[stats.OID]float64
	// diffs have yet to be taken.
	diffs []seenDiff
}

type seenDiff struct {
	detect.IndexDiff
	root        stats.OID
	scansBefore float64
}

// watchedTables are the queues' and the findings' tables, and those that could become a finding's by losing an index.
func (db *database) watchedTables() []stats.OID {
	wanted := map[stats.OID]bool{}
	add := func(oid stats.OID) {
		for t := db.counts.Table(oid); t != nil && (len(wanted) < maxWatchedTables || wanted[t.OID]); t = db.counts.Table(t.Parent) {
			wanted[t.OID] = true
		}
	}
	for t := range db.tables.All() {
		if t.Value.tier > tierNormal {
			add(t.Value.OID)
		}
	}
	for _, oid := range slices.Concat(slices.Sorted(maps.Keys(db.queues.members)), slices.Sorted(maps.Keys(db.indexWatch.tables))) {
		add(oid)
	}
	for _, c := range db.indexCandidates.candidates {
		if c.Exported && c.Recent.Calls > 0 {
			add(c.Value.Table)
		}
	}
	return slices.Sorted(maps.Keys(wanted))
}

// readIndexChanges reads the indexes again only if the catalogs have changed.
func (db *database) readIndexChanges(ctx context.Context, session *postgres.Session, sameServer bool) error {
	w := &db.indexWatch
	if !w.on {
		return nil
	}
	if !sameServer {
		w.tables, w.diffs = nil, nil
	}
	defer db.noteIndexScans()
	tables, now := db.watchedTables(), db.tracker.options.Now()
	lacking := !w.definitionsAt.IsZero() && now.Sub(w.definitionsAt) > time.Minute
	known := !slices.ContainsFunc(tables, func(oid stats.OID) bool { _, known := w.tables[oid]; return !known })
	if len(tables) == 0 || (known && !w.unsettled && !lacking && w.catalogsReadAt.Equal(db.counts.CatalogsReadAt())) {
		return nil
	}
	states, err := session.IndexStates(ctx, tables)
	if err != nil {
		return err
	}
	db.addDefinitions(ctx, session, states)
	byTable := map[stats.OID][]stats.IndexState{}
	w.unsettled = false
	for _, i := range states {
		byTable[i.Table], w.unsettled = append(byTable[i.Table], i), w.unsettled || i.Building
	}
	settled := make(map[stats.OID][]stats.IndexState, len(tables))
	for _, oid := range tables {
		before, known := w.tables[oid]
		diffs, now := detect.DiffIndexes(before, byTable[oid])
		if settled[oid] = now; !known {
			continue
		}
		for _, d := range diffs {
			w.diffs = append(w.diffs, seenDiff{d, db.rootOID(oid), w.scans[d.Index.OID]})
		}
	}
	w.tables, w.catalogsReadAt = settled, db.counts.CatalogsReadAt()
	return nil
}

// addDefinitions asks only for those that are not known. A failure costs nothing but the undo.
func (db *database) addDefinitions(ctx context.Context, session *postgres.Session, states []stats.IndexState) {
	w := &db.indexWatch
	var wanted []stats.OID
	for n, i := range states {
		if at := slices.IndexFunc(w.tables[i.Table], func(old stats.IndexState) bool { return old.OID == i.OID && old.Name == i.Name }); at >= 0 {
			states[n].Definition = w.tables[i.Table][at].Definition
		}
		if states[n].Definition == "" && !i.Building {
			wanted = append(wanted, i.OID)
		}
	}
	if w.definitionsAt = (time.Time{}); len(wanted) == 0 {
		return
	}
	definitions, _ := session.IndexSQL(ctx, wanted)
	for n, i := range states {
		if sql := definitions[i.OID]; sql != "" {
			states[n].Definition = sql
		}
	}
	if len(definitions) < len(wanted) {
		w.definitionsAt = db.tracker.options.Now()
	}
}

func (db *database) noteIndexScans() {
	w := &db.indexWatch
	w.scans = map[stats.OID]float64{}
	for _, indexes := range w.tables {
		for _, i := range indexes {
			if e := db.indexes.Get(i.OID); e != nil {
				w.scans[i.OID] = e.Recent.PerSecond(e.Recent.Calls)
			}
		}
	}
}

func (db *database) rootOID(oid stats.OID) stats.OID {
	for t := db.counts.Table(oid); t != nil && db.counts.Table(t.Parent) != nil; t = db.counts.Table(t.Parent) {
		oid = t.Parent
	}
	return oid
}
