package monitor

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// databaseTotals are what pg_stat_database shows of a database without a connection to it.
type databaseTotals struct {
	name   string
	blocks int64
	// The log is kept while its tables cannot be read.
	tableLog
}

// noteDatabasePages gives each database's activity the pages of its relations in the same interval.
func (w *relationTracker) noteDatabasePages(in *stats.Instance, activities map[stats.OID]*statementActivity) {
	totals := make(map[stats.OID]*databaseTotals, len(activities))
	for oid, activity := range activities {
		row, t := in.Databases[oid], w.totals[oid]
		if t == nil {
			t = &databaseTotals{blocks: row.Blocks}
		}
		activity.pages = float64(max(row.Blocks-t.blocks, 0))
		t.name, t.blocks, totals[oid] = row.Name, row.Blocks, t
	}
	w.totals = totals
}

// findUnseenReads sets the pages of each database that could not be read against its statements'.
func (w *relationTracker) findUnseenReads(activities map[stats.OID]*statementActivity) {
	thresholds := w.options.Thresholds
	for oid, activity := range activities {
		t := w.totals[oid]
		// Autovacuum visits the built-in templates, and nothing polls them.
		if db := w.databases[oid]; (db != nil && db.err == nil) || (db == nil && (t.name == "template0" || t.name == "template1")) {
			t.log = nil
		} else if activity.seconds > 0 {
			var known float64
			for _, e := range activity.explaining {
				known += e.Latest.Pages()
			}
			t.log = thresholds.Log(t.log, thresholds.UnseenReads(activity.seconds, activity.pages, known))
		}
		if t.log == nil {
			t.tableLog = tableLog{}
		} else {
			t.judge(w.options, t.found)
		}
	}
}

// unseen names the databases that cannot be read, and have pages that no statement explains. pending is as in Verdicts.
func (w *relationTracker) unseen() (names []string, pending bool) {
	for _, t := range w.totals {
		if pending = pending || (t.suspected && !t.found); t.found {
			names = append(names, t.name)
		}
	}
	slices.Sort(names)
	return names, pending
}
