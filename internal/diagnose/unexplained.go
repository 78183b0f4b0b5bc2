package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// unexplained finds tables that are scanned at length, again and again, by nothing that pg_stat_statements recorded.
func (w window) unexplained(t detect.Thresholds) []Unexplained {
	var found []Unexplained
	for _, db := range slices.Sorted(maps.Keys(w.last.Instance.Databases)) {
		found = append(found, w.unexplainedIn(db, t)...)
	}
	slices.SortStableFunc(found, func(a, b Unexplained) int { return cmp.Compare(b.PagesPerSecond, a.PagesPerSecond) })
	return found
}

func (w window) unexplainedIn(database stats.OID, t detect.Thresholds) []Unexplained {
	accesses := w.accesses(database, 1)
	// Statements reach tables in ways that their text does not show, so the database as a whole must fall short too.
	var shortfall float64
	for _, access := range accesses {
		shortfall += access.Pages / w.seconds()
	}
	for _, s := range w.statements() {
		if s.TopLevel && s.Database == database {
			shortfall -= s.Window.Pages() / w.seconds()
		}
	}
	indexes := map[stats.OID][]monitor.Index{}
	for _, i := range w.last.Indexes {
		if i.Database == database {
			indexes[i.TableOID] = append(indexes[i.TableOID], i)
		}
	}

	var found []Unexplained
	for _, table := range w.last.Tables {
		if table.Database != database {
			continue
		}
		total := accesses[table.OID]
		loads := []monitor.RelationLoad{{Schema: table.Schema, Table: table.Name, Work: table.Window}}
		for _, i := range indexes[table.OID] {
			total.Pages, total.Scans = total.Pages+accesses[i.OID].Pages, total.Scans+accesses[i.OID].Scans
			loads = append(loads, monitor.RelationLoad{Schema: i.Schema, Table: i.Table, Index: i.Name, Work: i.Window})
		}
		all := total.Pages / w.seconds()
		if all < t.PagesPerSecond || total.Scans < max(t.MinCalls, 1) || total.Pages < t.PagesPerWork*max(total.Scans, total.Written) {
			continue
		}
		rest := all
		for _, s := range w.readers(table) {
			rest -= s.Window.Pages() / w.seconds()
		}
		if rest >= max(t.PagesPerSecond, all/2) && shortfall >= rest/2 {
			u := Unexplained{Database: sqltext.Printable(table.DatabaseName), PagesPerSecond: rest, PagesPerScan: total.Pages / total.Scans}
			slices.SortStableFunc(loads, func(a, b monitor.RelationLoad) int { return cmp.Compare(b.Work.Pages(), a.Work.Pages()) })
			for n, load := range loads {
				if n == 0 || load.Work.Pages() > 0 {
					u.Relations = append(u.Relations, report.RelationOf(load))
				}
			}
			found = append(found, u)
		}
	}
	return found
}
