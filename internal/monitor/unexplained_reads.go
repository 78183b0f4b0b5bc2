package monitor

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A tableLog has the last intervals of a table whose reads the statements may not explain.
type tableLog struct {
	log           detect.ReadLog
	partitionTree []stats.OID
	// suspected is set while the reads would be found if they were sustained.
	found, suspected bool
	// subscribed is nil until it is known whether logical replication writes to the table.
	subscribed *bool
	detect.Unexplained
}

// findUnexplainedReads sets the last interval's reads of each table against the statements' pages. activity is nil without pg_stat_statements.
func (db *database) findUnexplainedReads(activity *statementActivity) {
	options, seconds := db.tracker.options, db.tables.Seconds()
	if activity == nil && options.OneOff {
		activity = &statementActivity{seconds: seconds, pages: math.Inf(1), events: detect.DatabaseEvents{Untracked: true}}
	}
	// After a failed reading of either, the two intervals differ.
	if activity == nil || activity.seconds == 0 || seconds == 0 || math.Abs(activity.seconds-seconds) > max(seconds/4, 1) {
		return
	}
	partitionTrees, events, t := db.activePartitionTrees(), activity.events, options.Thresholds
	events.Rollbacks = db.rollbacks
	reads, beyond, least := map[*tableEntry]detect.TableReads{}, detect.Counts{Pages: activity.pages}, t.PagesPerSecond*seconds/2
	// One poll can be spread over tenants' tables, each with too few pages.
	var small []stats.OID
	var smallReads detect.TableReads
	for root, partitionTree := range partitionTrees {
		// Several intervals' reads cannot be set against one interval's statements.
		if db.logs[root] == nil && slices.ContainsFunc(partitionTree, func(oid stats.OID) bool { return db.tables.Get(oid).Value.latest.overdue }) {
			continue
		}
		r := db.tableReads(partitionTree)
		if beyond.Written += r.Written; db.logs[root] != nil || r.Pages >= least {
			reads[root] = r
		} else if r.LongScans > 0 {
			small, smallReads.Counts, smallReads.Maintained = append(small, partitionTree...), smallReads.Add(r.Counts), smallReads.Maintained+r.Maintained
		}
	}
	for _, e := range activity.explaining {
		known := db.countsOf(e)
		beyond.Pages, beyond.Written = beyond.Pages-known.Pages, beyond.Written-known.Written
	}

	// observe returns nil if there is nothing to remember.
	observe := func(l *tableLog, r detect.TableReads, tables []stats.OID) *tableLog {
		if l == nil && min(beyond.Pages, r.Pages) < least {
			return nil
		}
		r.Seconds, r.Database, r.DatabaseEvents, r.Known = seconds, beyond, events, db.knownWork(tables, activity.explaining)
		if l = cmp.Or(l, &tableLog{}); len(tables) > 0 {
			l.partitionTree = tables
		}
		if l.log = t.Log(l.log, r); l.log == nil {
			return nil
		}
		l.judge(options, l.found)
		return l
	}
	logs := map[*tableEntry]*tableLog{}
	for root, r := range reads {
		if l := observe(db.logs[root], r, partitionTrees[root]); l != nil {
			logs[root] = l
		}
	}
	db.logs, db.smallTables = logs, observe(db.smallTables, smallReads, small)
}

// namedLogs are the tables' logs, and that of the small tables under the first of them. Its name must not change with their load.
func (db *database) namedLogs() map[*tableEntry]*tableLog {
	if db.smallTables == nil {
		return db.logs
	}
	logs := maps.Clone(db.logs)
	if first := db.tables.Get(slices.Min(db.smallTables.partitionTree)); first != nil && logs[db.rootOf(first)] == nil {
		logs[db.rootOf(first)] = db.smallTables
	}
	return logs
}

func (l *tableLog) judge(options Options, foundBefore bool) {
	o := detect.RemainderOptions{MinSeconds: options.Window.Seconds(), Subscribed: l.subscribed != nil && *l.subscribed}
	_, l.suspected = options.Thresholds.Unexplained(l.log, o)
	o.Repeated, o.FoundBefore = !options.OneOff, foundBefore
	l.Unexplained, l.found = options.Thresholds.Unexplained(l.log, o)
}

// readSubscriptions asks, once for each table that has unexplained reads and is written to, whether it is a subscriber's.
func (db *database) readSubscriptions(ctx context.Context, session *postgres.Session) error {
	for root, l := range db.logs {
		if l.found && l.subscribed == nil && l.log[len(l.log)-1].Written > 0 {
			subscribed, err := session.Subscribed(ctx, append([]stats.OID{root.Value.OID}, l.partitionTree...))
			if err != nil {
				return err
			}
			l.subscribed = &subscribed
			l.judge(db.tracker.options, true)
		}
	}
	return nil
}

