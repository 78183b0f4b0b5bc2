package monitor

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// judgeIndexes marks the exported indexes that show a poll by their own counters.
func (w *relationTracker) judgeIndexes(candidates []detect.ExportCandidate[index], exported []Index) {
	thresholds, earlier := w.options.Thresholds, w.partialIndexes
	w.partialIndexes = map[*indexEntry]*stats.Index{}
	for n, c := range candidates {
		i, owner := &exported[n], c.Value.table
		window := thresholds.Window(c.History, w.options.Window.Seconds(), w.historySpan().Seconds())
		if thresholds.ReadEndToEnd(detect.IndexWork{
			Window: window, Bytes: float64(i.Bytes),
			RecentPagesPerSecond: c.Recent.PagesPerSecond(), RecentWritesPerSecond: owner.Recent.PerSecond(owner.Value.recentWritten),
		}) {
			i.EndToEnd = window.PagesPerSecond()
		}
		if i.Partial {
			w.partialIndexes[c.Entry] = c.Value.details
		}
		if before := earlier[c.Entry]; before != nil {
			i.PolledEmpty = thresholds.PolledEmpty(c.Recent, float64(i.Scans-before.Scans), float64(i.TuplesFetched-before.TuplesFetched))
		}
	}
}

// PolledTables returns the exported tables that a poll reads, whether it has been fixed or not.
func (s *Snapshot) PolledTables() []Table {
	type key struct{ database, table stats.OID }
	polled := map[key]bool{}
	for i := range s.Indexes {
		if index := &s.Indexes[i]; index.EndToEnd > 0 || index.PolledEmpty {
			polled[key{index.Database, index.TableOID}] = true
		}
	}
	for _, statement := range s.withRelations() {
		for _, load := range statement.Relations {
			polled[key{statement.Database, load.TableOID}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Tables), func(t Table) bool { return !polled[key{t.Database, t.OID}] })
}

// ReportedAs says under what other name the reading of an index is known: finding, exempt, unexplained, or none.
func (s *Snapshot) ReportedAs(i Index) string {
	for _, statement := range s.withRelations() {
		if statement.Database == i.Database && slices.ContainsFunc(statement.Relations, func(l RelationLoad) bool { return l.TableOID == i.TableOID && l.Index == i.Name }) {
			if statement.Class != "" {
				return "finding"
			} else if statement.Exemption != "" {
				return "exempt"
			}
		}
	}
	for _, u := range s.Unexplained {
		if u.DatabaseName == i.DatabaseName && slices.ContainsFunc(u.Relations, func(l RelationLoad) bool { return l.TableOID == i.TableOID }) {
			return "unexplained"
		}
	}
	return ""
}

// withRelations returns the findings and the near misses, whose relations are known.
func (s *Snapshot) withRelations() (statements []*Statement) {
	for i := range s.Found {
		statements = append(statements, &s.Found[i].Statement)
	}
	for i := 0; s.Statements != nil && i < len(s.Statements.Exported); i++ {
		if statement := &s.Statements.Exported[i]; len(statement.Relations) > 0 {
			statements = append(statements, statement)
		}
	}
	return statements
}
