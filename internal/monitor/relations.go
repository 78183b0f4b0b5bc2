package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// relationTracker keeps the tables and indexes of all of a server's databases.
type relationTracker struct {
	options   Options
	databases map[stats.OID]*database
	// totals has every watched database, even one that takes no connections.
	totals         map[stats.OID]*databaseTotals
	tableSelection exportSelection[table]
	indexSelection exportSelection[index]
	// partialIndexes has the exported ones' details from the last collection.
	partialIndexes map[*indexEntry]*stats.Index
}

// historySpan is how much of a relation's past a statement's window can ask for.
func (w *relationTracker) historySpan() time.Duration {
	return max(detect.LongestWindow, w.options.Window)
}

// syncDatabases returns the databases to read, by name, and forgets those that are gone.
func (w *relationTracker) syncDatabases(in *stats.Instance, watched scope) []*database {
	current := map[stats.OID]*database{}
	for oid, row := range in.Databases {
		if watched.watches(oid, 0) && (row.Open || oid == in.Database) {
			current[oid] = cmp.Or(w.databases[oid], &database{tracker: w, oid: oid})
			current[oid].name = row.Name
		}
	}
	w.databases = current
	return slices.SortedFunc(maps.Values(current), func(a, b *database) int { return cmp.Compare(a.name, b.name) })
}

// export chooses among the databases that were read, and copies the chosen into snapshot.
func (w *relationTracker) export(databases []*database, snapshot *Snapshot) {
	var tableLists []*candidateList[table]
	var indexLists []*candidateList[index]
	for _, db := range databases {
		if db.err == nil {
			tableLists, indexLists = append(tableLists, &db.tableCandidates), append(indexLists, &db.indexCandidates)
		}
	}
	now, window := w.options.Now(), w.options.Window.Seconds()

	tables := w.tableSelection.choose(tableLists, w.options.Limits.Tables, now, w.historySpan())
	snapshot.Tables, snapshot.OmittedTables = make([]Table, len(tables)), w.tableSelection.omitted
	for n, c := range tables {
		t := &c.Value
		snapshot.Tables[n] = Table{
			OID: t.OID, Database: t.database.oid, DatabaseName: t.database.name, Table: *t.details, Heap: t.Heap, Toast: t.Toast, ToastIndexPages: t.toastPages - t.Toast.Pages(),
			IndexBlocks: stats.Blocks{Hit: t.indexHit.Value(), Read: t.indexRead.Value()}, Window: c.History.Last(window),
		}
	}

	indexes := w.indexSelection.choose(indexLists, w.options.Limits.Indexes, now, w.historySpan())
	snapshot.Indexes, snapshot.OmittedIndexes = make([]Index, len(indexes)), w.indexSelection.omitted
	for n, c := range indexes {
		i, t := &c.Value, &c.Value.table.Value
		snapshot.Indexes[n] = Index{
			OID: i.OID, TableOID: t.OID, Database: t.database.oid, DatabaseName: t.database.name, Index: *i.details,
			Blocks: i.Blocks, Valid: i.Valid, Partitioned: t.Partitioned, Window: c.History.Last(window),
		}
	}
	w.judgeIndexes(indexes, snapshot.Indexes)
	for _, db := range databases {
		if db.err == nil {
			db.copyFindingCounters(snapshot)
		}
	}
}
