package monitor

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// keepFindingTables notes the tables whose counters advice needs, exported or not: those that the findings read,
// and where one is spread over schemas, every table of the same names, since some tenants may be idle.
func (db *database) keepFindingTables(statements []trackedStatement) {
	if !db.tracker.options.Advice {
		return
	}
	kept, names := map[*tableEntry]bool{}, map[string]bool{}
	for _, r := range statements {
		for _, oid := range r.tables {
			if t := db.tables.Get(oid); t != nil && r.found {
				kept[t] = true
				if len(r.source.Schemas) > 1 {
					names[t.Value.Name] = true
				}
			}
		}
	}
	if len(kept) == 0 {
		return
	}
	for t := range db.tables.All() {
		if kept[t] || names[t.Value.Name] {
			db.findingTables = append(db.findingTables, t)
		}
	}
	slices.SortFunc(db.findingTables, func(a, b *tableEntry) int { return int(a.Value.OID) - int(b.Value.OID) })
}

// scannedFindingIndexes are those whose count of fetched rows advice needs. Only their details have it.
func (db *database) scannedFindingIndexes() (scanned []*indexEntry) {
	for _, t := range db.findingTables {
		for _, i := range t.Value.indexes {
			if i.Value.Scans > 0 || !i.Value.Valid {
				scanned = append(scanned, i)
			}
		}
	}
	return scanned
}

// copyFindingCounters adds what the limits left out of those tables and their indexes.
func (db *database) copyFindingCounters(snapshot *Snapshot) {
	for _, entry := range db.findingTables {
		t := &entry.Value
		if !entry.Exported || t.Partitioned {
			snapshot.UnexportedTables = append(snapshot.UnexportedTables, Table{
				OID: t.OID, Database: db.oid, DatabaseName: db.name, Heap: t.Heap, Toast: t.Toast, ToastIndexPages: t.toastPages - t.Toast.Pages(), Window: entry.Recent,
				Table: stats.Table{Schema: db.counts.Schemas[t.Schema], Name: t.Name, SeqScans: t.SeqScans, SeqRowsRead: t.SeqRowsRead},
			})
		}
		for _, i := range t.indexes {
			if i.Exported {
				continue
			}
			index := Index{OID: i.Value.OID, TableOID: t.OID, Database: db.oid, DatabaseName: db.name, Blocks: i.Value.Blocks, Valid: i.Value.Valid}
			if i.Value.details != nil {
				index.Index = *i.Value.details
			}
			snapshot.UnexportedIndexes = append(snapshot.UnexportedIndexes, index)
		}
	}
}
