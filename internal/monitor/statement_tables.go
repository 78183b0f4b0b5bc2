package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// resolveInterval picks up new partitions and changed views and functions.
	resolveInterval = 2 * time.Minute
	// maxResolvesPerDatabase bounds the catalog look-ups in one database in one collection.
	maxResolvesPerDatabase = 25
)

// A trackedStatement is a group, or a lone entry, whose tables are tracked.
type trackedStatement struct {
	text *cachedText
	// role is 0 for a pool, whose entries may each name another schema.
	role            stats.OID
	recent          stats.Usage
	entries         int
	topLevel, found bool
	*statementTables
	// group is nil for a lone entry.
	group *group
}

// statementTables are the tables that a statement's text names. Its slices are replaced, never changed, so snapshots can share them.
type statementTables struct {
	resolvedAt time.Time
	names      [][]stats.RelationCandidate
	preferred  []string
	// behind are the relations that its functions and triggers name.
	behind []sqltext.Name

	// readings counts those of the database since the statement appeared.
	readings int

	tables []stats.OID
	source TableSource
	// history is the work on tables and their indexes.
	history *stats.History
	statementLookups
	exemption detect.Exemption
}

func resolveNames(ctx context.Context, session *postgres.Session, in *stats.Instance, statements []trackedStatement, now time.Time) error {
	budget := maxResolvesPerDatabase
	for _, r := range statements {
		if r.text == nil || len(r.text.relations)+len(r.text.functions) == 0 || now.Sub(r.resolvedAt) < resolveInterval {
			continue
		}
		if budget--; budget < 0 {
			break
		}
		if err := r.resolve(ctx, session, in); err != nil {
			return err
		}
		r.resolvedAt = now
	}
	return nil
}

func (r trackedStatement) resolve(ctx context.Context, session *postgres.Session, in *stats.Instance) error {
	behind, err := session.RelationsBehind(ctx, r.text.functions, r.text.targets...)
	if err != nil {
		return err
	}
	var preferred []string
	wanted := slices.Clone(r.text.relations)
	for i, name := range wanted {
		if name.Schema != "" && (r.role == 0 || in.Major() >= detect.SharedEntryVersion) {
			wanted[i].Schema, preferred = "", append(preferred, name.Schema)
		}
	}
	names, err := session.Resolve(ctx, slices.Concat(wanted, behind))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(candidates []stats.RelationCandidate) bool { return len(candidates) > 1 }) {
		if err := session.DescribeCandidates(ctx, names, r.role, r.text.traits.Names); err != nil {
			return err
		}
		settings, err := session.RoleSettings(ctx, r.role)
		if err != nil {
			return err
		}
		// Every role has public by default, so it says nothing of a client that sets a search_path of its own.
		path := stats.SearchPath(settings["search_path"], in.Roles[r.role])
		preferred = append(preferred, slices.DeleteFunc(path, func(schema string) bool { return schema == "public" })...)
	}
	r.names, r.preferred, r.behind = names, preferred, behind
	return nil
}

// attributeTables chooses which tables each statement reads, raises their tier and records the work on them.
func (db *database) attributeTables(statements []trackedStatement, major int) {
	for _, r := range statements {
		a := detect.Attribute(detect.TableEvidence{
			Names: r.names, Preferred: r.preferred, Entries: r.entries, Pages: r.recent.Pages(), PagesIn: db.recentPages,
		})
		r.tables, r.source = a.Tables, db.busiestTable(a.Tables)
		r.source.Rivals = slices.DeleteFunc(a.Rivals, func(schema string) bool { return slices.Contains(r.source.Schemas, schema) })
	}
	for _, r := range statements {
		if major >= detect.SharedEntryVersion && r.found && len(r.tables) > 0 {
			db.correctSharedEntryTable(r, statements)
		}
		db.recordWork(r)
	}
}

// correctSharedEntryTable finds the table that a finding reads when its entry was first used for another.
func (db *database) correctSharedEntryTable(r trackedStatement, statements []trackedStatement) {
	r.source.OtherText = r.role != 0 && slices.ContainsFunc(r.text.relations, func(name sqltext.Name) bool {
		return name.Name == r.source.Table && name.Schema != "" && name.Schema != r.source.Schemas[0]
	}) && !slices.Contains(r.text.relations, sqltext.Name{Schema: r.source.Schemas[0], Name: r.source.Table})
	named := db.recentPages(r.tables)
	if named >= r.recent.Pages()/2 {
		return
	}
	var partitionTrees [][]stats.OID
	var work []stats.Usage
	for _, partitionTree := range db.activePartitionTrees() {
		if !slices.ContainsFunc(statements, func(other trackedStatement) bool {
			return other.topLevel && slices.Contains(other.tables, partitionTree[0])
		}) {
			_, recent := db.workOn(partitionTree)
			partitionTrees, work = append(partitionTrees, partitionTree), append(work, recent)
		}
	}
	if at := db.tracker.options.Thresholds.Substitute(r.recent.Pages(), named, work); at >= 0 {
		r.tables = slices.Concat(partitionTrees[at], r.tables)
		r.source = db.busiestTable(partitionTrees[at])
		r.source.OtherText = true
	}
}

