package dashboards

import (
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func (q queries) flatLine() definition {
	open := func(metric string) string {
		return q.inDatabase("finding_"+metric) + " and " + metrics.Name("finding_accepted") + " == 0"
	}
	openInfo := q.inDatabase("finding_info") + " and " + q.On(metrics.FindingLabels...) + " " + metrics.Name("finding_open")
	orNone := " or 0 * group(" + q.ofServer("findings") + ")"
	allPages := "sum(" + q.statementRate("shared_blocks_hit") + " + " + q.statementRate("shared_blocks_read") + ")"
	withText := func(metric string) string {
		key := list(q.server, metrics.FindingLabels)
		return fmt.Sprintf("%s * on (%s) group_left (query) topk by (%[2]s) (1, %s)", q.inDatabase("finding_"+metric), key, q.ofServer("finding_info"))
	}
	exec := q.statement("exec_seconds_total")

	return definition{
		uid: rules.FlatLineDashboard, title: "Flat line", from: "now-6h",
		description: "Is any query working hard to return nothing, why, and what is the baseline made of?",
		panels: []panel{
			q.verdictPanel(7),
			statPanel(panelInfo{"Findings", "The servers' findings that are not accepted. Bad: one or more.", 3, 4},
				units.Short, "sum("+q.ofServer("findings")+")", "green", threshold{1, "red"}),
			q.troubledQueuesPanel(4),
			statPanel(panelInfo{"Cores used by findings", "The findings' execution seconds per second. Bad: half a core or more.", 5, 4},
				units.Short, "sum("+open("busy_cores")+")"+orNone, "text", threshold{q.Thresholds.BusyCores, "red"}).Decimals(2),
			statPanel(panelInfo{"Findings' share of pages", "The findings' part of all exported statements' pages. Bad: more than a tenth.", 5, 4},
				units.PercentUnit, "clamp_max(sum("+open("pages_per_second")+") / "+allPages+", 1)"+orNone, "text", threshold{0.1, "red"}),
			tablePanel(panelInfo{"Findings, costliest first", "Bad: any row. Click a query for its history. One that is spread over several entries has no queryid.", 24, 7}, "None seen",
				slices.Concat([]column{
					q.queryColumn(openInfo),
					valueColumn("busy cores", units.Short, open("busy_cores")), valueColumn("pages per call", units.Short, open("pages_per_call")),
					valueColumn("rows per call", units.Short, open("rows_per_call")), valueColumn("calls", units.OpsPerSecond, open("calls_per_second")),
				}, q.entryColumns(), []column{labelColumn("fingerprint", "fingerprint", 150)})...),
			q.adviceTable(8, "None seen", openInfo),
			tablePanel(panelInfo{"Reads that no statement explains", "Long scans that pg_stat_statements does not show. Bad: any row. The runbook says where to find the query for each reason.", 24, 4}, "None seen",
				slices.Concat([]column{
					labelColumn("table", "relname", 0), labelColumn("schema", "schemaname", 130),
					valueColumn("pages", units.CountsPerSecond, q.inDatabase("finding_unexplained_pages_per_second")+" and "+metrics.Name("finding_unexplained_accepted")+" == 0"),
					{title: "likely reason", label: "reason", expr: q.inDatabase("finding_unexplained_info") + " and " + q.On(metrics.TableLabels...) + " " + metrics.Name("finding_unexplained_accepted") + " == 0"},
				}, q.serverColumns())...),
			timeSeriesPanel(panelInfo{"Findings' pages against rows", "A call's pages and rows. Bad: pages in the hundreds, rows near zero.", 12, 9}, units.Short,
				line{"pages: {{query}}", withText("pages_per_call")}, line{"rows: {{query}}", withText("rows_per_call")}).
				ScaleDistribution(common.NewScaleDistributionConfigBuilder().Type(common.ScaleDistributionSymlog).Log(10).LinearThreshold(1)).
				OverrideByQuery("B", []dashboard.DynamicConfigValue{{Id: "custom.lineStyle", Value: object{"fill": "dash", "dash": []int{6, 6}}}}),
			timeSeriesPanel(panelInfo{"Busy cores by statement", "Execution seconds per second, stacked. Bad: a band that is as thick at night as by day.", 12, 9}, units.Short,
				line{"{{query}} ({{queryid}})", q.withLabels("("+topOverRange(q.Rate(exec), "rate", exec)+")", "query")},
				line{"not exported", "sum(" + q.Rate(q.ofServer("omitted_statement_exec_seconds_total")) + ")"}).
				FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal)),
			q.savingsPanel(),
			q.baselinePanel(),
		},
	}
}

// verdictPanel says "All clear" only if every server that was seen in the range says so now.
func (q queries) verdictPanel(width uint32) panel {
	verdict, up, blind := q.ofServer("verdict"), q.ofServer("up"), metrics.VerdictValue(detect.CannotSee)
	expr := fmt.Sprintf("max(\n  %s\n  or %d + 0 * last_over_time(%s[$__range])\n    %s\n  or %[2]d * group(%[5]s == 0 or %s == 0)\n) or vector(%[2]d)",
		verdict, blind, up, q.UnlessReplaced(verdict, up, "$__range"),
		q.ofServer("source_success"), q.Series("up", append(variableMatchers(q.server...), `job=~".*pgflatline.*"`)...))
	words := map[string]dashboard.ValueMappingResult{}
	for v, text := range map[detect.ServerVerdict]string{detect.AllClear: "All clear", detect.Measuring: "Still measuring", detect.CannotSee: "Cannot see", detect.HasFindings: "Needs attention"} {
		words[fmt.Sprint(metrics.VerdictValue(v))] = dashboard.ValueMappingResult{Text: &text}
	}
	return statPanel(panelInfo{"Is anything wrong?", "The worst of the servers' verdicts. Bad: anything but All clear. Needs attention means a flat line, or a queue that is stalled or late. Cannot see also means that a server seen in this range is no longer scraped; else run pgflatline check.", width, 4},
		units.NoUnit, expr, "green", threshold{float64(metrics.VerdictValue(detect.Measuring)), "orange"}, threshold{float64(metrics.VerdictValue(detect.HasFindings)), "red"}).
		ColorMode(common.BigValueColorModeBackground).
		Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: words}}})
}

func (q queries) baselinePanel() panel {
	exec, steps := q.statement("exec_seconds_total"), "[$__range:"+model.Duration(q.Window).String()+"]"
	// A statement counts as idle while it had no series and its server had, however high it ran otherwise.
	floor := fmt.Sprintf("quantile_over_time(0.1, (%s or 0 * rate(%s[$__range] @ end()) and %s %s offset %s)%s) > 0",
		q.Rate(exec), exec, q.On(), metrics.Name("up"), model.Duration(q.Window), steps)
	mean := func(counter string) string { return overRange(q.statement(counter + "_total")) }
	return tablePanel(panelInfo{"What the baseline is made of", "Statements by the load that never goes away: the level that they were above for nine tenths of the range. The rest are means. Bad: a high floor with no rows.", 24, 9}, "No steady load",
		q.statementColumns(valueColumn("floor, cores", units.Short, topRows(floor)),
			valueColumn("cores", units.Short, mean("exec_seconds")), valueColumn("buffer hits", units.CountsPerSecond, mean("shared_blocks_hit")),
			valueColumn("rows", units.CountsPerSecond, mean("rows")), valueColumn("calls", units.OpsPerSecond, mean("calls")))...)
}