func (db *database) tableReads(partitionTree []stats.OID) (r detect.TableReads) {
	// A scan of a partitioned table is a short one of each partition.
	var heaps, indexes stats.Usage
	across := func(sum, part stats.Usage) stats.Usage {
		calls := max(sum.Calls, part.Calls)
		sum = sum.Add(part)
		sum.Calls = calls
		return sum
	}
	for _, oid := range partitionTree {
		t := db.tables.Get(oid)
		all, _ := withIndexes(t)
		r.Scans += all.Calls
		var own stats.Usage
		for _, i := range t.Value.indexes {
			own = own.Add(i.Latest)
		}
		heaps, indexes = across(heaps, t.Latest), across(indexes, own)
		// TOAST has a vacuum of its own, and is never scanned by a poll.
		r.Pages += max(all.Pages()-t.Value.latest.toastPages, 0)
		r.Written, r.Maintained = r.Written+t.Value.latest.written, r.Maintained+t.Value.latest.maintained
		// The most, not the sum: a backup scans every partition once.
		r.LongScans = max(r.LongScans, db.longScans(t, func(latest, _ stats.Usage) stats.Usage { return latest }))
	}
	if len(partitionTree) > 1 && r.LongScans == 0 {
		r.LongScans = db.tracker.options.Thresholds.LongScans(heaps, []stats.Usage{indexes})
	}
	return r
}

// longScans counts a table's long scans in the work that pick chooses.
func (db *database) longScans(t *tableEntry, pick func(latest, recent stats.Usage) stats.Usage) float64 {
	indexes := make([]stats.Usage, 0, 8)
	for _, i := range t.Value.indexes {
		indexes = append(indexes, pick(i.Latest, i.Recent))
	}
	return db.tracker.options.Thresholds.LongScans(pick(t.Latest, t.Recent), indexes)
}

func (db *database) countsOf(e *statementEntry) detect.Counts {
	kind := e.Value.kind()
	return db.tracker.options.Thresholds.CountsOf(e.Latest, kind != sqltext.Insert, kind != sqltext.Select && kind != sqltext.Unknown)
}

// knownWork adds up the statements that name a table, and the costly ones whose tables are not known.
func (db *database) knownWork(tables []stats.OID, statements []*statementEntry) (known detect.Counts) {
	reads := db.readerOf(tables)
	for _, e := range statements {
		if counts := db.countsOf(e); reads(e) {
			known = known.Add(counts)
		} else if len(e.Value.text.names())+len(tablesOf(e)) == 0 && counts.LongScans > 0 {
			known.Pages += counts.Pages
		}
	}
	return known
}

// readerOf returns a test of whether an entry names one of some tables or their parents, or is known to read one.
func (db *database) readerOf(tables []stats.OID) func(*statementEntry) bool {
	names, oids := map[sqltext.Name]bool{}, map[stats.OID]bool{}
	for _, oid := range tables {
		for t := db.counts.Table(oid); t != nil; t = db.counts.Table(t.Parent) {
			oids[t.OID] = true
			names[sqltext.Name{Name: t.Name}], names[sqltext.Name{Schema: db.counts.Schemas[t.Schema], Name: t.Name}] = true, true
		}
	}
	return func(e *statementEntry) bool {
		return slices.ContainsFunc(e.Value.text.names(), func(name sqltext.Name) bool { return names[name] }) ||
			slices.ContainsFunc(tablesOf(e), func(oid stats.OID) bool { return oids[oid] })
	}
}

// unexplained copies the tables' verdicts out for a Snapshot, busiest first. The results are as in Verdicts.
func (w *relationTracker) unexplained(now time.Time) (found []UnexplainedReads, scanned []TableName, pending bool) {
	for _, db := range w.databases {
		for root, l := range db.namedLogs() {
			if last := l.log[len(l.log)-1]; last.LongScans > 0 || w.options.Thresholds.Suspicious(last) {
				scanned = append(scanned, db.tableName(root))
			}
			if db.failures > 1 || !l.found {
				pending = pending || (l.suspected && db.failures <= 1)
				continue
			}
			u := UnexplainedReads{
				TableName: db.tableName(root), Unexplained: l.Unexplained,
				Relations: w.loads(db.oid, l.partitionTree, w.options.Window.Seconds()),
			}
			u.Acceptance = w.options.accept(detect.Subject{
				Database: db.name, Table: u.Table, Schemas: []string{u.Schema}, PagesPerSecond: u.PagesPerSecond,
			}, now)
			found = append(found, u)
		}
	}
	slices.SortFunc(found, func(a, b UnexplainedReads) int { return cmp.Compare(b.PagesPerSecond, a.PagesPerSecond) })
	return found, scanned, pending
}

func (db *database) tableName(t *tableEntry) TableName {
	return TableName{db.name, db.counts.Schemas[t.Value.Schema], t.Value.Name}
}
