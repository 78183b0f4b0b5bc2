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
	expr     string
	// summary is fixed text, so that it can head a group of alerts.
	summary string
	// description is templates, a line each: where, what, the figures, and what to do next.
	description []string
	dashboard   string
	// hold replaces Options.For, and is also how long the alert outlasts its cause. It is for what changes over days.
	hold time.Duration
}

// The dashboards' uids.
const (
	FlatLineDashboard  = "pgflatline-flat-line"
	QueryDashboard     = "pgflatline-query"
	RelationsDashboard = "pgflatline-relations"
	TracesDashboard    = "pgflatline-traces"
)

func (p Pack) alert(a alert) rule {
	return rule{
		Alert:      a.name,
		Expr:       a.expr,
		For:        model.Duration(cmp.Or(a.hold, p.For)),
		KeepFiring: model.Duration(a.hold),
		Labels:     map[string]string{"severity": string(a.severity)},
		Annotations: map[string]string{
			"summary": a.summary, "description": lines(append([]string{bindSelector}, a.description...)...),
			"runbook_url": p.RunbookURL + "#" + strings.ToLower(a.name), "dashboard_url": p.dashboardURL(a.dashboard),
		},
	}
}

func (p Pack) dashboardURL(uid string) string {
	url := strings.TrimSuffix(p.GrafanaURL, "/") + "/d/" + uid + "?from=now-6h&to=now"
	for _, label := range slices.Concat(p.Labels, []string{"instance", "datname", "queryid"}) {
		url += fmt.Sprintf("{{ with $labels.%s }}&var-%[1]s={{ . | urlquery }}{{ end }}", label)
	}
	return url
}

// server names the alert's server, with its identity labels.
func (p Pack) server() string {
	name := `{{ or $labels.instance "the server" }}`
	for _, label := range p.Labels {
		name += fmt.Sprintf("{{ with $labels.%s }} (%[1]s {{ . }}){{ end }}", label)
	}
	return name
}

// bindSelector sets $selector to matchers for all the labels of the alert's series.
// Values are quoted in ASCII because PromQL refuses a bare U+FFFD, which stands
// for an invalid byte in a name. Only Prometheus 3 has label names that need quotes.
const bindSelector = `{{- $selector := "" -}}
{{- range $name, $text := $labels -}}
  {{- if not (match "^[a-zA-Z_][a-zA-Z0-9_]*$" $name) }}{{ $name = printf "%+q" $name }}{{ end -}}
  {{- if ne $name "__name__" }}{{ $selector = printf "%s%s=%+q," $selector $name $text }}{{ end -}}
{{- end -}}`

// recordedValue prints a recorded value for the alert's series, after bindSelector. Counting
// labels leaves out another target that has all of this one's labels and more.
func (p Pack) recordedValue(r Record, format string) string {
	return fmt.Sprintf(`{{ range printf "%s{%%s}" $selector | query }}`+
		`{{ if eq (len .Labels) (len $labels) }}{{ printf %q .Value }}{{ end }}{{ else }}?{{ end }}`, p.name(r), format)
}

// queryText prints the statement's text, after bindSelector.
func (p Pack) queryText() string {
	lookup := over("last_over_time", statementInfo()+`{%squery!=''}`, p.Window)
	return fmt.Sprintf(`{{ with printf %q $selector | query }}{{ . | sortByLabel "query" | first | label "query" }}`, lookup) +
		`{{ else }}text unavailable; look for queryid {{ $labels.queryid }} in pg_stat_statements{{ end }}`
}

// relations prints a line on the table and index that the statement reads most, if the exporter knows them.
func (p Pack) relations() string {
	lookup := "topk(1, " + p.lastOverTime(statementRelation()+"{%s}") + ")"
	return fmt.Sprintf(`{{ with printf %q $selector | query }}{{ with (first .).Labels }}`, lookup) +
		`Reads: table {{ .schemaname }}.{{ .relname }}{{ with .indexrelname }}, index {{ . }}{{ end }}{{ end }}` +
		`{{ else }}Reads: not known{{ end }}`
}

// readingQuery prints a line with the text of a finding that reads the alert's table or index, if there is one.
func (p Pack) readingQuery() string {
	lookup := p.lastOverTime(statementInfo()+`{query!=''}`) + " and " + ignoring(metrics.TextLabels, metrics.RelationLabels) + " " + p.lastOverTime(statementRelation()+"{%s}")
	return fmt.Sprintf(`Query: {{ with printf %q $selector | query }}{{ . | sortByLabel "query" | first | label "query" }}{{ else }}not known{{ end }}`, lookup)
}
