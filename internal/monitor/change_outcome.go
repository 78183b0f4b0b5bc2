package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxChangedStatements are shown for one change.
const maxChangedStatements = 10

func (t *trackedChange) use() detect.IndexUse {
	return detect.IndexUse{Kind: t.Kind, WasValid: t.WasValid, Scans: t.scans, Reads: t.reads}
}

// describe credits a change only with what its index can account for, and with a gain only if no other change can.
func (w *changeTracker) describe(t *trackedChange) IndexChange {
	d := IndexChange{TableName: t.name, Index: t.Index.Name.Name, Kind: t.Kind, At: t.at}
	var outcomes []detect.Outcome
	rivalsBy := map[detect.Outcome][]string{}
	otherReason := false
	for _, s := range t.statements {
		changed := s.ChangedStatement
		changed.Outcome = w.options.Thresholds.Compare(s.sides())
		if changed.Outcome == detect.Helped || changed.Outcome == detect.Hurt {
			others := w.rivalsOf(t, s, changed.Outcome)
			switch {
			case !t.use().CouldCause(s.sides(), changed.Outcome):
				changed.Outcome, otherReason = "", true
			case changed.Outcome == detect.Helped && len(others) > 0:
				changed.Outcome, rivalsBy[detect.Helped] = "", others
			case len(others) > 0:
				rivalsBy[detect.Hurt] = others
			}
		}
		before, latest := s.Before.PerCall(s.Before.Pages()), s.latest.PerCall(s.latest.Pages())
		d.Hurting = d.Hurting || (changed.Outcome == detect.Hurt && detect.IsMuchCostlier(latest, before) && !w.isUndone(t))
		if calls := s.recent.PerSecond(s.recent.Calls); changed.Outcome == detect.Helped && detect.IsMuchCostlier(before, latest) && !w.isUndone(t) {
			// A later change has its own saving.
			d.SavedPagesPerSecond += calls * (before - max(latest, s.After.PerCall(s.After.Pages())))
			d.SavedCores += calls * max(s.Before.PerCall(s.Before.ExecSeconds)-s.After.PerCall(s.After.ExecSeconds), 0)
		}
		d.Statements, outcomes = append(d.Statements, changed), append(outcomes, changed.Outcome)
	}
	rank := func(s ChangedStatement) int {
		return slices.Index([]detect.Outcome{detect.Helped, detect.Hurt}, s.Outcome)
	}
	slices.SortStableFunc(d.Statements, func(a, b ChangedStatement) int { return cmp.Compare(rank(b), rank(a)) })
	d.Statements = d.Statements[:min(len(d.Statements), maxChangedStatements)]

	rivals := rivalsBy[detect.Helped]
	if d.Outcome = detect.OutcomeOf(outcomes); d.Outcome == detect.Hurt {
		rivals = rivalsBy[detect.Hurt]
	}
	switch {
	case len(rivals) > 0:
		if d.Note = "It cannot be told apart from the change to " + strings.Join(rivals, " and ") + " at about the same time."; d.Outcome == detect.NoEffect {
			d.Outcome = ""
		}
	case otherReason && d.Outcome != detect.Hurt && d.Outcome != detect.Helped:
		d.Outcome, d.Note = detect.NoEffect, "A statement's cost has changed, but this index's scans do not account for that."
	case d.Outcome == "" || (d.Outcome == detect.NoEffect && outcomes[0] == ""):
		d.Outcome, d.Note = "", "The table's busiest statement has not run as often since as a comparison needs."
	case d.Outcome == detect.NoEffect && t.Kind == detect.IndexCreated:
		d.Note = w.whyNoEffect(t)
	}
	d.Undo, d.UndoNote = w.undo(t)
	return d
}

func (w *changeTracker) undo(t *trackedChange) (sql []string, note string) {
	switch {
	case t.Kind == detect.IndexCreated || (t.Kind == detect.IndexInvalid && !t.WasValid):
		return fix.UndoOfCreation(t.parts)
	case t.Kind == detect.IndexInvalid:
		return fix.UndoOfInvalid(t.parts), ""
	case t.Kind == detect.IndexRebuilt:
		return nil, "A rebuild cannot be taken back. Run ANALYZE on the table, and then pgflatline diagnose."
	}
	sql, note = fix.UndoOfDrop(t.parts, !w.options.QueryText)
	// An index is often changed by making another of its name.
	for _, later := range w.changes[slices.Index(w.changes, t):] {
		if len(sql) > 0 && later.Kind == detect.IndexCreated && later.table == t.table && later.Index.Name == t.Index.Name && !w.isUndone(later) {
			if later.Index.Definition == t.Index.Definition {
				return nil, "It has been made again."
			}
			drop, _ := fix.UndoOfCreation(later.parts)
			return append(drop, sql...), note
		}
	}
	return sql, note
}

// rivalsOf names the other changes that could have done the same to a statement. A new index that is scanned is a likelier help than the loss of one.
func (w *changeTracker) rivalsOf(t *trackedChange, s *comparedStatement, outcome detect.Outcome) (names []string) {
	for _, other := range w.changes {
		if other != t && other.comparison == t.comparison && other.use().CouldCause(s.sides(), outcome) && (!other.isGone() || outcome == detect.Hurt || t.Kind != detect.IndexCreated) {
			names = append(names, sqltext.QuoteName(other.Index.Name.Name))
		}
	}
	return names
}

// isUndone reports whether a later change has dropped the index that this one made.
func (w *changeTracker) isUndone(t *trackedChange) bool {
	return t.Kind == detect.IndexCreated && slices.ContainsFunc(w.changes, func(later *trackedChange) bool {
		return later.Kind == detect.IndexDropped && later.table == t.table && later.Index.OID == t.Index.OID
	})
}

// whyNoEffect is empty unless the table has a costly statement that the new index has left so.
func (w *changeTracker) whyNoEffect(t *trackedChange) string {
	s := t.statements[0]
	if _, costly := w.options.Thresholds.Judge(s.Text.Kind, s.After); !costly {
		return ""
	}
	const reconnect = "Have the clients connect again (RECONNECT in PgBouncer). "
	switch calls := s.After.PerSecond(s.After.Calls); {
	case t.scans == 0 && slices.ContainsFunc(t.parts, func(i stats.IndexState) bool { return i.StaleStatistics }):
		return fmt.Sprintf("The index has not been scanned, and the table's statistics are stale. Run ANALYZE %s;", sqltext.Name{Schema: t.name.Schema, Name: t.name.Table})
	case t.scans == 0:
		return "The index has not been scanned, though the statistics are fresh. A connection may have a cached generic plan that cannot use it. " +
			reconnect + "If it is still not scanned, undo it, and run pgflatline diagnose --prove."
	case !detect.Covers(t.scans, calls):
		return "The index is scanned less often than the costly statement is called, so some connections may still have a cached plan. " +
			reconnect + "If nothing changes, undo it."
	}
	return "The index is scanned, but the costly statement reads as much as before. Run pgflatline diagnose --prove, and undo this unless another statement needs it."
}

// withBeginnings gives each finding the latest change that hurt one of its entries.
func withBeginnings(findings []Finding, changes []IndexChange) {
	for n := range findings {
		f := &findings[n]
		for _, change := range slices.Backward(changes) {
			for _, s := range change.Statements {
				if s.Outcome == detect.Hurt && change.Hurting && slices.Contains(f.Members, s.StatementKey) {
					f.BeganWith = &ChangeBefore{change, s}
				}
			}
		}
	}
}
