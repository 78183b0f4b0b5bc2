package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// busyShare of the rule's pages per second gets a table tracked.
const busyShare = 0.1

// searchReadings look at every table for a new statement. Its text may name none, and the tables' counters arrive late.
const searchReadings = 3

// trackedTables are the tables that every collection reads. In a large database the others
// are read only when their pages add up, so that the cost follows the work and not the catalogs.
type trackedTables struct {
	tables map[stats.OID]bool
	// allowed has the schemas that the filter lets through.
	allowed map[stats.OID]bool
	// recent has the tables' pages with their indexes', older ones weighing less, as of chosenAt.
	recent   map[stats.OID]float32
	chosenAt time.Time
	// skipped is set if the last reading left tables unread. Their next change then spans several intervals.
	skipped bool
	// otherTables and otherIndexes count the relations that are not tracked, with their work in the last reading.
	otherTables, otherIndexes Omitted
}

// blockRequest asks for every relation if a statement that matters is new, or may read a table that is not tracked.
func (db *database) blockRequest(statements []trackedStatement) postgres.BlockRequest {
	options, tracked := db.tracker.options, db.tracked.tables
	// An empty table is scanned without a page being touched. An index never is.
	request := postgres.BlockRequest{Now: options.Now, Always: db.tableCandidates.oids(true), MaxUnread: options.Thresholds.PagesPerSecond * options.Window.Seconds() / 2}
	unseen := func(r trackedStatement) bool {
		return r.readings < searchReadings || slices.ContainsFunc(r.mayRead(), func(oid stats.OID) bool { return !tracked[oid] && db.counts.Table(oid) != nil })
	}
	if len(tracked) < len(db.counts.Tables) && !slices.ContainsFunc(statements, unseen) && !db.queues.changed {
		request.Tables = tracked
	}
	return request
}

// mayRead lists every table that the names in the text can stand for, and those that it is known to read.
func (r trackedStatement) mayRead() []stats.OID {
	tables := slices.Clone(r.tables)
	for _, l := range r.lookups {
		tables = append(tables, l.Table)
	}
	for _, candidates := range r.names {
		for _, c := range candidates {
			tables = append(append(tables, c.Relation), c.Tables...)
		}
	}
	return tables
}

// chooseTracked chooses the tables anew after a reading of them all.
func (db *database) chooseTracked(statements []trackedStatement, sameServer bool) {
	f, options := &db.tracked, db.tracker.options
	if f.otherTables.Work, f.otherIndexes.Work = (stats.Usage{}), (stats.Usage{}); !db.counts.Complete {
		return
	}
	if !sameServer {
		db.counts.EarlierTables, db.counts.EarlierIndexes = nil, nil
	}
	f.allowed = make(map[stats.OID]bool, len(db.counts.Schemas))
	for oid, name := range db.counts.Schemas {
		f.allowed[oid] = options.Filters.Schemas.Allows(name)
	}
	latest := db.noteRecentPages()
	f.tables = map[stats.OID]bool{}
	// Enough for the exported indexes to be each of another table.
	room := options.Limits.Tables + options.Limits.Indexes
	if options.Limits.Tables == 0 || options.Limits.Indexes == 0 || len(db.counts.Tables) <= 2*room {
		room = len(db.counts.Tables)
	}
	db.trackBusiest(room)
	db.trackBusyPartitions(latest)
	db.trackNeeded(statements)
	for oid := range f.tables {
		for t := db.counts.Table(oid); t != nil; t = db.counts.Table(t.Parent) {
			f.tables[t.OID] = true
		}
	}
	db.countOthers()
}

// noteRecentPages returns the pages of the last reading by table.
func (db *database) noteRecentPages() map[stats.OID]float64 {
	f, latest := &db.tracked, map[stats.OID]float64{}
	db.eachChange(func(t *stats.TableBlocks, _ bool, work stats.Usage) { latest[t.OID] += work.Pages() })
	decay, recent := float32(stats.Decay(db.counts.ReadAt.Sub(f.chosenAt).Seconds())), map[stats.OID]float32{}
	for oid, pages := range f.recent {
		if pages*decay >= 1 {
			recent[oid] = pages * decay
		}
	}
	for oid, pages := range latest {
		recent[oid] += float32(pages)
	}
	// The entries also have the readings since the last choice.
	for t := range db.tables.All() {
		_, work := withIndexes(t)
		recent[t.Value.OID] = max(recent[t.Value.OID], float32(work.Pages()))
	}
	f.recent, f.chosenAt = recent, db.counts.ReadAt
	return latest
}

