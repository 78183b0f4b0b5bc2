package rules

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// mostlyZero is not "== 0", which one success now and then would keep from ever firing.
func (b Builder) mostlyZero(series string) string {
	return over("avg_over_time", series, b.Window) + " <= 0.5"
}

// UnlessReplaced leaves out the jobs that have as many series in now as they ever had in up during the period:
// their missing targets have been replaced, as pods are. Two that overlapped briefly count as one.
func (b Builder) UnlessReplaced(now, up, period string) string {
	return fmt.Sprintf("unless on (job) count by (job) (%s) >= max_over_time(count by (job) (%s and %s offset %s)[%s:%s])",
		now, up, metrics.Name("up"), duration(2*b.Window), period, duration(b.Window))
}

// exporterAlerts fire when pgflatline cannot do its job, so that no alerts means no problem.
func (b Builder) exporterAlerts() []alert {
	up, scraped, hour := b.Series(metrics.Name("up")), b.Series("up"), b.hour()
	everUp, recentlyUp := over("last_over_time", up, b.GrowthPeriod), over("last_over_time", up, b.Window)
	unwatched := "Nothing on " + b.server() + " is being watched."
	withCheck := func(what, next string) []string {
		return []string{b.bindSelector("server"), what, "Next: " + next + " " + runOnExporterHost, b.command("check", "")}
	}
	return []alert{{
		name: "PgflatlineServerDown", severity: warning, summary: "pgflatline cannot reach a server.",
		comment:     "The exporter answers, but its server does not, in half of the scrapes or more.",
		expr:        b.mostlyZero(up),
		description: withCheck(unwatched, "find the reason, which the exporter's log has too."),
	}, {
		name: "PgflatlineExporterDown", severity: warning, summary: "Prometheus cannot scrape pgflatline.",
		comment: "Half of the scrapes fail, of a target that has been pgflatline or is named so.",
		expr: lines(b.mostlyZero(scraped),
			fmt.Sprintf("and %s (%s or %s)", b.On(), everUp, b.Series("up", `job=~".*pgflatline.*"`))),
		description: []string{unwatched, "Next: look at the target's last error in Prometheus, and at whether the exporter is running."},
	}, {
		name: "PgflatlineTargetGone", severity: warning, summary: "A server that pgflatline watched is no longer scraped.",
		comment:     "A target has left service discovery, and its job has fewer than before, so it was not merely replaced.",
		expr:        lines(everUp, "unless "+recentlyUp, "unless "+b.On()+" "+scraped+" == 0", b.UnlessReplaced(recentlyUp, up, duration(b.GrowthPeriod))),
		description: []string{unwatched, "Next: put the target back. If it was removed on purpose, silence this alert for " + duration(b.GrowthPeriod) + "."},
	}, {
		name: "PgflatlineAbsent", severity: warning, summary: "Prometheus has no pgflatline metrics at all.",
		comment:     "No exporter is scraped.",
		expr:        over("absent_over_time", up, b.Window),
		description: []string{"No server is being watched, so no other pgflatline alert can fire.", "Next: check the scrape configuration, and the selector that the rules were generated with."},
	}, {
		name: "PgflatlineNoVerdict", severity: warning, summary: "An exporter's findings do not reach these rules.",
		comment:     "The exporter is older than these rules, or its verdict is dropped when it is scraped.",
		expr:        b.gauge("up") + " unless " + b.gauge("verdict"),
		description: []string{"No alert about a poll can fire for " + b.server() + ".", "Next: upgrade the exporter, and keep all of its metrics in metric_relabel_configs."},
	}, {
		name: "PgflatlineBlind", severity: warning, summary: "pgflatline could be missing findings.",
		comment:     "A setting, a privilege or a limit hides statements from the exporter.",
		expr:        b.gauge("blind", `reason!="unreachable"`) + " == 1",
		description: withCheck("On "+b.server()+", the reason is {{ $labels.reason }}.", "get the SQL that fixes this."),
	}, {
		name: "PgflatlineSourceFailing", severity: warning, summary: "A part of pgflatline's collection keeps failing.",
		comment: "One source fails in half of the scrapes or more.",
		expr:    b.mostlyZero(b.Series(metrics.Name("source_success"), `source!="server"`)),
		description: withCheck("On "+b.server()+", the source {{ $labels.source }} fails in at least half of the scrapes, so its series are missing.",
			"find the reason, which the exporter's log has too."),
	}, {
		name: "PgflatlineStatementsEvicted", severity: info, summary: "pg_stat_statements keeps evicting entries, so a slow poll could be missed.",
		comment: "pg_stat_statements is too small for the server's statements.",
		expr:    over("increase", b.Series(metrics.Name("statements_evictions_total")), hour) + " >= 3",
		description: withCheck("On "+b.server()+`, pg_stat_statements evicted entries {{ printf "%.0f" $value }} times in `+duration(hour)+".",
			"raise pg_stat_statements.max, or find what makes so many different statements."),
	}}
}
