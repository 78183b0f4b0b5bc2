package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
)

// pollClasses has the alert for each detect.Class.
var pollClasses = []struct {
	class         detect.Class
	name          string
	summary, what string
}{
	{detect.Empty, "PgflatlineEmptyPoll", "A repeated query touches many pages and mostly returns nothing.", "mostly returns no row"},
	{detect.OneRow, "PgflatlineOneRowPoll", "A repeated query touches many pages to return one row.", "returns one row, as count(*) does"},
	{detect.Sparse, "PgflatlineSparsePoll", "A repeated query touches many pages for each row it returns.", "returns a few rows"},
}

func (b Builder) pollAlerts() (alerts []alert) {
	const inhibit = " Both fire: let Alertmanager inhibit the lesser."
	cores, keepsBusy := b.gauge("finding_busy_cores"), fmt.Sprintf("keeps %v cores busy.", b.Thresholds.BusyCores)
	busy, ofQueue := fmt.Sprint(cores, " >= ", b.Thresholds.BusyCores), "and "+b.On(metrics.FindingLabels...)+" "+b.gauge("finding_polls_queue")
	for _, c := range pollClasses {
		// A class counts for over half of "for" after it was last seen, so that a finding that wavers between two still fires.
		inClass := over("last_over_time", b.Series(metrics.Name("finding_open"), fmt.Sprintf("reason=%q", c.class)), max(b.For*3/5, b.maxGap()))
		add := func(level severity, busyCores, comment string) {
			alerts = append(alerts, alert{
				name: c.name, severity: level, comment: comment, summary: c.summary, description: b.describeFinding(), topLevel: true, address: metrics.FindingLabels,
				expr: lines(slices.Concat([]string{busyCores, "and " + b.On(metrics.FindingLabels...) + " " + inClass}, b.raisedThresholds())...),
				// The Query dashboard shows one entry.
				dashboard: "{{ if $labels.queryid }}" + QueryDashboard + "{{ else }}" + FlatLineDashboard + "{{ end }}",
			})
		}
		found := "The exporter has found a query that " + c.what + ", and it is not accepted."
		if c.class == detect.Empty {
			add(warning, cores, found)
			add(critical, busy, "The same, while it "+keepsBusy+inhibit)
			continue
		}
		// Such a query may be a report, unless it polls a queue.
		add(info, cores, found)
		add(warning, "("+lines(busy, "or "+cores+" "+ofQueue)+")", "The same, if it polls a queue or "+keepsBusy+inhibit)
		add(critical, lines(busy, ofQueue), "The same, if it polls a queue and "+keepsBusy)
	}
	return alerts
}

// raisedThresholds has a condition for each threshold that is above its default, since the exporter may not have been given it.
func (b Builder) raisedThresholds() (conditions []string) {
	t, usual := b.Thresholds, detect.DefaultThresholds()
	highest := func(metric string) string {
		return over("max_over_time", b.Series(metrics.Name("finding_"+metric)), b.maxGap())
	}
	for _, c := range []struct {
		metric, factor string
		least, usual   float64
	}{
		{"pages_per_work", "", t.PagesPerWork, usual.PagesPerWork},
		{"pages_per_second", "", t.PagesPerSecond, usual.PagesPerSecond},
		{"calls_per_second", " * 60", t.CallsPerMinute, usual.CallsPerMinute},
		{"calls_per_second", fmt.Sprint(" * ", b.Window.Seconds()), t.MinCalls, usual.MinCalls},
	} {
		if c.least > c.usual {
			condition := fmt.Sprintf("%s%s >= %v", highest(c.metric), c.factor, c.least)
			if c.metric == "pages_per_second" && t.BusyCores > 0 {
				condition = fmt.Sprintf("(%s or %s >= %v)", condition, highest("busy_cores"), t.PollCores())
			}
			conditions = append(conditions, "and "+condition)
		}
	}
	return conditions
}

// abovePagesThreshold filters a gauge by --pages-per-second, if that is above its default.
func (b Builder) abovePagesThreshold(pagesPerSecond string) string {
	if least := b.Thresholds.PagesPerSecond; least > detect.DefaultThresholds().PagesPerSecond {
		return fmt.Sprint(pagesPerSecond, " >= ", least)
	}
	return pagesPerSecond
}

