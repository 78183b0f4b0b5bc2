package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) relations() definition {
	tableKey := list(q.server, metrics.TableLabels)
	indexKey := tableKey + ", indexrelname"
	index := func(series string) string { return by("max", indexKey, series) }
	table := func(series string) string { return by("max", tableKey, series) }
	busiest := func(r rules.Record) line {
		return line{"{{indexrelname}}", topOverRange(index(q.recorded(r)), indexKey, q.recorded(rules.IndexPages))}
	}
	// listing has the rows of its first value, under the given names.
	listing := func(names []column, values ...column) []column {
		for n := range values[1:] {
			values[n+1].expr += " and " + values[0].expr
		}
		return append(append(append(names, values...), labelColumn("schema", "schemaname", 90)), q.serverColumns()...)
	}
	indexNames := func() []column {
		return []column{labelColumn("index", "indexrelname", 0), labelColumn("table", "relname", 0)}
	}
	heap := func(what string) string { return table(rate(q.inDatabase("table_heap_blocks_" + what + "_total"))) }

	return definition{
		uid: rules.RelationsDashboard, title: "Indexes and tables", from: "now-6h",
		description: "Where the pages go, and what undoes a fix. It works without pg_stat_statements.",
		panels: []panel{
			tablePanel(panelInfo{"Indexes by buffer hits", "Bad: many hits, next to no reads, and pages per scan near the index's size: it is read end to end from cache.", 24, 9}, "No index is exported",
				listing(indexNames(),
					valueColumn("hits", units.CountsPerSecond, fmt.Sprintf("topk(%d, %s)", rows, index(q.recorded(rules.IndexHits)))),
					valueColumn("reads", units.CountsPerSecond, index(q.recorded(rules.IndexReads))),
					valueColumn("hit ratio", units.PercentUnit, index(q.recorded(rules.IndexHitRatio))),
					valueColumn("pages per scan", units.Short, index(q.recorded(rules.IndexPagesPerScan))),
					valueColumn("size", units.BytesIEC, index(q.inDatabase("index_size_bytes"))))...),
			timeSeriesPanel(panelInfo{"Index hits", "Blocks found in cache. Bad: a high, flat line.", 8, 8}, units.CountsPerSecond, busiest(rules.IndexHits)),
			timeSeriesPanel(panelInfo{"Index reads", "Blocks read in. Bad: a rise, when an index that is read whole outgrows the cache.", 8, 8}, units.CountsPerSecond, busiest(rules.IndexReads)),
			timeSeriesPanel(panelInfo{"Pages per scan", "A look-up takes three or four. Bad: hundreds, and climbing.", 8, 8}, units.Short, busiest(rules.IndexPagesPerScan)),
			tablePanel(panelInfo{"Tables by buffer hits", "Bad: many hits with frequent sequential scans, or more dead rows than live ones.", 24, 9}, "No table is exported",
				listing([]column{labelColumn("table", "relname", 0)},
					valueColumn("hits", units.CountsPerSecond, fmt.Sprintf("topk(%d, %s)", rows, heap("hit"))),
					valueColumn("reads", units.CountsPerSecond, heap("read")),
					valueColumn("seq scans", units.OpsPerSecond, table(rate(q.inDatabase("table_seq_scans_total")))),
					valueColumn("live rows", units.Short, table(q.inDatabase("table_live_rows"))),
					valueColumn("dead rows", units.Short, table(q.inDatabase("table_dead_rows"))),
					valueColumn("size", units.BytesIEC, table(q.inDatabase("table_size_bytes"))))...),
			timeSeriesPanel(panelInfo{"Dead rows", "Bad: a climb that no vacuum ends.", 12, 8}, units.Short,
				line{"{{relname}}", topOverRange(table(q.inDatabase("table_dead_rows")), tableKey, q.inDatabase("table_dead_rows"))}),
			timeSeriesPanel(panelInfo{"Age of the oldest snapshot", "In transactions, by kind of holder. Bad: a climb that never falls back; vacuum can then remove nothing.", 12, 8}, units.Short,
				line{"{{holder}} on {{instance}}", by("max", list(q.server, []string{"holder"}), q.ofServer("oldest_snapshot_age_transactions"))}),
			tablePanel(panelInfo{"Invalid indexes", "Those being built are left out. Bad: any row; rebuild it with REINDEX INDEX CONCURRENTLY, or drop it.", 24, 5}, "None seen",
				listing(indexNames(), valueColumn("size", units.BytesIEC, index(fmt.Sprintf("(%s or 0 * %s) and %[2]s == 0 unless %s == 1",
					q.inDatabase("index_size_bytes"), q.inDatabase("index_valid"), q.inDatabase("index_building")))))...),
		},
	}
}
