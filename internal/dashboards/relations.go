package dashboards

import (
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) relations() definition {
	rate := func(counter string) string { return q.Rate(q.inDatabase(counter + "_total")) }
	hits, reads, scans := rate("index_blocks_hit"), rate("index_blocks_read"), rate("index_scans")
	pages := "(" + hits + " + " + reads + ")"
	busiest := func(expr string) line {
		return line{"{{indexrelname}}", topOverRange(expr, "rate", q.inDatabase("index_blocks_hit_total"))}
	}
	table := []column{labelColumn("table", "relname", 0)}
	index := append([]column{labelColumn("index", "indexrelname", 0)}, table...)
	where := append([]column{labelColumn("schema", "schemaname", 90)}, q.serverColumns()...)
	deadRows := q.inDatabase("table_dead_rows")

	return definition{
		uid: rules.RelationsDashboard, title: "Indexes and tables", from: "now-6h",
		description: "Where the pages go, and what undoes a fix. It works without pg_stat_statements.",
		panels: []panel{
			tablePanel(panelInfo{"Indexes by buffer hits", "Bad: many hits, next to no reads, and pages per scan near the index's size: it is read end to end from cache.", 24, 9}, "No index is exported",
				slices.Concat(index, limitedTo(valueColumn("hits", units.CountsPerSecond, topRows(hits)),
					valueColumn("reads", units.CountsPerSecond, reads),
					valueColumn("hit ratio", units.PercentUnit, rules.Ratio(hits, pages)),
					valueColumn("pages per scan", units.Short, rules.Ratio(pages, scans)),
					valueColumn("size", units.BytesIEC, q.inDatabase("index_size_bytes"))), where)...),
			timeSeriesPanel(panelInfo{"Index hits", "Blocks found in cache. Bad: a high, flat line.", 8, 8}, units.CountsPerSecond, busiest(hits)),
			timeSeriesPanel(panelInfo{"Index reads", "Blocks read in. Bad: a rise, when an index that is read whole outgrows the cache.", 8, 8}, units.CountsPerSecond,
				line{"{{indexrelname}}", topOverRange(reads, "rate", q.inDatabase("index_blocks_read_total"))}),
			timeSeriesPanel(panelInfo{"Pages per scan", "A look-up takes three or four. Bad: hundreds, and climbing.", 8, 8}, units.Short, busiest(rules.Ratio(pages, scans))),
			q.savingsPanel(),
			tablePanel(panelInfo{"Tables by buffer hits", "Bad: many hits with frequent sequential scans, or more dead rows than live ones.", 24, 9}, "No table is exported",
				slices.Concat(table, limitedTo(valueColumn("hits", units.CountsPerSecond, topRows(rate("table_heap_blocks_hit"))),
					valueColumn("reads", units.CountsPerSecond, rate("table_heap_blocks_read")),
					valueColumn("seq scans", units.OpsPerSecond, rate("table_seq_scans")),
					valueColumn("live rows", units.Short, q.inDatabase("table_live_rows")),
					valueColumn("dead rows", units.Short, deadRows),
					valueColumn("size", units.BytesIEC, q.inDatabase("table_size_bytes"))), where)...),
			timeSeriesPanel(panelInfo{"Dead rows", "Bad: a climb that no vacuum ends.", 12, 8}, units.Short,
				line{"{{relname}}", topOverRange(deadRows, "avg_over_time", deadRows)}),
			timeSeriesPanel(panelInfo{"Age of the oldest snapshot", "In transactions, by kind of holder. Bad: a climb that never falls back; vacuum can then remove nothing.", 12, 8}, units.Short,
				line{"{{holder}} on {{instance}}", q.ofServer("oldest_snapshot_age_transactions")}),
			tablePanel(panelInfo{"Invalid indexes", "Those being built are left out. Bad: any row; rebuild it with REINDEX INDEX CONCURRENTLY, or drop it.", 24, 5}, "None seen",
				slices.Concat(index, []column{valueColumn("size", units.BytesIEC,
					fmt.Sprintf("(%s or %s) and %[2]s == 0", q.inDatabase("index_size_bytes"), q.inDatabase("index_building")))}, where)...),
		},
	}
}