func (b Builder) describeFinding() []string {
	return []string{
		b.bindSelector("finding", metrics.FindingLabels...),
		`Database {{ $labels.datname }} on ` + b.server() + `{{ with $labels.user }}, role {{ . }}{{ end }}, ` +
			`{{ with $labels.queryid }}queryid {{ . }}{{ else }}fingerprint {{ $labels.fingerprint }}{{ end }}.`,
		`Busy cores: {{ printf "%.2g" $value }}`,
		`{{- with ` + templateQuery(b.recent("finding_pages_per_call"), "finding") + ` }}`,
		`Pages per call: {{ . | first | value | printf "%.0f" }}{{ end }}`,
		`{{- with ` + templateQuery(b.recent("finding_costly_calls_only"), "finding") + ` }}`,
		`Most calls are cheap: these figures are estimates for the costly ones.{{ end }}`,
		`{{- with ` + templateQuery(b.newest("finding_info"), "finding") + ` }}{{ with (first .).Labels }}`,
		`Query: {{ or .query "not known" }}`,
		`Table: {{ with .schemaname }}{{ . }}.{{ end }}{{ or .relname "not known" }}`,
		`Sent by: {{ or .clients "not known" }}`,
		`Cause: {{ or .cause "not worked out" }}{{ with .began_with }}`,
		`It began with a change: {{ . }}{{ end }}{{ if .fix }}`,
		`Fix, {{ .fix_status }}:`,
		fmt.Sprintf(`{{ reReplaceAll %q ";\n" .fix }}{{ end }}{{ if .advice }}`, metrics.StatementSeparator),
		`Advice{{ with .fix_status }}, {{ . }}{{ end }}: {{ .advice }}{{ end }}`,
		`For the evidence and the warnings, see the status page. Or on the exporter's machine, run:`,
		`{{ or .command "pgflatline diagnose" }}{{ end }}{{ end }}`,
	}
}

func (b Builder) unexplainedAlert() alert {
	return alert{
		name: "PgflatlineUnexplainedReads", severity: warning, dashboard: RelationsDashboard, address: metrics.TableLabels,
		comment: "A table's own counters show a poll that pg_stat_statements does not, and it is not accepted.",
		expr:    lines(b.abovePagesThreshold(b.gauge("finding_unexplained_pages_per_second")), "and "+b.gauge("finding_unexplained_accepted")+" == 0"),
		summary: "A table is scanned at length, again and again, and no statement accounts for it.",
		description: b.describeRelation("the runbook says how to find the query for each reason.",
			`Pages per second: {{ printf "%.0f" $value }}`,
			`Likely reason: {{ with `+templateQuery(b.recent("finding_unexplained_info"), "table")+` }}{{ . | first | label "reason" }}{{ else }}not known{{ end }}`),
	}
}

// periodsAgo is a series' mean over the same hour, so that the daily cycle does not pass for growth.
func (b Builder) periodsAgo(series string, n time.Duration) string {
	hour := fmt.Sprintf("%s[%s]", series, duration(b.hour()))
	if n > 0 {
		hour += " offset " + duration(n*b.GrowthPeriod)
	}
	return "avg_over_time(" + hour + ")"
}

func (b Builder) growthAlert() alert {
	const percent = 5
	pages, least := b.Series(metrics.Name("statement_poll_pages_per_call")), b.Thresholds.PagesPerWork/4
	return alert{
		name: "PgflatlinePollGrowing", severity: warning, dashboard: QueryDashboard, hold: (b.GrowthPeriod / 12).Truncate(time.Millisecond),
		comment: fmt.Sprintf("A poll's pages per call rose by %d%% in each of the last two periods of %s, and are now %v or more.", percent, duration(b.GrowthPeriod), least),
		summary: "A repeated query touches more pages every day.",
		expr: lines(
			fmt.Sprintf("100 * (%s / %s - 1) >= %d", b.periodsAgo(pages, 0), b.periodsAgo(pages, 1), percent),
			fmt.Sprintf("and %s >= %v * %s", b.periodsAgo(pages, 1), 1+percent/100.0, b.periodsAgo(pages, 2)),
			fmt.Sprintf("and %s >= %v", over("max_over_time", pages, b.maxGap()), least),
		),
		description: []string{
			b.bindSelector("server"), b.bindSelector("statement", metrics.TopLevelLabels...),
			`Database {{ $labels.datname }} on ` + b.server() + `, role {{ $labels.user }}, queryid {{ $labels.queryid }}.`,
			queryText(templateQuery(b.recent("statement_info"), "statement")),
			`Growth in pages per call over the last ` + duration(b.GrowthPeriod) + `: {{ printf "%.0f" $value }}%`,
			"Next: apply the fix while the query is still cheap. " + runOnExporterHost,
			// A flag cannot be given twice.
			b.command("diagnose", ` | reReplaceAll " --pages-per-[a-z]+=[^ ]+" ""`) + ` --queryid={{ $labels.queryid }} --pages-per-work=10 --pages-per-second=1`,
		},
	}
}

// queryText prints the text of the first statement that a templateQuery finds.
func queryText(pipeline string) string {
	return `Query: {{ with ` + pipeline + ` }}{{ or (. | first | label "query") "not known" }}{{ else }}not known{{ end }}`
}
