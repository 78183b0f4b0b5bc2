package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/rules"
)

// The values of the verdict, in the order of their weight.
const (
	verdictClear = iota
	verdictOtherAlert
	verdictUnmeasured
	verdictBlind
	verdictFindings
)

func (q queries) flatLine() definition {
	findings, key := q.statement(rules.Finding), q.statementKey()
	servers := variableMatchers(q.server...)
	blind := fmt.Sprintf("(%s == 1 or %s == 0 or %s == 0 and %s)", q.ofServer("blind"), q.ofServer("source_success"), q.Series("up", servers...), q.Exporters(servers...))
	alerts := q.Series("ALERTS", append(servers, `alertname=~"Pgflatline.+"`, `alertstate="firing"`, `severity!="info"`)...)
	// "All clear" needs evidence: recorded figures for every server that is up.
	unmeasured := fmt.Sprintf("(%s unless on (%s) %s)", q.ofServer("up"), list(q.server), q.Recorded(rules.CallsPerSecond))
	verdict := fmt.Sprintf("%d * group(%s) or %d * group(%s) or %d * group(%s) or %d * group(%s) or %d * group(%s) or vector(%[5]d)",
		verdictFindings, findings+" or "+q.recorded(rules.EndToEnd), verdictBlind, blind, verdictUnmeasured, unmeasured, verdictOtherAlert, alerts,
		verdictClear, q.recorded(rules.CallsPerSecond))
	words := map[string]dashboard.ValueMappingResult{}
	for value, text := range []string{"All clear", "An alert is firing", "No figures: are the rules loaded?", "Cannot see", "Flat line found"} {
		words[fmt.Sprint(value)] = dashboard.ValueMappingResult{Text: &text}
	}

	// A statement that was absent for much of the range has no floor, however high it ran.
	samples := by("max", key, "count_over_time("+q.recorded(rules.BusyCores)+"[$__range])")
	floor := func(r rules.Record) string {
		return by("max", key, "quantile_over_time(0.1, "+q.recorded(r)+"[$__range])")
	}
	baseline := fmt.Sprintf("topk(%d, %s > 0 and %s >= on (%s) group_left () 0.9 * %s)", rows, floor(rules.BusyCores), samples, list(q.server), by("max", list(q.server), samples))
	busy := q.statement(rules.BusyCores)

	return definition{
		uid: rules.FlatLineDashboard, title: "Flat line", from: "now-6h",
		description: "Is any query working hard to return nothing, and what is the baseline made of?",
		panels: []panel{
			statPanel(panelInfo{"Is anything wrong?", "Bad: anything but All clear. For Cannot see, run pgflatline check.", 9, 4},
				units.NoUnit, verdict, "green", threshold{verdictOtherAlert, "orange"}, threshold{verdictFindings, "red"}).
				ColorMode(common.BigValueColorModeBackground).
				Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: words}}}),
			statPanel(panelInfo{"Findings", "Statements that meet the rule now. Bad: one or more.", 5, 4},
				units.Short, fmt.Sprintf("count(%s) or 0 * group(%s)", findings, busy), "green", threshold{1, "red"}),
			statPanel(panelInfo{"Cores used by findings", "The findings' execution seconds per second. Bad: half a core or more.", 5, 4},
				units.Short, fmt.Sprintf("sum(%s and %s) or 0 * group(%[1]s)", busy, findings), "text", threshold{q.Thresholds.BusyCores, "red"}).Decimals(2),
			statPanel(panelInfo{"Findings' share of pages", "The findings' part of all exported statements' pages. Bad: more than a tenth.", 5, 4},
				units.PercentUnit, fmt.Sprintf("(sum(%s) or vector(0)) / (sum(%s) > 0)", findings, q.statement(rules.PagesPerSecond)), "text", threshold{0.1, "red"}),
			tablePanel(panelInfo{"Findings, costliest first", "Bad: any row. Click a query for its history, or run pgflatline diagnose --queryid=ID.", 24, 7}, "None seen",
				q.statementColumns(valueColumn("busy cores", units.Short, busy+" and "+findings),
					valueColumn("pages per call", units.Short, q.statement(rules.PagesPerCall)),
					valueColumn("rows per call", units.Short, q.statement(rules.RowsPerCall)),
					valueColumn("calls", units.OpsPerSecond, q.statement(rules.CallsPerSecond)))...),
			timeSeriesPanel(panelInfo{"Pages against rows", "A call's pages and rows, for the statements with the most pages. Bad: pages in the hundreds, rows near zero.", 12, 9}, units.Short,
				line{"pages: {{query}}", q.withText(topOverRange(q.statement(rules.PagesPerCall), key, q.recorded(rules.PagesPerSecond)))},
				line{"rows: {{query}}", q.withText(topOverRange(q.statement(rules.RowsPerCall), key, q.recorded(rules.PagesPerSecond)))}).
				ScaleDistribution(common.NewScaleDistributionConfigBuilder().Type(common.ScaleDistributionSymlog).Log(10).LinearThreshold(1)).
				OverrideByQuery("B", []dashboard.DynamicConfigValue{{Id: "custom.lineStyle", Value: map[string]any{"fill": "dash", "dash": []int{6, 6}}}}),
			timeSeriesPanel(panelInfo{"Busy cores by statement", "Execution seconds per second, stacked. Bad: a band that is as thick at night as by day.", 12, 9}, units.Short,
				line{"{{query}}", q.withText(topOverRange(busy, key, q.recorded(rules.BusyCores)))},
				line{"not exported", "sum(" + rate(q.ofServer("omitted_statement_exec_seconds_total")) + ")"}).
				FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal)),
			tablePanel(panelInfo{"What the baseline is made of", "Statements by the load that never goes away: the level that they were above for nine tenths of the range. Bad: a high floor with no rows.", 24, 9}, "No steady load",
				q.statementColumns(valueColumn("floor, cores", units.Short, baseline),
					valueColumn("floor, pages", units.CountsPerSecond, floor(rules.PagesPerSecond)),
					valueColumn("peak, cores", units.Short, by("max", key, "max_over_time("+q.recorded(rules.BusyCores)+"[$__range])")),
					valueColumn("rows per call", units.Short, q.statement(rules.RowsPerCall)))...),
		},
	}
}
