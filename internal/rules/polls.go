package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
)

// pollClass is the pair of alerts for one detect.Class.
type pollClass struct {
	name    string
	finding Record
	// busySeverity replaces baseSeverity at Thresholds.BusyCores.
	baseSeverity, busySeverity severity
	summary                    string
	advice                     string
}

var pollClasses = []pollClass{
	{
		name: "PgflatlineEmptyPoll", finding: emptyFinding, baseSeverity: warning, busySeverity: critical,
		summary: "A repeated query touches many pages and mostly returns nothing.",
		advice:  "The usual fix is a partial index on the rows that the query waits for.",
	},
	{
		name: "PgflatlineOneRowPoll", finding: oneRowFinding, baseSeverity: info, busySeverity: warning,
		summary: "A repeated query touches many pages to return one row.",
		advice:  "If the query counts or looks for waiting work, give it a partial index or run it less often.",
	},
	{
		name: "PgflatlineSparsePoll", finding: sparseFinding, baseSeverity: info, busySeverity: warning,
		summary: "A repeated query touches many pages for each row it returns.",
		advice:  "The usual fix is an index that matches the query's WHERE and ORDER BY.",
	},
}

// sameStatement matches ALERTS with the series that an alert was raised for.
const sameStatement = "ignoring (alertname, alertstate, severity)"

// pollAlerts gives a finding one firing alert. Class and severity are part of an
// alert's identity, so a poll that wavers between them would restart "for" each
// time. Instead an alert stands, while the finding lasts, until its successor fires.
func (p Pack) pollAlerts() []rule {
	busy := fmt.Sprintf("%s >= %v", p.maxOverTime(BusyCores), p.Thresholds.BusyCores)
	var alerts []rule
	for _, class := range pollClasses {
		found := p.Recorded(Finding)
		pollAlert := func(level severity, wanted, held, successor string) rule {
			return p.alert(alert{
				name: class.name, severity: level, summary: class.summary, dashboard: QueryDashboard,
				description: p.describePoll(diagnoseStatement + class.advice),
				expr: lines(
					found,
					"and "+sameStatement+" "+p.inClass(class),
					"and "+sameStatement+" "+nested(wanted, "or "+until(held, successor)),
				),
			})
		}
		name := fmt.Sprintf("alertname=%q", class.name)
		atBase, atBusy := fmt.Sprintf("severity=%q", class.baseSeverity), fmt.Sprintf("severity=%q", class.busySeverity)
		alerts = append(alerts,
			// The higher severity is held only once it fires: a spike must not page.
			pollAlert(class.busySeverity, busy, firing(name, atBusy), firing(name, atBase)),
			pollAlert(class.baseSeverity, lines(found, "unless "+busy), active(name, atBase), firing(name, atBusy)),
		)
	}
	return alerts
}

// inClass selects findings that are in the class, or were and have no alert of another.
func (p Pack) inClass(class pollClass) string {
	var others []string
	for _, other := range pollClasses {
		if other.name != class.name {
			others = append(others, other.name)
		}
	}
	// Under "for", so that a class passed through at the start never fires;
	// over two thirds of it, so that one of three classes taken in turn does.
	seen := over("last_over_time", p.Recorded(class.finding), p.For/4*3)
	return nested(
		p.Recorded(class.finding),
		"or "+until(
			nested(firing(fmt.Sprintf("alertname=%q", class.name)), "or "+seen),
			firing(fmt.Sprintf("alertname=~%q", strings.Join(others, "|"))),
		),
	)
}

func until(held, successor string) string {
	return nested(held, "unless "+sameStatement+" "+successor)
}

// active selects alerts that are pending or firing.
func active(matchers ...string) string { return "ALERTS{" + strings.Join(matchers, ", ") + "}" }

func firing(matchers ...string) string { return active(append(matchers, `alertstate="firing"`)...) }

func (p Pack) describePoll(advice string, more ...string) []string {
	return slices.Concat([]string{
		`Database {{ $labels.datname }} on ` + p.server() + `, role {{ $labels.user }}, queryid {{ $labels.queryid }}.`,
		"Query: " + p.queryText(),
		"Calls per second: " + p.recordedValue(CallsPerSecond, "%.2f"),
		"Rows per call: " + p.recordedValue(RowsPerCall, "%.2f"),
		"Pages per call: " + p.recordedValue(PagesPerCall, "%.0f"),
		"Busy cores: " + p.recordedValue(BusyCores, "%.2f"),
		p.relations(),
	}, more, []string{"Next: " + advice})
}

const diagnoseStatement = `run "pgflatline diagnose --queryid={{ $labels.queryid }}" against this server for the cause and a fix. `

// The early warning starts at a quarter of the rule's pages. Its history starts lower still, to have something to compare with.
const (
	pollPages   Record = "statement:pgflatline_poll_pages_per_call:ratio_rate"
	pollGrowth  Record = "statement:pgflatline_poll_growth:percent_rate"
	dailyGrowth        = 1.05
)

// growthRules compare the same hour of three days, so that neither the daily cycle nor a single step passes for growth.
func (p Pack) growthRules() []rule {
	atLeast := func(share float64) string {
		return fmt.Sprintf("%s >= %v * %s", p.Recorded(PagesPerSecond), p.Thresholds.PagesPerWork*share, p.Recorded(workPerSecond))
	}
	periodsAgo := func(n time.Duration) string {
		hour := fmt.Sprintf("%s[%s]", p.Recorded(pollPages), duration(p.hour()))
		if n > 0 {
			hour += " offset " + duration(n*p.GrowthPeriod)
		}
		return "avg_over_time(" + hour + ")"
	}
	return []rule{
		p.record(pollPages, lines(
			p.Recorded(PagesPerCall),
			"and "+atLeast(0.1),
			fmt.Sprintf("and %s * 60 >= %v", p.Recorded(CallsPerSecond), p.Thresholds.CallsPerMinute),
			"unless "+p.ofKind(detect.ExemptKinds...),
			"unless "+p.exempt(),
		)),
		p.record(pollGrowth, fmt.Sprintf("100 * (%s / %s - 1)", periodsAgo(0), periodsAgo(1))),
		p.alert(alert{
			name: "PgflatlinePollGrowing", severity: warning, dashboard: QueryDashboard, hold: p.GrowthPeriod / 12,
			summary: "A repeated query touches more pages every day.",
			expr: lines(
				fmt.Sprintf("%s >= %.0f", p.Recorded(pollGrowth), 100*(dailyGrowth-1)),
				fmt.Sprintf("and %s >= %v * %s", periodsAgo(1), dailyGrowth, periodsAgo(2)),
				fmt.Sprintf("and %s >= %v", periodsAgo(0), p.Thresholds.PagesPerWork/4),
				// Without this, the hour's average would keep it firing after a fix.
				"and "+p.lastOverTime(p.Recorded(pollPages)),
			),
			description: p.describePoll(
				`run "pgflatline diagnose --queryid={{ $labels.queryid }} --pages-per-work=10 --pages-per-second=1" against this server, and apply the fix while the query is still cheap.`,
				`Growth in pages per call over the last `+duration(p.GrowthPeriod)+`: {{ printf "%.0f" $value }}%`),
		}),
	}
}