// eachChange calls do with the work of each table and index that the last reading changed.
func (db *database) eachChange(do func(t *stats.TableBlocks, ofIndex bool, work stats.Usage)) {
	for oid, earlier := range db.counts.EarlierTables {
		if t := db.counts.Table(oid); t != nil {
			do(t, false, tableUsage(*t, t.Toast).Sub(tableUsage(earlier, earlier.Toast)))
		}
	}
	for oid, earlier := range db.counts.EarlierIndexes {
		if i := db.counts.Index(oid); i != nil && db.counts.Table(i.Table) != nil {
			do(db.counts.Table(i.Table), true, indexUsage(*i).Sub(indexUsage(earlier)))
		}
	}
}

func (db *database) trackBusiest(room int) {
	type ranked struct {
		oid   stats.OID
		pages float32
	}
	f, tables := &db.tracked, make([]ranked, 0, len(db.counts.Tables))
	for n := range db.counts.Tables {
		if t := &db.counts.Tables[n]; f.allowed[t.Schema] || room == len(db.counts.Tables) {
			tables = append(tables, ranked{t.OID, f.recent[t.OID]})
		}
	}
	slices.SortFunc(tables, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.pages, a.pages), cmp.Compare(a.oid, b.oid)) })
	for _, t := range tables[:min(room, len(tables))] {
		f.tables[t.oid] = true
	}
}

// trackBusyPartitions judges partitions together: a scan of their parent reads a little of each.
func (db *database) trackBusyPartitions(latest map[stats.OID]float64) {
	f, options := &db.tracked, db.tracker.options
	type work struct{ latest, recent float64 }
	partitionTrees, roots := map[stats.OID]work{}, map[stats.OID]stats.OID{}
	for oid, pages := range f.recent {
		for t := db.counts.Table(oid); t != nil && pages > 0; t = db.counts.Table(t.Parent) {
			roots[oid] = t.OID
		}
		sum := partitionTrees[roots[oid]]
		partitionTrees[roots[oid]] = work{sum.latest + latest[oid], sum.recent + float64(pages)}
	}
	rate, seconds := busyShare*options.Thresholds.PagesPerSecond, db.counts.ReadAt.Sub(db.tables.ReadAt()).Seconds()
	for oid, root := range roots {
		if sum := partitionTrees[root]; sum.latest >= rate*seconds || sum.recent >= rate*options.Window.Seconds() {
			f.tables[oid] = true
		}
	}
}

// trackNeeded adds the tables that a series or a verdict depends on, however little they are read.
func (db *database) trackNeeded(statements []trackedStatement) {
	tracked := db.tracked.tables
	for _, r := range statements {
		for _, oid := range r.mayRead() {
			if db.counts.Table(oid) != nil {
				tracked[oid] = true
			}
		}
	}
	for oid := range db.queueTableRoots() {
		tracked[oid] = true
	}
	for root := range db.logs {
		tracked[root.Value.OID] = true
		for _, oid := range db.logs[root].partitionTree {
			tracked[oid] = true
		}
	}
	for n := range db.counts.Indexes {
		if i := &db.counts.Indexes[n]; !i.Valid && db.counts.Table(i.Table) != nil {
			tracked[i.Table] = true
		}
	}
	for t := range db.tables.All() {
		if t.Exported || slices.ContainsFunc(t.Value.indexes, func(i *indexEntry) bool { return i.Exported }) {
			tracked[t.Value.OID] = true
		}
	}
}

func (db *database) countOthers() {
	f, others := &db.tracked, make(map[stats.OID]bool, len(db.counts.Tables)-min(len(db.tracked.tables), len(db.counts.Tables)))
	for n := range db.counts.Tables {
		if t := &db.counts.Tables[n]; !f.tables[t.OID] && f.allowed[t.Schema] && !t.Partitioned {
			others[t.OID] = true
		}
	}
	f.otherTables.Count, f.otherIndexes.Count = len(others), 0
	for n := 0; len(others) > 0 && n < len(db.counts.Indexes); n++ {
		if others[db.counts.Indexes[n].Table] {
			f.otherIndexes.Count++
		}
	}
	db.eachChange(func(t *stats.TableBlocks, ofIndex bool, work stats.Usage) {
		switch {
		case !others[t.OID]:
		case ofIndex:
			f.otherIndexes.Work = f.otherIndexes.Work.Add(work)
		default:
			f.otherTables.Work = f.otherTables.Work.Add(work)
		}
	})
}
