package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) query() definition {
	texts := by("max", "query, queryid", "last_over_time("+q.statementMetric("info")+"[$__range])")
	pages := by("max", "queryid", "avg_over_time("+q.recorded(rules.PagesPerSecond)+"[$__range])")
	// The busiest comes first, and so is chosen when no link says otherwise.
	pick := variable("queryid", "query", fmt.Sprintf(`query_result(sort_desc(label_replace(%s * on (queryid) group_left () %s, "query", "(no text)", "query", "")))`, texts, pages)).
		Regex(`/query="(?<text>.*)", ?queryid="(?<value>-?\d+)"/`)

	q.more = []string{`queryid="$queryid"`}
	who := "{{datname}} as {{user}} on {{instance}}"
	history := func(f panelInfo, unit string, r rules.Record) panel {
		return timeSeriesPanel(f, unit, line{who, q.statement(r)})
	}
	fingerprints := by("group", "fingerprint", q.statementMetric("info"))
	return definition{
		uid: rules.QueryDashboard, title: "Query", from: "now-24h", variables: []*dashboard.QueryVariableBuilder{pick},
		description: "One statement's history, its services, and whether its pages explain its tables'.",
		panels: []panel{
			tablePanel(panelInfo{"The statement now", "Bad: hundreds of pages per call for no rows. Then run pgflatline diagnose --queryid=$queryid.", 24, 4}, "Not exported now",
				q.statementColumns(valueColumn("pages", units.CountsPerSecond, q.statement(rules.PagesPerSecond)),
					valueColumn("pages per call", units.Short, q.statement(rules.PagesPerCall)),
					valueColumn("rows per call", units.Short, q.statement(rules.RowsPerCall)),
					valueColumn("calls", units.OpsPerSecond, q.statement(rules.CallsPerSecond)))...),
			timeSeriesPanel(panelInfo{"Pages per call, over four weeks", "Bad: a steady climb, which is a table that grows under a poll that reads it all.", 12, 8}, units.Short,
				line{who, q.statement(rules.PagesPerCall)}).TimeFrom("28d"),
			timeSeriesPanel(panelInfo{"Do the numbers agree?", "The statement's pages against those of the tables and indexes that it names, shown while it is a finding or close to one. Bad: a wide gap, which means that something else reads those relations too.", 12, 8}, units.CountsPerSecond,
				line{"pages per call × calls per second", "sum(" + q.statement(rules.PagesPerSecond) + ")"},
				line{"its tables and indexes", "sum(" + by("max", list(q.server, []string{"datname"}), q.statementMetric("relations_pages_per_second")) + ")"},
				line{"{{relname}} {{indexrelname}}", by("max", "relname, indexrelname", q.statementMetric("relation_pages_per_second"))}),
			history(panelInfo{"Calls", "Bad: the same rate day and night, whatever there is to do.", 6, 7}, units.OpsPerSecond, rules.CallsPerSecond),
			history(panelInfo{"Rows per call", "Bad: near zero while the pages are high.", 6, 7}, units.Short, rules.RowsPerCall),
			history(panelInfo{"Pages per call", "Bad: over a hundred for each row returned.", 6, 7}, units.Short, rules.PagesPerCall),
			history(panelInfo{"Busy cores", "Execution seconds per second. Bad: a flat line above zero.", 6, 7}, units.Short, rules.BusyCores),
			timeSeriesPanel(panelInfo{"Services that send the statement", "Calls in spans with its fingerprint, by service. Bad: far fewer than the server's, which means untraced or sampled callers.", 24, 7}, units.OpsPerSecond,
				line{"{{service}}", by("sum", "service", rate(q.spans("calls"))+" and on (fingerprint) "+fingerprints)},
				line{"the server's count", "sum(" + q.statement(rules.CallsPerSecond) + ")"}),
		},
	}
}
