package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

// spans selects a span counter. Spans belong to whatever received them, not to
// a server, so neither the server's variables nor the selector apply. They may name no database.
func (queries) spans(name string) string {
	return metrics.Name("span_"+name+"_total") + `{datname=~"$datname|", fingerprint!="other"}`
}

func (q queries) traces() definition {
	span := func(name string) string { return by("sum", "fingerprint", overRange(q.spans(name))) }
	key := q.statementKey()
	info := "last_over_time(" + q.statementMetric("info") + "[$__range])"
	fingerprints := fmt.Sprintf("topk by (%s) (1, %s)", key, by("max", key+", fingerprint", info))
	server := func(name string) string {
		return by("sum", "fingerprint", fmt.Sprintf("%s * on (%s) group_left (fingerprint) %s", by("max", key, overRange(q.statementMetric(name+"_total"))), key, fingerprints))
	}
	texts := "topk by (fingerprint) (1, max by (fingerprint, query) (last_over_time(" + metrics.Name("span_info") + "[$__range])))"
	withText := func(expr string) string {
		return fmt.Sprintf(`label_replace((%s) * on (fingerprint) group_left (query) %s, "query", "(no text)", "query", "")`, expr, texts)
	}
	ranked := fmt.Sprintf("topk(%d, %s > 0)", rows, span("duration_seconds"))
	value := func(title, unit, expr string) column {
		return valueColumn(title, unit, withText(fmt.Sprintf("(%s) and %s", expr, ranked)))
	}
	spanMean := fmt.Sprintf("%s / (%s > 0)", span("duration_seconds"), span("calls"))
	serverMean := fmt.Sprintf("%s / (%s > 0)", server("exec_seconds"), server("calls"))
	untraced := fmt.Sprintf("topk(%d, %s > 0 and on (%s) (%s unless on (fingerprint) %s > 0))", rows,
		by("max", key, overRange(q.statementMetric("exec_seconds_total"))), key, fingerprints, span("calls"))
	duration := rate(q.spans("duration_seconds"))

	return definition{
		uid: rules.TracesDashboard, title: "Traces", from: "now-1h",
		description: "Database calls by total span time, beside what the server says that they cost.",
		panels: []panel{
			tablePanel(panelInfo{"Queries by total span time", "Times are seconds per second over the range. Bad: a quick query at the top because it never stops, or a wide gap, which is the network, a pooler or the client.", 24, 10},
				"No spans: see the tracing page of the manual",
				labelColumn("query", "query", 0),
				value("span time", units.Short, span("duration_seconds")),
				value("server time", units.Short, server("exec_seconds")),
				value("calls", units.OpsPerSecond, span("calls")),
				value("mean span", units.Seconds, spanMean),
				value("gap per call", units.Seconds, spanMean+" - "+serverMean),
				value("errors", units.PercentUnit, fmt.Sprintf("%s / (%s > 0)", span("errors"), span("calls"))),
				labelColumn("fingerprint", "fingerprint", 150)),
			timeSeriesPanel(panelInfo{"Span time by query", "Seconds per second. Bad: a high, flat line.", 12, 9}, units.Short,
				line{"{{query}}", withText(fmt.Sprintf("%s and topk(%d, sum by (fingerprint) (rate(%s[$__range] @ end())))", by("sum", "fingerprint", duration), top, q.spans("duration_seconds")))}),
			timeSeriesPanel(panelInfo{"Span time by service", "Seconds per second. Bad: a service that is idle by its own account, but not here.", 12, 9}, units.Short,
				line{"{{service}}", by("sum", "service", duration)},
				line{"queries without a series", "sum(" + rate(metrics.Name("span_duration_seconds_total")+`{fingerprint="other"}`) + ")"}),
			tablePanel(panelInfo{"Busy on the server, with no span", "Bad: a costly query here. It is often a background poller, which needs a span around each poll.", 24, 9}, "None seen",
				q.statementColumns(valueColumn("server time", units.Short, untraced),
					valueColumn("calls", units.OpsPerSecond, by("max", key, overRange(q.statementMetric("calls_total")))))...),
		},
	}
}
