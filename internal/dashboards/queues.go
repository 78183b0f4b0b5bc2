package dashboards

import (
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) queues() definition {
	gauge := func(name string) string { return q.inDatabase("queue_" + name) }
	unaccepted := func(name string) string {
		return gauge(name) + " and " + q.On(metrics.TableLabels...) + " " + metrics.Name("queue_accepted") + " == 0"
	}
	highest := func(prefix, name string) line {
		return line{prefix + "{{schemaname}}.{{relname}}", topOverRange(gauge(name), "avg_over_time", gauge(name))}
	}
	table := func(columns ...column) []column {
		return slices.Concat([]column{labelColumn("queue", "relname", 0)}, columns, []column{labelColumn("schema", "schemaname", 90)}, q.serverColumns())
	}
	state := valueColumn("state", units.NoUnit, gauge("state"))
	state.words = map[int]string{}
	for _, s := range detect.QueueStates {
		state.words[metrics.QueueStateValue(s)] = string(s)
	}
	yesOrNo := func(title, name string) column {
		c := valueColumn(title, units.NoUnit, gauge(name))
		c.words = map[int]string{0: "no", 1: "yes"}
		return c
	}

	return definition{
		uid: rules.QueuesDashboard, title: "Queues", from: "now-6h",
		description: "Does each queue drain, how deep and how old is it, and what do its polls cost?",
		panels: []panel{
			q.verdictPanel(12), q.troubledQueuesPanel(6),
			statPanel(panelInfo{"Queues not shown", "Those past --queues.limit, which raise no alert. The worst are shown first. Bad: any, if all that are shown are stalled or late.", 6, 4},
				units.Short, "sum("+q.ofServer("omitted_queues")+")", "text"),
			tablePanel(panelInfo{"Queues, worst first", "Depth and age need --queues.measure, and the status page says why one is missing. A capped queue is at least that deep. Bad: stalled or late.", 24, 8}, "None seen",
				table(state, valueColumn("depth", units.Short, gauge("depth")), yesOrNo("capped", "depth_capped"), valueColumn("oldest due", units.Seconds, gauge("oldest_age_seconds")),
					valueColumn("rows in", units.CountsPerSecond, gauge("inserts_per_second")), valueColumn("rows taken", units.CountsPerSecond, gauge("taken_per_second")),
					valueColumn("polls", units.OpsPerSecond, gauge("polls_per_second")), yesOrNo("accepted", "accepted"),
					column{title: "known from", label: "basis", width: 130, expr: fmt.Sprintf(`label_replace(%s, "basis", "$1", "library", "(.+)")`, gauge("info"))})...),
			tablePanel(panelInfo{"Stalled", "Rows arrive, and nothing takes them. Bad: any row. The runbook says what to do for each reason.", 12, 5}, "None seen",
				table(column{title: "reason", label: "reason", expr: unaccepted("stall_info")}, labelColumn("last client", "last_client", 130), labelColumn("snapshot held by", "holder", 0))...),
			tablePanel(panelInfo{"Late", "The oldest due row is older than the queue's max_age. Bad: any row.", 12, 5}, "None seen",
				table(column{title: "lane", label: "lane", expr: unaccepted("late_info")})...),
			timeSeriesPanel(panelInfo{"Age of the oldest due row", "It needs --queues.measure. Bad: a steady climb, or a line above its max_age.", 8, 8}, units.Seconds,
				highest("", "oldest_age_seconds"),
				line{"max_age: {{schemaname}}.{{relname}}", topOverRange(gauge("max_age_seconds"), "avg_over_time", gauge("oldest_age_seconds"))}),
			timeSeriesPanel(panelInfo{"Depth", "Waiting rows that are due. It needs --queues.measure. Bad: a climb. It ends flat where the count is capped.", 8, 8}, units.Short, highest("", "depth")),
			timeSeriesPanel(panelInfo{"Rows in against rows taken", "Bad: more in than taken, for long.", 8, 8}, units.CountsPerSecond,
				highest("in: ", "inserts_per_second"),
				line{"taken: {{schemaname}}.{{relname}}", topOverRange(gauge("taken_per_second"), "avg_over_time", gauge("inserts_per_second"))}),
			timeSeriesPanel(panelInfo{"Polls", "Bad: a fall to zero while rows arrive, or far more polls than rows taken.", 8, 8}, units.OpsPerSecond, highest("", "polls_per_second")),
			timeSeriesPanel(panelInfo{"Pages of the polls", "Bad: a climb while the polls stay level.", 8, 8}, units.CountsPerSecond, highest("", "pages_per_second")),
			timeSeriesPanel(panelInfo{"Cores used by the polls", "Execution seconds per second. Bad: as many by night as by day.", 8, 8}, units.Short, highest("", "busy_cores")),
			timeSeriesPanel(panelInfo{"Dead rows", "Bad: a climb that no vacuum ends.", 12, 8}, units.Short, highest("", "dead_rows")),
			timeSeriesPanel(panelInfo{"Growth", "Rows inserted less rows deleted, or zero while the table shrinks. Bad: always above zero, for nothing is then purged.", 12, 8}, units.CountsPerSecond,
				line{"{{schemaname}}.{{relname}}", "clamp_min(" + highest("", "growth_rows_per_second").expr + ", 0)"}),
			tablePanel(panelInfo{"Polling for nothing", "The shares are of the whole server. The savings come from one poll a second for each worker. Bad: any row.", 24, 5}, "None seen",
				table(valueColumn("empty polls", units.OpsPerSecond, unaccepted("idle_polls_per_second")),
					valueColumn("share of calls", units.PercentUnit, gauge("idle_calls_ratio")), valueColumn("share of time", units.PercentUnit, gauge("idle_time_ratio")),
					valueColumn("polls to save", units.OpsPerSecond, gauge("idle_avoidable_polls_per_second")), valueColumn("cores to save", units.Short, gauge("idle_avoidable_cores")))...),
		},
	}
}

func (q queries) troubledQueuesPanel(width uint32) panel {
	return statPanel(panelInfo{"Stalled or late queues", "Those that are not accepted. The Queues dashboard names them. Bad: one or more.", width, 4}, units.Short,
		fmt.Sprintf("count(%s >= %d and %s == 0) or 0 * group(%s)", q.ofServer("queue_state"), metrics.QueueStateValue(detect.Late), metrics.Name("queue_accepted"), q.ofServer("omitted_queues")),
		"green", threshold{1, "red"})
}
