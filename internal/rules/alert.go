package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

type severity string

const (
	info     severity = "info"
	warning  severity = "warning"
	critical severity = "critical"
)

// alert has the fields that every alert needs.
type alert struct {
	name     string
	severity severity
	// comment stands above it in the file, and says what its expression means.
	comment string
	expr    string
	// summary is fixed text, so that it can head a group of alerts.
	summary string
	// description is templates, a line each: where, what, the figures, and what to do next.
	description []string
	// dashboard is FlatLineDashboard unless it is set.
	dashboard string
	// address has the labels by which the status page knows the alert's subject, if it has a row there.
	address []string
	// topLevel adds toplevel="true", so that the alert has all the labels of its statement's counters.
	topLevel bool
	// hold replaces Options.For and the usual keep_firing_for. It is for what changes over days.
	hold time.Duration
	// prompt shortens Options.For to a fifth of the window. It is for what the exporter has already waited for.
	prompt bool
}

// The dashboards' uids.
const (
	FlatLineDashboard  = "pgflatline-flat-line"
	QueryDashboard     = "pgflatline-query"
	RelationsDashboard = "pgflatline-relations"
	QueuesDashboard    = "pgflatline-queues"
	TracesDashboard    = "pgflatline-traces"
)

func (b Builder) alertRules(alerts ...[]alert) (rules []rule) {
	for _, a := range slices.Concat(alerts...) {
		labels := map[string]string{"severity": string(a.severity)}
		if a.topLevel {
			labels["toplevel"] = "true"
		}
		wait := cmp.Or(a.hold, b.For)
		if a.prompt {
			wait = min(wait, (b.Window / 5).Truncate(time.Millisecond))
		}
		rules = append(rules, rule{
			Alert: a.name, comment: a.comment, Expr: a.expr, Labels: labels,
			For: model.Duration(wait), KeepFiring: model.Duration(cmp.Or(a.hold, b.maxGap())),
			Annotations: annotations{a.summary, lines(a.description...), b.runbookURL(a.name), b.dashboardURL(cmp.Or(a.dashboard, FlatLineDashboard)), b.pageURL(a.address)},
		})
	}
	return rules
}

// runbookURL may use any exporter's runbooks, since they are all the same.
func (b Builder) runbookURL(alert string) string {
	anchor := "#" + strings.ToLower(alert)
	if b.RunbookURL != "" {
		return b.RunbookURL + anchor
	}
	return fmt.Sprintf(`{{ with query %q }}{{ . | first | label "external_url" }}/docs/runbooks.md%s{{ end }}`, over("last_over_time", metrics.Web.Name, b.maxGap()), anchor)
}

// pageURL is the subject's address on the status page of the exporter that watches its server.
func (b Builder) pageURL(address []string) string {
	if address == nil {
		return ""
	}
	url := `{{ . | first | label "external_url" }}/?instance={{ $labels.instance | urlquery }}`
	for _, label := range address {
		url += fmt.Sprintf("{{ with $labels.%s }}&%[1]s={{ . | urlquery }}{{ end }}", label)
	}
	return b.bindSelector("server") + "{{ with " + templateQuery(b.recent("web_info"), "server") + " }}" + url + "{{ end }}"
}

func (b Builder) dashboardURL(uid string) string {
	url := strings.TrimSuffix(b.GrafanaURL, "/") + "/d/" + uid + "?from=now-6h&to=now"
	for _, label := range slices.Concat(b.Labels, []string{"instance", "datname", "queryid"}) {
		url += fmt.Sprintf("{{ with $labels.%s }}&var-%[1]s={{ . | urlquery }}{{ end }}", label)
	}
	return url
}

// server names the alert's server, with its identity labels.
func (b Builder) server() string {
	name := `{{ or $labels.instance "the server" }}`
	for _, label := range b.Labels {
		name += fmt.Sprintf("{{ with $labels.%s }} (%[1]s {{ . }}){{ end }}", label)
	}
	return name
}

// bindSelector sets a template's variable to a selector for the alert's server and labels. Values are
// quoted in ASCII because PromQL refuses a bare U+FFFD, which stands for an invalid byte in a name.
func (b Builder) bindSelector(variable string, labels ...string) string {
	var matchers, values []string
	for _, label := range b.ofServer(labels) {
		matchers, values = append(matchers, label+"=%+q"), append(values, "$labels."+label)
	}
	return fmt.Sprintf(`{{- $%s := printf "{%s}" %s -}}`, variable, strings.Join(matchers, ", "), strings.Join(values, " "))
}

// recent is a query for a metric's last values, with %[1]s where its selector goes.
func (b Builder) recent(metric string) string {
	return over("last_over_time", metrics.Name(metric)+"%[1]s", b.maxGap())
}

// newest is recent for an info metric whose labels change: the current series comes before any that ended a moment ago.
func (b Builder) newest(metric string) string {
	return metrics.Name(metric) + "%[1]s or on () " + b.recent(metric)
}

// templateQuery is a template's pipeline that runs a query, with the selector in a variable.
func templateQuery(query, variable string) string {
	return fmt.Sprintf("printf %q $%s | query", query, variable)
}

// command prints the exporter's "check", "diagnose" or "purge" command for the server, after bindSelector("server"). pipeline may change it.
func (b Builder) command(name, pipeline string) string {
	return fmt.Sprintf(`{{ with %s }}{{ or (. | first | label "%s_command"%s) "pgflatline %[2]s" }}{{ else }}pgflatline %[2]s{{ end }}`,
		templateQuery(b.recent("commands_info"), "server"), name, pipeline)
}

// shellWord prints a label for a shell. Unless it is plain, it goes through pipeline and then between quotes.
func shellWord(label, pipeline string) string {
	return fmt.Sprintf(`{{ if match "^[a-z_][a-z0-9_]*$" $labels.%s }}{{ $labels.%[1]s }}{{ else }}'{{ $labels.%[1]s%s | reReplaceAll "'" %q }}'{{ end }}`, label, pipeline, `'"'"'`)
}

// purgeCommand prints the command for the alert's table, after bindSelector("server").
func (b Builder) purgeCommand() string {
	const quoteName = ` | reReplaceAll "\"" "\"\"" | printf "\"%s\""`
	return b.command("purge", "") + " --database=" + shellWord("datname", "") + " " + shellWord("schemaname", quoteName) + "." + shellWord("relname", quoteName)
}

const runOnExporterHost = "On the exporter's machine, run:"
