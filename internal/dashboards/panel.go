package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

type panel = cog.Builder[dashboard.Panel]

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// panelInfo is what every panel has. Its description says what a bad value looks like.
type panelInfo struct {
	title, description string
	// width is out of 24.
	width, height uint32
}

func refID(n int) string { return string(rune('A' + n)) }

func target(n int, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(refID(n)).Datasource(datasource).Expr(expr)
}

// A line is a query of a chart.
type line struct{ legend, expr string }

func timeSeriesPanel(f panelInfo, unit string, lines ...line) *timeseries.PanelBuilder {
	var targets []cog.Builder[variants.Dataquery]
	for n, l := range lines {
		targets = append(targets, target(n, l.expr).Range().LegendFormat(l.legend))
	}
	return timeseries.NewPanelBuilder().Title(f.title).Description(f.description).Span(f.width).Height(f.height).
		Datasource(datasource).Targets(targets).Unit(unit).Min(0).ShowPoints(common.VisibilityModeNever).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone))
}

// A threshold colours the values from its own up.
type threshold struct {
	from   float64
	colour string
}

// statPanel is one number, in base colour below its first step.
func statPanel(f panelInfo, unit, expr, base string, steps ...threshold) *stat.PanelBuilder {
	thresholds := []dashboard.Threshold{{Color: base}}
	for _, s := range steps {
		thresholds = append(thresholds, dashboard.Threshold{Value: &s.from, Color: s.colour})
	}
	return stat.NewPanelBuilder().Title(f.title).Description(f.description).Span(f.width).Height(f.height).
		Datasource(datasource).WithTarget(target(0, expr).Instant()).Unit(unit).GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(thresholds))
}

// A column of a table shows a label, or else the value of a query.
type column struct {
	title, label string
	unit, expr   string
	width        int
	// link, if set, is where a click on the column goes.
	link string
}

func labelColumn(title, label string, width int) column {
	return column{title: title, label: label, width: width}
}

func valueColumn(title, unit, expr string) column {
	return column{title: title, unit: unit, expr: expr, width: 125}
}

// tablePanel is a table, sorted by its first value. Its queries must all have the labels of its label columns and
// no others, not even a metric name, or merging would split their rows.
func tablePanel(f panelInfo, empty string, columns ...column) *table.PanelBuilder {
	builder := table.NewPanelBuilder().Title(f.title).Description(f.description).Span(f.width).Height(f.height).
		Datasource(datasource).Unit(units.NoUnit).NoValue(empty).Filterable(true).Inspect(true)
	values := 0
	for _, c := range columns {
		if c.expr != "" {
			values++
		}
	}
	names, order, n := map[string]string{}, map[string]int{}, 0
	for position, c := range columns {
		field := c.label
		// A missing value is not the table's own "nothing found".
		properties := []dashboard.DynamicConfigValue{{Id: "noValue", Value: "–"}}
		if c.expr != "" {
			if field = "Value"; values > 1 {
				field = fmt.Sprint("Value #", refID(n))
			}
			if n == 0 {
				builder.SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(c.title).Desc(true)})
			}
			builder.WithTarget(target(n, c.expr).Instant().Format(prometheus.PromQueryFormatTable))
			properties, n = append(properties, dashboard.DynamicConfigValue{Id: "unit", Value: c.unit}), n+1
		} else {
			// Else a query ID would be shown as a number, and lose digits.
			properties = append(properties, dashboard.DynamicConfigValue{Id: "unit", Value: units.String})
		}
		if c.width > 0 {
			properties = append(properties, dashboard.DynamicConfigValue{Id: "custom.width", Value: c.width})
		}
		if c.link != "" {
			properties = append(properties, dashboard.DynamicConfigValue{Id: "links", Value: []map[string]string{{"title": "Open the query's history", "url": c.link}}})
		}
		names[field], order[field] = c.title, position
		builder.OverrideByName(c.title, properties)
	}
	return builder.
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: map[string]any{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true}, "renameByName": names, "indexByName": order,
		}})
}
