package rules

import "github.com/pgflatline/pgflatline/internal/metrics"

// Exporters selects the targets that are pgflatline's, even while they do not answer.
func (p Pack) Exporters(matchers ...string) string {
	named := p.Series("up", append([]string{`job=~".*pgflatline.*"`}, matchers...)...)
	return "(" + over("last_over_time", p.Series(metrics.Name("up"), matchers...), p.GrowthPeriod) + " or " + named + ")"
}

// mostlyZero is not "== 0", which one success now and then would keep from ever firing.
func (p Pack) mostlyZero(series string) string {
	return over("avg_over_time", series, p.Window) + " <= 0.5"
}

// exporterAlerts fire when pgflatline cannot do its job, so that no alerts means no problem.
func (p Pack) exporterAlerts() []rule {
	const check = `Next: run "pgflatline check" against this server. `
	exporterAlert := func(name string, level severity, expr, summary string, description ...string) rule {
		return p.alert(alert{name: name, severity: level, expr: expr, summary: summary, description: description, dashboard: FlatLineDashboard})
	}
	up, hour := p.Series(metrics.Name("up")), p.hour()
	return []rule{
		exporterAlert("PgflatlineServerDown", warning, p.mostlyZero(up),
			"pgflatline cannot reach a server.",
			"Nothing on "+p.server()+" is being watched.", check+"The exporter's log has the reason too."),
		exporterAlert("PgflatlineExporterDown", warning,
			p.mostlyZero(p.Series("up"))+" and "+p.Exporters(),
			"Prometheus cannot scrape pgflatline.",
			"Nothing on "+p.server()+" is being watched.", "Next: look at the target's last error in Prometheus, and at whether the exporter is running."),
		exporterAlert("PgflatlineAbsent", warning, over("absent_over_time", up, p.Window),
			"Prometheus has no pgflatline metrics at all.",
			"No server is being watched, so no other pgflatline alert can fire.", "Next: check the scrape configuration, and the selector that the rules were generated with."),
		exporterAlert("PgflatlineBlind", warning, p.gauge("blind", `reason!="unreachable"`)+" == 1",
			"pgflatline could be missing findings.",
			"On "+p.server()+", the reason is {{ $labels.reason }}.", check+"The check prints the SQL that fixes this."),
		exporterAlert("PgflatlineSourceFailing", warning, p.mostlyZero(p.Series(metrics.Name("source_success"), `source!="server"`)),
			"A part of pgflatline's collection keeps failing.",
			"On "+p.server()+", the source {{ $labels.source }} fails in at least half of the scrapes, so its series are missing.", check+"The exporter's log has the reason too."),
		exporterAlert("PgflatlineStatementsEvicted", info, over("increase", p.Series(metrics.Name("statements_evictions_total")), hour)+" >= 3",
			"pg_stat_statements keeps evicting entries, so a slow poll could be missed.",
			"On "+p.server()+`, pg_stat_statements evicted entries {{ printf "%.0f" $value }} times in `+duration(hour)+".", check+"Raise pg_stat_statements.max, or find what makes so many different statements."),
	}
}
