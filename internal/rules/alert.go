package rules

import (
	"fmt"

	"github.com/prometheus/common/model"
)

type severity string

const (
	info     severity = "info"
	warning  severity = "warning"
	critical severity = "critical"
)

// alert is the shape that every alert has.
type alert struct {
	name     string
	severity severity
	expr     string
	// summary is fixed text, so that it can head a group of alerts.
	summary string
	// description is a template: where, what, the figures, and what to do next.
	description string
}

func (p pack) alert(a alert) rule {
	return rule{
		Alert:       a.name,
		Expr:        a.expr,
		For:         model.Duration(p.For),
		Labels:      map[string]string{"severity": string(a.severity)},
		Annotations: map[string]string{"summary": a.summary, "description": a.description},
	}
}

// bindSelector sets $selector to matchers for all the labels of the alert's series.
// Values are quoted in ASCII because PromQL refuses a bare U+FFFD, which stands
// for an invalid byte in a name. Only Prometheus 3 has label names that need quotes.
const bindSelector = `{{- $selector := "" -}}
{{- range $name, $text := $labels -}}
  {{- if not (match "^[a-zA-Z_][a-zA-Z0-9_]*$" $name) }}{{ $name = printf "%+q" $name }}{{ end -}}
  {{- if ne $name "__name__" }}{{ $selector = printf "%s%s=%+q," $selector $name $text }}{{ end -}}
{{- end -}}`

// figure prints a recorded value for the alert's series, after bindSelector. Counting
// labels leaves out another target that has all of this one's labels and more.
func (p pack) figure(r record, format string) string {
	return fmt.Sprintf(`{{ range printf "%s{%%s}" $selector | query }}`+
		`{{ if eq (len .Labels) (len $labels) }}{{ printf %q .Value }}{{ end }}{{ else }}?{{ end }}`, p.name(r), format)
}

// queryText prints the statement's text, after bindSelector.
func (p pack) queryText() string {
	lookup := over("last_over_time", statementInfo+`{%squery!=''}`, p.Window)
	return fmt.Sprintf(`{{ with printf %q $selector | query }}{{ . | sortByLabel "query" | first | label "query" }}`, lookup) +
		`{{ else }}text unavailable; look for queryid {{ $labels.queryid }} in pg_stat_statements{{ end }}`
}
