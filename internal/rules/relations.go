package rules

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
)

// The records of indexes and tables. Each keeps exactly the labels of its counters.
const (
	IndexHits         Record = "index:pgflatline_blocks_hit:rate"
	IndexReads        Record = "index:pgflatline_blocks_read:rate"
	IndexHitRatio     Record = "index:pgflatline_blocks_hit:ratio_rate"
	IndexPages        Record = "index:pgflatline_pages:rate"
	IndexScans        Record = "index:pgflatline_scans:rate"
	IndexPagesPerScan Record = "index:pgflatline_pages_per_scan:ratio_rate"
	indexTuples       Record = "index:pgflatline_tuples_read:rate"
	// EndToEnd is IndexPages again, present only for an index that is read whole for nothing.
	EndToEnd Record = "index:pgflatline_end_to_end_pages:rate"

	tableWrites Record = "table:pgflatline_rows_written:rate"
	// polled is 1 for a table that a poll reads, fixed or not.
	polled Record = "table:pgflatline_polled:group"
)

const (
	// pageBytes is assumed: the metrics give sizes in bytes.
	pageBytes = 8192
	// minIndexShare allows for an OR, or an IN list, of which one scan in two is long.
	minIndexShare = 0.4
	minHitRatio   = 0.9
	// pagesPerWrite is far more than an insert takes, so that writes cannot be most of the pages.
	pagesPerWrite = 20
	// pagesPerTuple is the least at which a scan returns next to nothing; a full page holds hundreds.
	pagesPerTuple = 10

	manyRows = 10_000
	// deadShare is past the fifth at which autovacuum starts by default.
	deadShare       = 0.25
	oldTransactions = 1000
)

func (p Pack) rate(name string) string {
	return over("rate", p.Series(metrics.Name(name+"_total")), p.Window)
}

func (p Pack) gauge(name string, matchers ...string) string {
	return p.lastOverTime(p.Series(metrics.Name(name), matchers...))
}

func (p Pack) relationRecords() []rule {
	pages, scans, perScan := p.Recorded(IndexPages), p.Recorded(IndexScans), p.Recorded(IndexPagesPerScan)
	return []rule{
		p.record(IndexHits, p.rate("index_blocks_hit")),
		p.record(IndexReads, p.rate("index_blocks_read")),
		p.record(IndexPages, p.Recorded(IndexHits)+" + "+p.Recorded(IndexReads)),
		p.record(IndexHitRatio, fmt.Sprintf("%s / (%s > 0)", p.Recorded(IndexHits), pages)),
		p.record(IndexScans, p.rate("index_scans")),
		p.record(IndexPagesPerScan, fmt.Sprintf("%s / (%s > 0)", pages, scans)),
		p.record(indexTuples, p.rate("index_tuples_read")),
		p.record(tableWrites, p.rate("table_rows_inserted")+" + "+p.rate("table_rows_updated")),
		p.record(EndToEnd, lines(
			fmt.Sprintf("%s >= %d * %s", pages, pagesPerTuple, p.Recorded(indexTuples)),
			fmt.Sprintf("and %s >= %v", p.maxOverTime(IndexPages), p.Thresholds.PagesPerSecond),
			fmt.Sprintf("and %s * 60 >= %v", p.maxOverTime(IndexScans), p.Thresholds.CallsPerMinute),
			fmt.Sprintf("and %s >= %v", perScan, p.Thresholds.PagesPerWork),
			fmt.Sprintf("and %s >= %v * %s / %d", perScan, minIndexShare, p.gauge("index_size_bytes"), pageBytes),
			fmt.Sprintf("and %s >= %v", p.Recorded(IndexHitRatio), minHitRatio),
			fmt.Sprintf("unless %s < ignoring (indexrelname) group_left () %d * %s", pages, pagesPerWrite, p.Recorded(tableWrites)),
		)),
		p.record(polled, "group without (user, queryid, toplevel, indexrelname) "+nested(
			p.gauge("statement_relation_pages_per_second"),
			"or "+p.Recorded(EndToEnd),
			// A fixed poll: a partial index that is scanned all the time, and mostly returns nothing.
			"or "+nested(
				fmt.Sprintf("%s * 60 >= %v", p.maxOverTime(IndexScans), p.Thresholds.CallsPerMinute),
				fmt.Sprintf("and %s < %v * %s", p.rate("index_tuples_fetched"), detect.EmptyRowsPerCall, scans),
				fmt.Sprintf("and %s == 1", p.gauge("index_partial")),
			),
		)),
	}
}

const diagnoseServer = `run "pgflatline diagnose" against this server. `

func (p Pack) describeRelation(next string, facts ...string) []string {
	where := `Database {{ $labels.datname }} on ` + p.server() + `, table {{ $labels.schemaname }}.{{ $labels.relname }}` +
		`{{ with $labels.indexrelname }}, index {{ . }}{{ end }}.`
	return append(append([]string{where, p.readingQuery()}, facts...), "Next: "+diagnoseServer+next)
}

