package live

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxDeadRowTables is how many tables with dead rows are listed.
const maxDeadRowTables = 10

// deadRows lists the tables that were scanned again and again and have many dead rows, most first.
func (w Window) deadRows(t detect.Thresholds) (found []monitor.Table) {
	accesses := map[stats.OID]map[stats.OID]stats.Access{}
	for _, table := range w.Last.Tables {
		if table.DeadRows < advise.ManyDeadRows {
			continue
		}
		if accesses[table.Database] == nil {
			accesses[table.Database] = w.tableAccesses(table.Database)
		}
		if accesses[table.Database][table.OID].Scans >= t.MinCalls {
			found = append(found, table)
		}
	}
	slices.SortStableFunc(found, func(a, b monitor.Table) int { return cmp.Compare(b.DeadRows, a.DeadRows) })
	return found[:min(len(found), maxDeadRowTables)]
}
