// Package metrics is the catalog of metric and label names, and turns a monitor.Snapshot into series.
package metrics

import (
	"iter"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/spans"
)

const prefix = "pgflatline_"

// A Family describes one metric.
type Family struct {
	Name, Help string
	Type       dto.MetricType
	Labels     []string
}

// Reload is about the process and not a server.
var Reload = Family{
	Name: prefix + "config_last_reload_successful", Type: dto.MetricType_GAUGE,
	Help: "Whether the config file and the accept file were valid when they were last read. At /metrics only, with either file.",
}

// Refused is about the OTLP receiver.
var Refused = Family{
	Name: prefix + "otlp_refused_requests_total", Type: dto.MetricType_COUNTER, Labels: []string{"reason"},
	Help: "OTLP requests that were refused: malformed, too_large or unsupported, whose spans are lost; or busy or stalled, which senders retry. At /metrics only.",
}

// Web is about the process too.
var Web = Family{
	Name: prefix + "web_info", Type: dto.MetricType_GAUGE, Labels: []string{"external_url"},
	Help: "Where a browser reaches the exporter, for the alerts' links to its status page and its runbooks. Only with --web.external-url.",
}

var groups = []anyMetricGroup{
	serverMetrics, serverInfoMetrics, addressMetrics, commandMetrics, blindMetrics, sourceMetrics, databaseMetrics, xminHolderMetrics,
	statementTableMetrics, statementMetrics, statementInfoMetrics, statementRelationMetrics, indexMetrics, tableMetrics,
	exemptMetrics, findingCountMetrics, findingMetrics, openFindingMetrics, inFindingMetrics, findingInfoMetrics, unexplainedMetrics, unexplainedInfoMetrics,
	endToEndMetrics, polledMetrics, changeMetrics, hurtMetrics, hurtInfoMetrics,
	queueCountMetrics, queueMetrics, idlePollingMetrics, queueInfoMetrics, stallInfoMetrics, lateInfoMetrics,
}

// Catalog lists every metric of a server.
func Catalog() []Family {
	var families []Family
	for _, s := range groups {
		families = append(families, s.describe()...)
	}
	return families
}

// Everything lists every metric that the exporter can have.
func Everything() []Family {
	families := append(Catalog(), Reload, Web, Refused)
	for _, m := range spans.Metrics {
		families = append(families, Family{Name: m.Name, Help: m.Help, Type: *m.Type.ToDTO(), Labels: m.Labels})
	}
	return families
}

// Name returns the full name of a metric, given without "pgflatline_". It panics if there
// is no such metric, so that a rule or a dashboard cannot be generated with a misspelt one.
func Name(short string) string {
	name := prefix + short
	if !slices.ContainsFunc(Everything(), func(f Family) bool { return f.Name == name }) {
		panic("no metric is named " + name)
	}
	return name
}

// Render yields a snapshot's series, a metric at a time. Each is good only until the
// next, whose memory it becomes: with the limits off there are hundreds of thousands.
func Render(snapshot *monitor.Snapshot) iter.Seq[*dto.MetricFamily] {
	return func(yield func(*dto.MetricFamily) bool) {
		for _, s := range groups {
			if !s.render(snapshot, yield) {
				return
			}
		}
	}
}
