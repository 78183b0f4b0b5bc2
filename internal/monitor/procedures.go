package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// judged reports whether the rule applies to an entry by itself. A nested call of a function leaves that to the statements inside it.
func (s *statement) judged() bool {
	return s.TopLevel || (s.orphan && (s.text == nil || len(s.text.relations) > 0))
}

// longProcedures returns the watched procedures that have outlasted a window.
func (w *statementTracker) longProcedures(in *stats.Instance, watched scope) []stats.Procedure {
	return slices.DeleteFunc(slices.Clone(in.Procedures), func(p stats.Procedure) bool {
		return p.Seconds < w.options.Window.Seconds() || !watched.watches(p.Database, p.Role)
	})
}

// markOrphans finds, in the databases where a procedure keeps running, the nested entries whose pages no costly caller accounts for.
func (w *statementTracker) markOrphans(in *stats.Instance, watched scope) {
	callers := map[stats.OID]float64{}
	for _, p := range w.longProcedures(in, watched) {
		callers[p.Database] = 0
	}
	for _, e := range w.active {
		s := &e.Value
		if _, running := callers[s.Database]; running && w.options.Thresholds.ShapedLikePoll(s.kind(), e.Latest) &&
			(s.kind() != sqltext.Select || len(s.text.functions) > 0) {
			callers[s.Database] += e.Latest.Pages()
		}
	}
	maps.DeleteFunc(w.nestedCounted, func(_ roleInDatabase, at time.Time) bool { return w.table.ReadAt.Sub(at) > detect.LongestWindow })
	for _, c := range w.ranked {
		if s := &c.Value; !s.TopLevel && c.Latest.Calls > 0 {
			pages, running := callers[s.Database]
			s.orphan = running && pages < c.Latest.Pages()/2
			w.nestedCounted[roleInDatabase{s.Role, s.Database}] = w.table.ReadAt
		}
	}
}

// unseenProcedures returns the long procedures whose statements are not counted. A running procedure keeps
// the settings that it started with, so those are believed only where nothing can be measured.
func (w *statementTracker) unseenProcedures(in *stats.Instance, extension *stats.Extension, watched scope) []stats.Procedure {
	return slices.DeleteFunc(w.longProcedures(in, watched), func(p stats.Procedure) bool {
		if _, counted := w.nestedCounted[roleInDatabase{p.Role, p.Database}]; counted || (extension.HasTopLevel() && w.watched > 0) {
			return counted
		}
		return in.Settings[stats.SettingTrack].Value == "all" || slices.ContainsFunc(in.Overrides, func(o stats.Override) bool {
			return o.Name == stats.SettingTrack && o.Value == "all" && o.AppliesTo(p.Database, p.Role)
		})
	})
}
