package rules

import (
	"fmt"
	"strings"
)

// pollClass is the pair of alerts for one detect.Class.
type pollClass struct {
	name    string
	finding record
	// busy replaces usual at Thresholds.BusyCores.
	usual, busy severity
	summary     string
	advice      string
}

var pollClasses = []pollClass{
	{
		name: "PgflatlineEmptyPoll", finding: emptyFinding, usual: warning, busy: critical,
		summary: "A repeated query touches many pages and mostly returns nothing.",
		advice:  "The usual cure is a partial index on the rows that the query waits for.",
	},
	{
		name: "PgflatlineOneRowPoll", finding: oneRowFinding, usual: info, busy: warning,
		summary: "A repeated query touches many pages to return one row.",
		advice:  "If it counts or looks for waiting work, give it a partial index or run it less often.",
	},
	{
		name: "PgflatlineSparsePoll", finding: sparseFinding, usual: info, busy: warning,
		summary: "A repeated query touches many pages for each row it returns.",
		advice:  "The usual cure is an index that matches the query's WHERE and ORDER BY.",
	},
}

// sameStatement matches ALERTS with the series that an alert was raised for.
const sameStatement = "ignoring (alertname, alertstate, severity)"

// pollAlerts gives a finding one firing alert. Class and severity are part of an
// alert's identity, so a poll that wavers between them would restart "for" each
// time. Instead an alert stands, while the finding lasts, until its successor fires.
func (p pack) pollAlerts() []rule {
	busy := fmt.Sprintf("%s >= %v", p.lately(busyCores), p.Thresholds.BusyCores)
	var alerts []rule
	for _, class := range pollClasses {
		found := p.recorded(finding)
		pollAlert := func(level severity, wanted, held, successor string) rule {
			return p.alert(alert{
				name: class.name, severity: level, summary: class.summary, description: p.describePoll(class),
				expr: lines(
					found,
					"and "+sameStatement+" "+p.inClass(class),
					"and "+sameStatement+" "+nested(wanted, "or "+until(held, successor)),
				),
			})
		}
		name := fmt.Sprintf("alertname=%q", class.name)
		asUsual, asBusy := fmt.Sprintf("severity=%q", class.usual), fmt.Sprintf("severity=%q", class.busy)
		alerts = append(alerts,
			// The higher severity is held only once it fires: a spike must not page.
			pollAlert(class.busy, busy, firing(name, asBusy), firing(name, asUsual)),
			pollAlert(class.usual, lines(found, "unless "+busy), active(name, asUsual), firing(name, asBusy)),
		)
	}
	return alerts
}

// inClass selects findings that are in the class, or were and have no alert of another.
func (p pack) inClass(class pollClass) string {
	var others []string
	for _, other := range pollClasses {
		if other.name != class.name {
			others = append(others, other.name)
		}
	}
	// Under "for", so that a class passed through at the start never fires;
	// over two thirds of it, so that one of three classes taken in turn does.
	seen := over("last_over_time", p.recorded(class.finding), p.For/4*3)
	return nested(
		p.recorded(class.finding),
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

func (p pack) describePoll(class pollClass) string {
	return lines(
		bindSelector,
		`Database {{ $labels.datname }}{{ with $labels.instance }} on {{ . }}{{ end }}, role {{ $labels.user }}, queryid {{ $labels.queryid }}.`,
		"Query: "+p.queryText(),
		"Calls a second: "+p.figure(callsPerSecond, "%.2f"),
		"Rows a call: "+p.figure(rowsPerCall, "%.2f"),
		"Pages a call: "+p.figure(pagesPerCall, "%.0f"),
		"Busy cores: "+p.figure(busyCores, "%.2f"),
		`Next: run "pgflatline diagnose" against this database for the cause and a fix. `+class.advice,
	)
}