func (db *database) recordWork(r trackedStatement) {
	if r.readings++; r.history == nil {
		r.history = stats.NewHistory(db.tracker.historySpan())
	}
	latest, _ := db.workOn(r.tables)
	for _, oid := range r.tables {
		t := db.tables.Get(oid)
		if t == nil {
			continue
		}
		// Hundreds of tenants' tables must not crowd out the other findings'.
		if r.found && (len(r.source.Schemas) < 2 || db.counts.Schemas[t.Value.Schema] == r.source.Schemas[0]) {
			t.Value.tier = tierOfFinding
		}
		t.Value.tier = max(t.Value.tier, tierOfSuspect)
	}
	r.history.Add(db.counts.ReadAt, latest)
}

// busiestTable names the busiest of some tables, among those with long scans if any has them, and the others of the same name.
func (db *database) busiestTable(tables []stats.OID) (source TableSource) {
	var roots []*tableEntry
	pages, scanned := map[*tableEntry]float64{}, map[*tableEntry]float64{}
	for _, oid := range tables {
		if t := db.tables.Get(oid); t != nil {
			root := db.rootOf(t)
			if _, seen := pages[root]; !seen {
				roots = append(roots, root)
			}
			_, recent := withIndexes(t)
			pages[root] += recent.Pages()
			if db.longScans(t, func(_, recent stats.Usage) stats.Usage { return recent }) >= 1 {
				scanned[root] += recent.Pages()
			}
		}
	}
	slices.SortStableFunc(roots, func(a, b *tableEntry) int {
		return cmp.Or(cmp.Compare(scanned[b], scanned[a]), cmp.Compare(pages[b], pages[a]))
	})
	for _, root := range roots {
		if source.Table = roots[0].Value.Name; root.Value.Name == source.Table {
			source.Schemas, source.OIDs = append(source.Schemas, db.counts.Schemas[root.Value.Schema]), append(source.OIDs, root.Value.OID)
		}
	}
	return source
}

// rootOf returns a partition's topmost parent, and any other table itself.
func (db *database) rootOf(t *tableEntry) *tableEntry {
	for parent := db.tables.Get(t.Value.Parent); parent != nil; parent = db.tables.Get(t.Value.Parent) {
		t = parent
	}
	return t
}

// activePartitionTrees returns the tables that have been read in the last minutes, by their topmost parent.
func (db *database) activePartitionTrees() map[*tableEntry][]stats.OID {
	partitionTrees := map[*tableEntry][]stats.OID{}
	for t := range db.tables.All() {
		if t.Recent.Pages() > 0 || slices.ContainsFunc(t.Value.indexes, func(i *indexEntry) bool { return i.Recent.Pages() > 0 }) {
			root := db.rootOf(t)
			partitionTrees[root] = append(partitionTrees[root], t.Value.OID)
		}
	}
	return partitionTrees
}

func (db *database) workOn(tables []stats.OID) (latest, recent stats.Usage) {
	for _, oid := range tables {
		if t := db.tables.Get(oid); t != nil {
			tableLatest, tableRecent := withIndexes(t)
			latest, recent = latest.Add(tableLatest), recent.Add(tableRecent)
		}
	}
	return latest, recent
}

func (db *database) recentPages(tables []stats.OID) float64 {
	_, recent := db.workOn(tables)
	return recent.Pages()
}

// work returns the last seconds' work on all the tables, or none if their database could not be read.
func (reads *statementTables) work(w *relationTracker, databaseOID stats.OID, seconds float64) stats.Usage {
	if db := w.databases[databaseOID]; db == nil || db.err != nil {
		return stats.Usage{}
	}
	return reads.history.Last(seconds)
}

// loads returns the last seconds' work on each exported relation of some tables, busiest first.
func (w *relationTracker) loads(databaseOID stats.OID, tables []stats.OID, seconds float64) []RelationLoad {
	db := w.databases[databaseOID]
	if db == nil || db.err != nil {
		return nil
	}
	var loads []RelationLoad
	for _, oid := range tables {
		t := db.tables.Get(oid)
		if t == nil {
			continue
		}
		if work, d := t.History.Last(seconds), t.Value.details; work.Pages() > 0 && d != nil {
			loads = append(loads, RelationLoad{TableOID: oid, Schema: d.Schema, Table: d.Name, Work: work})
		}
		for _, i := range t.Value.indexes {
			if work, d := i.History.Last(seconds), i.Value.details; work.Pages() > 0 && d != nil {
				loads = append(loads, RelationLoad{TableOID: oid, Schema: d.Schema, Table: d.Table, Index: d.Name, Work: work})
			}
		}
	}
	slices.SortStableFunc(loads, func(a, b RelationLoad) int { return cmp.Compare(b.Work.PagesPerSecond(), a.Work.PagesPerSecond()) })
	return loads
}
