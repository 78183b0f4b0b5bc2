package dashboards

import (
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) query() definition {
	// Not a list of values: Grafana replaces one that is not in the list, and would show another statement.
	queryID := dashboard.NewTextBoxVariableBuilder("queryid").Label("queryid").DefaultValue(dashboard.StringOrMap{String: new("")})
	choose := tablePanel(panelInfo{"Choose a statement", "Those with the most buffer hits. Click one to show it above. Bad: many hits for few calls.", 24, 8}, "No statement is exported",
		q.statementColumns(valueColumn("buffer hits", units.CountsPerSecond, topRows(q.statementRate("shared_blocks_hit"))),
			valueColumn("calls", units.OpsPerSecond, q.statementRate("calls")))...)

	q.more = []string{`queryid="$queryid"`}
	calls := q.statementRate("calls")
	pages := q.statementRate("shared_blocks_hit") + " + " + q.statementRate("shared_blocks_read")
	pagesPerCall, rowsPerCall := rules.Ratio("("+pages+")", calls), rules.Ratio(q.statementRate("rows"), calls)
	const who = "{{datname}} as {{user}} on {{instance}}"
	history := func(title, description, unit, expr string) panel {
		return timeSeriesPanel(panelInfo{title, description, 6, 7}, unit, line{who, expr})
	}
	return definition{
		uid: rules.QueryDashboard, title: "Query", from: "now-24h", variables: []cog.Builder[dashboard.VariableModel]{queryID},
		description: "One statement's cause and fix, its history, its services, and whether its pages explain its tables'.",
		panels: []panel{
			tablePanel(panelInfo{"The statement now", "Bad: hundreds of pages per call for no rows.", 24, 4}, "This queryid is not exported now. Choose a statement at the foot of the page.",
				slices.Concat([]column{
					q.queryColumn(q.statement("info")),
					valueColumn("calls", units.OpsPerSecond, calls), valueColumn("pages per call", units.Short, pagesPerCall),
					valueColumn("rows per call", units.Short, rowsPerCall), valueColumn("busy cores", units.Short, q.statementRate("exec_seconds")),
				}, q.entryColumns())...),
			q.adviceTable(5, "It is not a finding", q.inDatabase("finding_info")+" and "+q.On("datname", "fingerprint")+" "+q.statement("in_finding")),
			timeSeriesPanel(panelInfo{"Pages per call, over four weeks", "Bad: a steady climb, which is a table that grows under a poll that reads it all.", 12, 8}, units.Short,
				line{who, pagesPerCall}).TimeFrom("28d"),
			timeSeriesPanel(panelInfo{"Do the numbers agree?", "The statement's pages against those of the tables and indexes that it names, shown while it is a finding or close to one. Bad: a wide gap, which means that something else reads those relations too.", 12, 8}, units.CountsPerSecond,
				line{"pages per call × calls per second", "sum(" + pages + ")"},
				line{"its tables and indexes", "sum(" + by("max", list(q.server, []string{"datname"}), q.statement("relations_pages_per_second")) + ")"},
				line{"{{relname}} {{indexrelname}}", by("max", "relname, indexrelname", q.statement("relation_pages_per_second"))}),
			history("Calls", "Bad: the same rate day and night, whatever there is to do.", units.OpsPerSecond, calls),
			history("Rows per call", "Bad: near zero while the pages are high.", units.Short, rowsPerCall),
			history("Pages per call", "Bad: over a hundred for each row returned.", units.Short, pagesPerCall),
			history("Busy cores", "Execution seconds per second. Bad: a flat line above zero.", units.Short, q.statementRate("exec_seconds")),
			timeSeriesPanel(panelInfo{"Services that send the statement", "Calls in spans with its fingerprint, by service. Bad: far fewer than the server's, which means untraced or sampled callers.", 24, 7}, units.OpsPerSecond,
				line{"{{service}}", by("sum", "service", q.toChosenServers(q.Rate(spans("calls")))+" and on (fingerprint) "+q.statement("info"))},
				line{"the server's count", "sum(" + calls + ")"}),
			choose,
		},
	}
}
