package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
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
