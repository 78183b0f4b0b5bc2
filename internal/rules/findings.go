package rules

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// exempt is the right side of an "unless": the statements that the exporter says are to raise no alert.
func (p Pack) exempt() string { return "ignoring (reason) " + p.gauge("statement_exempt") }

// findingAlerts are for what only the exporter can judge.
func (p Pack) findingAlerts() []rule {
	// infoLabel prints a label of the info series that goes with the alert's, after bindSelector.
	infoLabel := func(metric, label string) string {
		lookup := p.lastOverTime(metrics.Name(metric) + "{%s}")
		return fmt.Sprintf(`{{ with printf %q $selector | query }}{{ or (. | sortByLabel %[2]q | first | label %[2]q) "not known" }}{{ else }}not known{{ end }}`, lookup, label)
	}
	const pages = `Pages per second: {{ printf "%.0f" $value }}`
	return []rule{
		p.alert(alert{
			name: "PgflatlineSpreadPoll", severity: warning, dashboard: FlatLineDashboard,
			expr: lines(
				p.gauge("finding_pages_per_second"),
				"and "+p.gauge("finding_entries")+" > 1",
				"and "+p.gauge("finding_accepted")+" == 0",
				// An entry that meets the rule alone has an alert of its own.
				"unless ignoring (queryid, toplevel, kind, query) "+nested(p.lastOverTime(statementInfo()), "and "+ignoring(metrics.TextLabels)+" "+p.name(Finding)),
			),
			summary: "One query, spread over many pg_stat_statements entries, touches many pages and returns little.",
			description: []string{
				`Database {{ $labels.datname }} on ` + p.server() + `{{ with $labels.user }}, role {{ . }}{{ end }}, fingerprint {{ $labels.fingerprint }}.`,
				"Query: " + infoLabel("finding_info", "query"), "Table: " + infoLabel("finding_info", "relname"), pages,
				`Next: run "pgflatline diagnose --fingerprint={{ $labels.fingerprint }}" against this server for the cause and a fix.`,
			},
		}),
		p.alert(alert{
			name: "PgflatlineUnexplainedReads", severity: warning, dashboard: RelationsDashboard,
			expr:    lines(p.gauge("finding_unexplained_pages_per_second"), "and "+p.gauge("finding_unexplained_accepted")+" == 0"),
			summary: "A table is scanned at length, again and again, and no statement accounts for it.",
			description: []string{
				`Database {{ $labels.datname }} on ` + p.server() + `, table {{ $labels.schemaname }}.{{ $labels.relname }}.`,
				pages, "Likely reason: " + infoLabel("finding_unexplained_info", "reason"),
				"Next: " + diagnoseServer + "The runbook says how to find the query for each reason.",
			},
		}),
	}
}
