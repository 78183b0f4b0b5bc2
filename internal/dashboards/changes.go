package dashboards

import (
	"fmt"
	"slices"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/units"
	"github.com/prometheus/common/model"
)

// changeMarks is a Prometheus annotation, whose fields the SDK lacks. A series' value is the time of its mark.
func (q queries) changeMarks() object {
	return object{
		"name": "Index changes", "datasource": datasource, "enable": true, "iconColor": "orange",
		"expr": "1000 * " + q.inDatabase("index_change_timestamp_seconds"), "useValueForTime": true,
		"titleFormat": "Index {{indexrelname}}: {{reason}}", "textFormat": "{{schemaname}}.{{relname}} in {{datname}} on {{instance}}",
	}
}

// savingsPanel adds up each saving at fixed steps, so that a cure counts only for the part of the range in which it held.
func (q queries) savingsPanel() panel {
	step := min(q.Window/5, time.Minute).Truncate(time.Millisecond)
	steps := func(metric string) string {
		return fmt.Sprintf("%s[$__range:%s]", q.inDatabase("index_change_saved_"+metric), model.Duration(step))
	}
	total := func(metric string) string {
		return fmt.Sprintf("%v * sum_over_time(%s)", step.Seconds(), steps(metric))
	}
	return tablePanel(panelInfo{"What each cure saved", "Index changes that helped, and their savings over this time range. Cores are the mean since the change. Bad: no row for an index that was made as a fix; the status page says why.", 24, 6}, "No index change has helped",
		slices.Concat([]column{
			labelColumn("index", "indexrelname", 0), labelColumn("change", "reason", 90), labelColumn("table", "relname", 0),
			valueColumn("pages saved", units.Short, total("pages_per_second")), valueColumn("core time saved", units.Seconds, total("cores")),
			valueColumn("cores saved", units.Short, "avg_over_time("+steps("cores")+")"), labelColumn("schema", "schemaname", 90),
		}, q.serverColumns())...)
}