func (p Pack) indexAlerts() []rule {
	return []rule{
		p.alert(alert{
			name: "PgflatlineIndexReadEndToEnd", severity: warning, dashboard: RelationsDashboard,
			// A finding that names this index or its table has an alert of its own, which says more, or is accepted.
			expr: lines(
				p.Recorded(EndToEnd),
				"unless "+ignoring(metrics.EntryLabels)+" "+nested(
					p.lastOverTime(statementRelation()),
					"and "+ignoring(metrics.RelationLabels, []string{"reason"})+" "+nested(p.name(Finding), "or "+p.lastOverTime(metrics.Name("statement_exempt")))),
				"unless ignoring (indexrelname) "+p.lastOverTime(metrics.Name("finding_unexplained_accepted")),
			),
			summary: "An index is read end to end, again and again, for next to nothing.",
			description: p.describeRelation("A query probably skips the index's leading column.",
				"Hits per second: "+p.recordedValue(IndexHits, "%.0f"), "Pages per scan: "+p.recordedValue(IndexPagesPerScan, "%.0f"),
				"Entries returned per second: "+p.recordedValue(indexTuples, "%.2f")),
		}),
		p.alert(alert{
			name: "PgflatlineInvalidIndex", severity: warning, dashboard: RelationsDashboard,
			expr:        lines(p.gauge("index_valid")+" == 0", "unless "+p.gauge("index_building")+" == 1"),
			summary:     "An index is invalid: it slows writes and serves no query.",
			description: p.describeRelation("Then rebuild the index with REINDEX INDEX CONCURRENTLY, or drop it."),
		}),
	}
}

func (p Pack) tableAlerts() []rule {
	// A poll that is busy by day is still a poll.
	isPolled := "and " + over("last_over_time", p.Recorded(polled), p.hour())
	dead := fmt.Sprintf("%s >= %d", p.gauge("table_dead_rows"), manyRows)
	manyDead := fmt.Sprintf("%s >= %v * %s", p.gauge("table_dead_rows"), deadShare, p.gauge("table_live_rows"))
	const deadRows = `Dead rows: {{ printf "%.0f" $value }}`

	// An age that never falls is one snapshot; a busy standby's rises and falls.
	age := p.Series(metrics.Name("oldest_snapshot_age_transactions"))
	old := nested(fmt.Sprintf("%s >= %d and %s == 0", p.lastOverTime(age), oldTransactions, over("resets", age, p.Window)))
	// Dead rows that are not increasing, and are few for their table, would be there without the snapshot too.
	accumulating := fmt.Sprintf("and (%s or %s > 0)", manyDead, over("delta", p.Series(metrics.Name("table_dead_rows")), p.Window))
	onSameServer := "and " + ignoring(metrics.TableLabels, []string{"holder"}) + " "
	holders := strconv.Quote(strings.ReplaceAll(strings.Join(strings.Fields(old), " "), "%", "%%") +
		" " + onSameServer + p.lastOverTime(metrics.Name("table_dead_rows")+"{%s}"))

	week := 7 * p.GrowthPeriod
	weekAgo := func(name string) string {
		return fmt.Sprintf("last_over_time(%s[%s] offset %s)", p.Series(metrics.Name(name)), duration(p.Window), duration(week))
	}
	return []rule{
		p.alert(alert{
			name: "PgflatlineVacuumBehind", severity: warning, dashboard: RelationsDashboard,
			expr:        lines(dead, "and "+manyDead, isPolled),
			summary:     "A polled table is full of dead rows, which every poll has to pass.",
			description: p.describeRelation("VACUUM the table, and lower its autovacuum thresholds.", deadRows),
		}),
		p.alert(alert{
			name: "PgflatlineOldSnapshot", severity: warning, dashboard: RelationsDashboard,
			expr:    lines(dead, accumulating, isPolled, onSameServer+old),
			summary: "An old snapshot keeps vacuum from clearing a polled table.",
			description: p.describeRelation("The diagnosis names what holds the snapshot. End that, then VACUUM the table.", deadRows,
				`Held by:{{ range printf `+holders+` $selector | query | sortByLabel "holder" }} {{ .Labels.holder }}{{ end }}`),
		}),
		p.alert(alert{
			name: "PgflatlineTableOnlyGrows", severity: info, dashboard: RelationsDashboard, hold: p.GrowthPeriod / 12,
			expr: lines(
				fmt.Sprintf("%s - %s >= %d", p.gauge("table_live_rows"), weekAgo("table_live_rows"), manyRows),
				fmt.Sprintf("and %s == %s", p.gauge("table_rows_deleted_total"), weekAgo("table_rows_deleted_total")),
				isPolled,
			),
			summary: "A polled table only grows: nothing is ever deleted from it.",
			description: p.describeRelation("Purge the table's finished rows.",
				`Rows added in the last `+duration(week)+`: {{ printf "%.0f" $value }}`),
		}),
	}
}
