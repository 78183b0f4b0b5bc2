package diagnose

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxDeadRowTables is how many tables with dead rows are listed.
const maxDeadRowTables = 10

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
