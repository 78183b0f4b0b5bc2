package dashboards

import (
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

// spans selects a span counter. Its target labels are those of whatever received the spans, so the selector does not apply. A span may name no database.
func spans(name string) string { return metrics.Name("span_"+name+"_total") + `{datname=~"$datname|"}` }

// toChosenServers leaves out the spans whose address is that of another server. Those with an unknown address stay.
func (q queries) toChosenServers(expr string) string {
	return fmt.Sprintf("%s unless on (server_address) (%s unless on (server_address) %s)", expr, metrics.Name("address_info"), q.ofServer("address_info"))
}

func (q queries) traces() definition {
	span := func(name string) string { return by("sum", "fingerprint", q.toChosenServers(overRange(spans(name)))) }
	server := func(counter string) string {
		return by("sum", "fingerprint", q.withLabels(overRange(q.statement(counter+"_total")), "fingerprint")) + " and on (fingerprint) " + metrics.Name("span_info")
	}
	texts := "topk by (fingerprint) (1, " + metrics.Name("span_info") + ")"
	duration := q.toChosenServers(q.Rate(spans("duration_seconds")))
	untraced := q.withLabels(overRange(q.statement("exec_seconds_total")), "query, fingerprint") + " > 0 unless on (fingerprint) (" + q.toChosenServers(metrics.Name("span_calls_total")) + ")"

	return definition{
		uid: rules.TracesDashboard, title: "Traces", from: "now-1h",
		description: "Database calls by total span time, beside what the server says that they cost.",
		panels: []panel{
			tablePanel(panelInfo{"Queries by total span time", "Times are seconds per second over the range. Bad: a quick query at the top because it never stops, or a wide gap, which is the network, a pooler or the client.", 24, 10},
				"No spans: see the tracing page of the manual",
				column{title: "query", label: "query", expr: texts},
				valueColumn("span time", units.Short, span("duration_seconds")), valueColumn("server time", units.Short, server("exec_seconds")),
				valueColumn("calls", units.OpsPerSecond, span("calls")), valueColumn("server calls", units.OpsPerSecond, server("calls")),
				calculatedColumn("mean span", units.Seconds, "span time", "/", "calls"),
				calculatedColumn("server mean", units.Seconds, "server time", "/", "server calls"),
				calculatedColumn("gap per call", units.Seconds, "mean span", "-", "server mean"),
				valueColumn("errors", units.OpsPerSecond, span("errors")), labelColumn("fingerprint", "fingerprint", 150)),
			timeSeriesPanel(panelInfo{"Span time by query", "Seconds per second. Bad: a high, flat line.", 12, 9}, units.Short,
				line{"{{query}} ({{fingerprint}})", fmt.Sprintf("%s * on (fingerprint) group_left (query) %s and on (fingerprint) topk(%d, sum by (fingerprint) (rate(%s[$__range] @ end())))",
					by("sum", "fingerprint", duration), texts, 2*top, spans("duration_seconds"))}),
			timeSeriesPanel(panelInfo{"Span time by service", "Seconds per second. Bad: a service that is idle by its own account, but not here.", 12, 9}, units.Short,
				line{"{{service}}", by("sum", "service", duration) + ` and on (service) ` + metrics.Name("span_calls_total") + `{fingerprint!="other"}`},
				line{"queries without a series", "sum(" + q.Rate(metrics.Name("span_duration_seconds_total")+`{fingerprint="other"}`) + ")"}),
			tablePanel(panelInfo{"Busy on the server, with no span", "Bad: a costly query here. It is often a background poller, which needs a span around each poll.", 24, 9}, "None seen",
				slices.Concat([]column{q.queryColumn(""), valueColumn("server time", units.Short, topRows(untraced))}, q.entryColumns())...),
		},
	}
}
