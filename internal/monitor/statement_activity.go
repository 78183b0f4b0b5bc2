package monitor

import (
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A statementActivity is what the statements did in one database in the last interval. Reading the database does not change the statements.
type statementActivity struct {
	statements []trackedStatement
	texts      *storedTexts
	// explaining are the top-level entries, of watched roles or not, whose pages account for those of the tables.
	explaining []*statementEntry
	// seconds is the interval's length, or 0 if the statements were not measured over it.
	seconds float64
	// pages are pg_stat_database's, which has every relation's.
	pages  float64
	events detect.DatabaseEvents
	// active is set if a statement other than ours touched a page.
	active bool
}

type roleInDatabase struct{ role, database stats.OID }

// activityByDatabase divides the last reading among the databases.
func (w *statementTracker) activityByDatabase(in *stats.Instance, watched scope) map[stats.OID]*statementActivity {
	activities := map[stats.OID]*statementActivity{}
	for oid := range watched.databases {
		activities[oid] = &statementActivity{seconds: w.deltas.Seconds(), events: detect.DatabaseEvents{Evicted: w.evicted, Untracked: w.table.Hidden > 0}}
		activities[oid].noteSettings(in, oid, watched)
	}
	w.addTrackedStatements(activities)
	for _, e := range w.active {
		activity := activities[e.Value.Database]
		if activity == nil || e.Value.own() {
			continue
		}
		// Our own entries in hundreds of databases do not all get a text.
		activity.active = activity.active || e.Value.text != nil || e.Value.Role != in.Role
		if watched.watches(0, e.Value.Role) && w.isCursorPoll(e) {
			activity.events.CursorPages += e.Latest.Pages()
		} else {
			activity.explaining = append(activity.explaining, e)
		}
	}
	return activities
}

func (l *statementActivity) noteSettings(in *stats.Instance, database stats.OID, watched scope) {
	l.events.NoUtility = detect.IsOff(in.Settings[stats.SettingTrackUtility].Value)
	l.events.Untracked = l.events.Untracked || detect.IsOff(in.Settings[stats.SettingTrack].Value)
	for _, o := range in.Overrides {
		switch {
		case !detect.IsOff(o.Value) || !o.AppliesTo(database, o.Role) || o.Role == in.Role:
		case o.Name == stats.SettingTrackCounts:
		case !watched.watches(0, o.Role):
			l.seconds = 0 // a role that is left out may be the reader, and nothing counts its statements
		case o.Name == stats.SettingTrackUtility:
			l.events.NoUtility = true
		default:
			l.events.Untracked = true
		}
	}
}

// addTrackedStatements lists the groups that matter, costliest first, and then the suspects that are in none of them.
func (w *statementTracker) addTrackedStatements(activities map[stats.OID]*statementActivity) {
	for _, g := range w.grouping.tracked {
		if activity := activities[g.database]; activity != nil && w.tracksTables(g) {
			activity.statements = append(activity.statements, trackedStatement{g.text, g.role, g.recent(), g.entries(), true, g.verdict.Class != "", &g.reads, g})
		}
	}
	for _, c := range w.exported {
		if s, activity := &c.Value, activities[c.Value.Database]; activity != nil && s.suspect != nil && !w.tracksTables(s.group) {
			activity.statements = append(activity.statements, trackedStatement{s.text, s.Role, c.Recent, 1, s.TopLevel, false, s.suspect, nil})
		}
	}
}

// tracksTables reports whether a group's tables are tracked: it is a finding, was one, or is near the rule.
func (w *statementTracker) tracksTables(g *group) bool {
	return g != nil && g.history != nil && (w.table.ReadAt.Sub(g.verdict.LastFound) < findingRetention || g.costliest.Value.suspect != nil)
}

// isCursorPoll also takes in an entry without a text whose role has just polled through a cursor: many drivers name each cursor anew.
func (w *statementTracker) isCursorPoll(e *statementEntry) bool {
	key, text := roleInDatabase{e.Value.Role, e.Value.Database}, e.Value.text
	if e.Latest.Pages() < w.options.Thresholds.PagesPerWork*max(e.Latest.Calls, e.Latest.Rows) {
		return false
	}
	if text == nil {
		return e.Total().Calls == 1 && w.table.ReadAt.Sub(w.cursorPolls[key]) < findingRetention
	}
	if text.traits.Cursor {
		w.cursorPolls[key] = w.table.ReadAt
	}
	return text.traits.Cursor
}

// tablesOf returns the tables that an entry is known to read, or nil.
func tablesOf(e *statementEntry) []stats.OID {
	if g := e.Value.group; g != nil && len(g.reads.tables) > 0 {
		return g.reads.tables
	}
	if e.Value.suspect != nil {
		return e.Value.suspect.tables
	}
	return nil
}
