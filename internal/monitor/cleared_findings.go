package monitor

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// rememberIndexes remembers the indexes with which the calls last cost as much as ever.
func (g *group) rememberIndexes(sets IndexSets) {
	if before := g.verdict.Before; g.verdict.Class != "" && (g.costlyIndexes == nil || g.latest.PerCall(g.latest.Pages()) >= 0.9*before.PerCall(before.Pages())) {
		g.costlyIndexes = IndexSets{}
		for _, table := range g.reads.tables {
			g.costlyIndexes[table] = sets[table]
		}
	}
}

// ending says why a finding has cleared. The mean also falls when only the costly calls stop or fail,
// so a poll that has lost calls is fixed only if its table's indexes have changed.
func (g *group) ending(relations *relationTracker) detect.Ending {
	v := g.verdict
	lostCalls := v.Ending == detect.Fixed && v.Window.Calls+1 < 0.97*v.Before.PerSecond(v.Before.Calls)*v.Window.Seconds
	switch {
	case v.Class == "" && (g.entryLost || len(g.members) == 0 || (lostCalls && relations.readUnexplained(g.database, g.reads.tables))):
		return detect.NotVisible
	case lostCalls && relations.indexSets(g.database).Includes(g.costlyIndexes):
		return detect.Stopped
	}
	return v.Ending
}

// forgetIdleCostly lets a cure show though some entries are not called again, such as a rare length of a list.
// The members that have just turned cheap must make nearly as many calls as the whole finding did.
func (g *group) forgetIdleCostly(seconds float64, window time.Duration) {
	cured := stats.Usage{Seconds: seconds}
	for _, e := range g.members {
		if e.Value.costly && e.Latest.Calls > 0 {
			return
		}
		if g.lastCostly.Sub(e.Value.lastCostly) <= window {
			cured.Calls += e.Latest.Calls
		}
	}
	if before := g.verdict.Before; before.Calls > 0 && cured.PerSecond(cured.Calls) >= 0.8*before.PerSecond(before.Calls) {
		for _, e := range g.members {
			e.Value.costly = false
		}
	}
}

// readUnexplained reports whether one of some tables has long scans that no statement accounts for, as when calls time out.
func (w *relationTracker) readUnexplained(databaseOID stats.OID, tables []stats.OID) bool {
	if db := w.databases[databaseOID]; db != nil {
		for _, l := range db.logs {
			if (l.found || l.suspected) && slices.ContainsFunc(l.partitionTree, func(oid stats.OID) bool { return slices.Contains(tables, oid) }) {
				return true
			}
		}
	}
	return false
}

// markNotVisible clears a finding of which nothing is known any more, and takes away its figures.
func (f *Finding) markNotVisible() {
	f.Class, f.Ending, f.Acceptance, f.Change = "", detect.NotVisible, Acceptance{}, detect.Change{}
	f.Window, f.Relations, f.RelationsWork = stats.Usage{}, nil, stats.Usage{}
	for len(f.History) > 0 && f.History[len(f.History)-1].Calls == 0 {
		f.History = f.History[:len(f.History)-1] // not measured, rather than idle
	}
}

// markUncountedNotVisible hides the findings that only seem to have stopped, because statements are not being counted.
func markUncountedNotVisible(cleared []Finding, blind []detect.BlindCondition) {
	uncounted := slices.ContainsFunc(blind, func(c detect.BlindCondition) bool {
		return c.Reason == detect.TrackingOff || c.Reason == detect.TrackingUnknown || c.Reason == detect.QueryIDsOff
	})
	for i := range cleared {
		if f := &cleared[i]; uncounted && f.Ending == detect.Stopped && f.Window.Calls == 0 {
			f.markNotVisible()
		}
	}
}

// reuseLastVerdicts gives the verdicts of a collection that could not read the statements.
// One failure does not end a finding. A second does, since nothing is then known.
func (w *collector) reuseLastVerdicts(snapshot *Snapshot, failed bool) {
	var hidden []Finding
	last := w.verdicts
	last.Found = slices.Clone(last.Found)
	for i := range last.Found {
		last.Found[i].Indexes = w.relations.indexSets(last.Found[i].Database)
	}
	for _, f := range slices.Concat(last.Found, last.Cleared) {
		if f.markNotVisible(); snapshot.At.Sub(f.LastFound) <= findingRetention {
			f.Indexes = w.relations.indexSets(f.Database)
			hidden = append(hidden, f)
		}
	}
	if w.verdicts = (Verdicts{Cleared: hidden}); failed {
		snapshot.Verdicts = last
	}
	snapshot.Cleared = slices.DeleteFunc(slices.Clone(hidden), func(f Finding) bool {
		return slices.ContainsFunc(snapshot.Found, func(found Finding) bool { return found.Key == f.Key })
	})
}
