package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// relationWatch follows the tables and indexes of all of a server's databases.
type relationWatch struct {
	options     Options
	databases   map[stats.OID]*database
	tableRoster roster[table]
	indexRoster roster[index]
}

func newRelationWatch(options Options) *relationWatch {
	return &relationWatch{options: options}
}

// span is how much of a relation's past a statement's window can ask for.
func (w *relationWatch) span() time.Duration { return max(longestWindow, w.options.Window) }

// open returns the databases to read, by name, and forgets those that are gone.
func (w *relationWatch) open(in *stats.Instance, watched scope) []*database {
	current := map[stats.OID]*database{}
	for oid, row := range in.Databases {
		if watched.watches(oid, 0) && (row.Open || oid == in.Database) {
			current[oid] = cmp.Or(w.databases[oid], &database{watch: w, oid: oid})
			current[oid].name = row.Name
		}
	}
	w.databases = current
	return slices.SortedFunc(maps.Values(current), func(a, b *database) int { return cmp.Compare(a.name, b.name) })
}

// export chooses among the databases that were read, and copies the chosen into view.
func (w *relationWatch) export(databases []*database, snapshot *Snapshot) {
	var tableLists []*shortlist[table]
	var indexLists []*shortlist[index]
	for _, db := range databases {
		if db.err == nil {
			tableLists, indexLists = append(tableLists, &db.tableList), append(indexLists, &db.indexList)
		}
	}
	now, window := time.Now(), w.options.Window.Seconds()

	tables := w.tableRoster.choose(tableLists, w.options.Limits.Tables, now, w.span())
	snapshot.Tables, snapshot.OmittedTables = make([]Table, len(tables)), w.tableRoster.omitted
	for n, c := range tables {
		t := &c.Value
		snapshot.Tables[n] = Table{
			OID: t.OID, Database: t.database.oid, DatabaseName: t.database.name, Table: *t.details, Heap: t.Heap, Toast: t.Toast,
			IndexBlocks: stats.Blocks{Hit: t.indexHit.Value(), Read: t.indexRead.Value()}, Window: c.History.Last(window),
		}
	}

	indexes := w.indexRoster.choose(indexLists, w.options.Limits.Indexes, now, w.span())
	snapshot.Indexes, snapshot.OmittedIndexes = make([]Index, len(indexes)), w.indexRoster.omitted
	for n, c := range indexes {
		i, t := &c.Value, &c.Value.table.Value
		snapshot.Indexes[n] = Index{
			OID: i.OID, TableOID: t.OID, Database: t.database.oid, DatabaseName: t.database.name, Index: *i.details,
			Blocks: i.Blocks, Valid: i.Valid, Partitioned: t.Partitioned, Window: c.History.Last(window),
		}
	}
}
