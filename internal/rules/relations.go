package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

const (
	manyRows = 10_000
	// deadShare is past the fifth at which autovacuum starts by default.
	deadShare       = 0.25
	oldTransactions = 1000
)

func (b Builder) describeRelation(next string, facts ...string) []string {
	return b.describeWithCommand(b.command("diagnose", ""), next, facts...)
}

func (b Builder) describeWithCommand(command, next string, facts ...string) []string {
	where := `Database {{ $labels.datname }} on ` + b.server() + `, table {{ $labels.schemaname }}.{{ $labels.relname }}` +
		`{{ with $labels.indexrelname }}, index {{ . }}{{ end }}.`
	return slices.Concat([]string{b.bindSelector("server"), b.bindSelector("table", metrics.TableLabels...), where}, facts, []string{"Next: " + next + " " + runOnExporterHost, command})
}

// readerText prints the text of a finding or a near miss that reads the table.
func (b Builder) readerText() string {
	reader := fmt.Sprintf("%s%%s and %s %s%%s", metrics.Name("statement_info"), b.On(metrics.TopLevelLabels...), metrics.Name("statement_relation_pages_per_second"))
	return queryText(fmt.Sprintf("printf %q $server $table | query", reader))
}

func (b Builder) describePolled(next string, facts ...string) []string {
	return b.describeRelation(next, append([]string{b.readerText()}, facts...)...)
}

func (b Builder) indexAlerts() []alert {
	return []alert{{
		name: "PgflatlineIndexReadEndToEnd", severity: warning, dashboard: RelationsDashboard,
		comment:     "Each scan reads most of an index, for next to nothing. One with a reason is already reported, or is exempt.",
		expr:        b.abovePagesThreshold(b.gauge("index_end_to_end_pages_per_second", `reason=""`)),
		summary:     "An index is read end to end, again and again, for next to nothing.",
		description: b.describePolled("look for a query that skips the index's leading column.", `Pages per second: {{ printf "%.0f" $value }}`),
	}, {
		name: "PgflatlineInvalidIndex", severity: warning, dashboard: RelationsDashboard,
		comment:     "An index is invalid, and is not being built. Only an invalid index has this series.",
		expr:        b.gauge("index_building") + " == 0",
		summary:     "An index is invalid: it slows writes and serves no query.",
		description: b.describePolled("rebuild the index with REINDEX INDEX CONCURRENTLY, or drop it."),
	}, {
		name: "PgflatlineIndexChangeHurt", severity: warning, dashboard: RelationsDashboard, prompt: true,
		comment: "The exporter has measured a statement on both sides of an index change, and it is still much costlier.",
		expr:    b.gauge("index_change_hurt_pages_per_call"),
		summary: "A change to an index has made a statement much costlier.",
		description: []string{
			b.bindSelector("change", metrics.HurtLabels...),
			`Database {{ $labels.datname }} on ` + b.server() + `, table {{ $labels.schemaname }}.{{ $labels.relname }}.`,
			`Index {{ $labels.indexrelname }} was {{ if eq $labels.reason "invalid" }}left {{ end }}{{ $labels.reason }}.`,
			`Statement: role {{ $labels.user }}, queryid {{ $labels.queryid }}`,
			`Pages per call: {{ with ` + templateQuery(b.recent("index_change_hurt_earlier_pages_per_call"), "change") + ` }}{{ . | first | value | printf "%.0f" }} before, {{ end }}{{ printf "%.0f" $value }} after`,
			`{{- with ` + templateQuery(b.newest("index_change_hurt_info"), "change") + ` }}{{ with (first .).Labels }}`,
			`Query: {{ or .query "not known" }}{{ if .undo }}`,
			`To undo the change:`,
			fmt.Sprintf(`{{ reReplaceAll %q ";\n" .undo }}{{ end }}{{ with .advice }}`, metrics.StatementSeparator),
			`Advice: {{ . }}{{ end }}{{ end }}{{ end }}`,
			"The status page has the table's other statements, which the change may have helped.",
		},
	}}
}

func (b Builder) tableAlerts() []alert {
	// A poll that is busy by day is still a poll.
	isPolled := "and " + over("last_over_time", b.Series(metrics.Name("table_polled")), b.hour())
	dead, live := b.gauge("table_dead_rows"), b.gauge("table_live_rows")
	const deadRows = `Dead rows: {{ printf "%.0f" $value }}`

	// An age that never falls is one snapshot; a busy standby's rises and falls.
	old := func(age string) string {
		return fmt.Sprintf("%s >= %d and %s == 0", over("last_over_time", age, b.maxGap()), oldTransactions, over("resets", age, b.Window))
	}
	age := metrics.Name("oldest_snapshot_age_transactions")

	week := 7 * b.GrowthPeriod
	weekAgo := func(name string) string {
		return fmt.Sprintf("last_over_time(%s[%s] offset %s)", b.Series(metrics.Name(name)), duration(b.Window), duration(week))
	}
	return []alert{{
		name: "PgflatlineVacuumBehind", severity: warning, dashboard: RelationsDashboard,
		comment:     "A polled table has more dead rows than autovacuum should leave.",
		expr:        lines(fmt.Sprintf("%s >= clamp_min(%v * %s, %d)", dead, deadShare, live, manyRows), isPolled),
		summary:     "A polled table is full of dead rows, which every poll has to pass.",
		description: b.describePolled("VACUUM the table, and lower its autovacuum thresholds.", deadRows),
	}, {
		name: "PgflatlineOldSnapshot", severity: warning, dashboard: RelationsDashboard,
		comment: "A polled table's dead rows are many or growing, while the age of the oldest snapshot never falls.",
		expr: lines(
			fmt.Sprintf("%s >= %d", dead, manyRows),
			fmt.Sprintf("and (%s >= %v * %s or %s > 0)", dead, deadShare, live, over("delta", b.Series(metrics.Name("table_dead_rows")), b.Window)),
			isPolled,
			"and "+b.On()+" ("+old(b.Series(age))+")",
		),
		summary: "An old snapshot keeps vacuum from clearing a polled table.",
		description: b.describePolled("end what holds the snapshot, which the diagnosis names, then VACUUM the table.", deadRows,
			`Held by:{{ range `+templateQuery(old(age+"%[1]s"), "server")+` }} {{ .Labels.holder }}{{ end }}`),
	}, {
		name: "PgflatlineTableOnlyGrows", severity: info, dashboard: RelationsDashboard, hold: (b.GrowthPeriod / 12).Truncate(time.Millisecond),
		comment: fmt.Sprintf("A polled table gained %d rows in %s, and lost none.", manyRows, duration(week)),
		expr: lines(
			fmt.Sprintf("%s - %s >= %d", live, weekAgo("table_live_rows"), manyRows),
			fmt.Sprintf("and %s == %s", b.gauge("table_rows_deleted_total"), weekAgo("table_rows_deleted_total")),
			isPolled,
		),
		summary: "A polled table only grows: nothing is ever deleted from it.",
		description: b.describeWithCommand(b.purgeCommand(), "if the table has finished rows that nobody needs, get a script that purges them. The command deletes nothing itself.",
			b.readerText(), `Rows added in the last `+duration(week)+`: {{ printf "%.0f" $value }}`),
	}}
}
