package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxDeadRowTables is how many tables with dead rows are listed.
const maxDeadRowTables = 10

// unexplained lists the tables that are scanned at length by nothing that pg_stat_statements recorded, busiest first.
func (w window) unexplained(t detect.Thresholds) (found []report.Unexplained) {
	for _, database := range slices.Sorted(maps.Keys(w.last.Instance.Databases)) {
		accesses := w.tableAccesses(database)
		var shortfall float64
		for _, access := range accesses {
			shortfall += access.Pages
		}
		for _, s := range w.statements() {
			if s.TopLevel && s.Database == database {
				shortfall -= s.Window.Pages()
			}
		}
		for _, table := range w.last.Tables {
			access := accesses[table.OID]
			if table.Database != database || access.Pages == 0 {
				continue
			}
			var named float64
			for _, s := range w.readers(table) {
				named += s.Window.Pages()
			}
			if rate := t.UnexplainedPages(access, w.seconds(), named, shortfall); rate > 0 {
				found = append(found, report.Unexplained{
					Database: sqltext.Printable(table.DatabaseName), Relations: w.relationsOf(table), PagesPerSecond: rate, PagesPerScan: access.Pages / access.Scans,
				})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b report.Unexplained) int { return cmp.Compare(b.PagesPerSecond, a.PagesPerSecond) })
	return found
}

// relationsOf lists a table's heap and indexes that were read, busiest first.
func (w window) relationsOf(table monitor.Table) (relations []report.Relation) {
	loads := []monitor.RelationLoad{{Schema: table.Schema, Table: table.Name, Work: table.Window}}
	for _, i := range w.last.Indexes {
		if i.Database == table.Database && i.TableOID == table.OID {
			loads = append(loads, monitor.RelationLoad{Schema: i.Schema, Table: i.Table, Index: i.Name, Work: i.Window})
		}
	}
	slices.SortStableFunc(loads, func(a, b monitor.RelationLoad) int { return cmp.Compare(b.Work.Pages(), a.Work.Pages()) })
	for n, load := range loads {
		if n == 0 || load.Work.Pages() > 0 {
			relations = append(relations, report.RelationOf(load))
		}
	}
	return relations
}

// deadRows lists the tables that were scanned again and again and have many dead rows, most first.
func (w window) deadRows(t detect.Thresholds) (found []report.DeadRows) {
	accesses := map[stats.OID]map[stats.OID]stats.Access{}
	for _, table := range w.last.Tables {
		if table.DeadRows < advise.ManyDeadRows {
			continue
		}
		if accesses[table.Database] == nil {
			accesses[table.Database] = w.tableAccesses(table.Database)
		}
		if accesses[table.Database][table.OID].Scans >= t.MinCalls {
			found = append(found, report.DeadRows{
				Database: sqltext.Printable(table.DatabaseName), Schema: sqltext.Printable(table.Schema), Table: sqltext.Printable(table.Name),
				Dead: table.DeadRows, Live: table.LiveRows,
			})
		}
	}
	slices.SortStableFunc(found, func(a, b report.DeadRows) int { return cmp.Compare(b.Dead, a.Dead) })
	return found[:min(len(found), maxDeadRowTables)]
}

// oldestSnapshot returns nil unless a snapshot was held through the window.
func (w window) oldestSnapshot() *report.SnapshotHolder {
	if holder := stats.OldestHolder(w.holders(0)); holder != nil {
		return report.HolderOf(*holder, w.last.Instance)
	}
	return nil
}
