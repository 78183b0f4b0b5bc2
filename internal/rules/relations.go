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

func (p Pack) describeRelation(next string, facts ...string) []string {
	where := `Database {{ $labels.datname }} on ` + p.server() + `, table {{ $labels.schemaname }}.{{ $labels.relname }}` +
		`{{ with $labels.indexrelname }}, index {{ . }}{{ end }}.`
	return slices.Concat([]string{p.bind("server"), p.bind("table", metrics.TableLabels...), where}, facts, []string{"Next: " + next + " " + onItsMachine, p.command("diagnose", "")})
}

// describePolled is describeRelation with the text of a finding or a near miss that reads the table.
func (p Pack) describePolled(next string, facts ...string) []string {
	reader := fmt.Sprintf("%s%%s and %s %s%%s", metrics.Name("statement_info"), p.On(metrics.TopLevelLabels...), metrics.Name("statement_relation_pages_per_second"))
	return p.describeRelation(next, append([]string{queryText(fmt.Sprintf("printf %q $server $table | query", reader))}, facts...)...)
}

func (p Pack) indexAlerts() []rule {
	return []rule{
		p.alert(alert{
			name: "PgflatlineIndexReadEndToEnd", severity: warning, dashboard: RelationsDashboard,
			comment:     "Each scan reads most of an index, for next to nothing. One with a reason is already reported, or is exempt.",
			expr:        p.heavy(p.gauge("index_end_to_end_pages_per_second", `reason=""`)),
			summary:     "An index is read end to end, again and again, for next to nothing.",
			description: p.describePolled("look for a query that skips the index's leading column.", `Pages per second: {{ printf "%.0f" $value }}`),
		}),
		p.alert(alert{
			name: "PgflatlineInvalidIndex", severity: warning, dashboard: RelationsDashboard,
			comment:     "An index is invalid, and is not being built. Only an invalid index has this series.",
			expr:        p.gauge("index_building") + " == 0",
			summary:     "An index is invalid: it slows writes and serves no query.",
			description: p.describePolled("rebuild the index with REINDEX INDEX CONCURRENTLY, or drop it."),
		}),
	}
}

func (p Pack) tableAlerts() []rule {
	// A poll that is busy by day is still a poll.
	isPolled := "and " + over("last_over_time", p.Series(metrics.Name("table_polled")), p.hour())
	dead, live := p.gauge("table_dead_rows"), p.gauge("table_live_rows")
	const deadRows = `Dead rows: {{ printf "%.0f" $value }}`

	// An age that never falls is one snapshot; a busy standby's rises and falls.
	old := func(age string) string {
		return fmt.Sprintf("%s >= %d and %s == 0", over("last_over_time", age, p.grace()), oldTransactions, over("resets", age, p.Window))
	}
	age := metrics.Name("oldest_snapshot_age_transactions")

	week := 7 * p.GrowthPeriod
	weekAgo := func(name string) string {
		return fmt.Sprintf("last_over_time(%s[%s] offset %s)", p.Series(metrics.Name(name)), duration(p.Window), duration(week))
	}
	return []rule{
		p.alert(alert{
			name: "PgflatlineVacuumBehind", severity: warning, dashboard: RelationsDashboard,
			comment:     "A polled table has more dead rows than autovacuum should leave.",
			expr:        lines(fmt.Sprintf("%s >= clamp_min(%v * %s, %d)", dead, deadShare, live, manyRows), isPolled),
			summary:     "A polled table is full of dead rows, which every poll has to pass.",
			description: p.describePolled("VACUUM the table, and lower its autovacuum thresholds.", deadRows),
		}),
		p.alert(alert{
			name: "PgflatlineOldSnapshot", severity: warning, dashboard: RelationsDashboard,
			comment: "A polled table's dead rows are many or growing, while the age of the oldest snapshot never falls.",
			expr: lines(
				fmt.Sprintf("%s >= %d", dead, manyRows),
				fmt.Sprintf("and (%s >= %v * %s or %s > 0)", dead, deadShare, live, over("delta", p.Series(metrics.Name("table_dead_rows")), p.Window)),
				isPolled,
				"and "+p.On()+" ("+old(p.Series(age))+")",
			),
			summary: "An old snapshot keeps vacuum from clearing a polled table.",
			description: p.describePolled("end what holds the snapshot, which the diagnosis names, then VACUUM the table.", deadRows,
				`Held by:{{ range `+lookUp(old(age+"%[1]s"), "server")+` }} {{ .Labels.holder }}{{ end }}`),
		}),
		p.alert(alert{
			name: "PgflatlineTableOnlyGrows", severity: info, dashboard: RelationsDashboard, hold: (p.GrowthPeriod / 12).Truncate(time.Millisecond),
			comment: fmt.Sprintf("A polled table gained %d rows in %s, and lost none.", manyRows, duration(week)),
			expr: lines(
				fmt.Sprintf("%s - %s >= %d", live, weekAgo("table_live_rows"), manyRows),
				fmt.Sprintf("and %s == %s", p.gauge("table_rows_deleted_total"), weekAgo("table_rows_deleted_total")),
				isPolled,
			),
			summary:     "A polled table only grows: nothing is ever deleted from it.",
			description: p.describePolled("find out whether the table's old rows are still needed.", `Rows added in the last `+duration(week)+`: {{ printf "%.0f" $value }}`),
		}),
	}
}
