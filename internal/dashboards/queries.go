package dashboards

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

// top is how many series a chart shows, and rows how many a table does.
const (
	top  = 8
	rows = 50
)

// queries builds PromQL under the dashboard's variables. Every result is reduced
// to known labels, so that a target's other labels cannot break a join.
type queries struct {
	rules.Pack
	// server is the labels that tell servers apart.
	server []string
	// more are further matchers for statements.
	more []string
}

func (q queries) ofServer(metric string, matchers ...string) string {
	return q.Series(metrics.Name(metric), slices.Concat(variableMatchers(q.server...), matchers)...)
}

func (q queries) inDatabase(metric string, matchers ...string) string {
	return q.ofServer(metric, append(variableMatchers("datname"), matchers...)...)
}

func (q queries) recorded(r rules.Record) string {
	return q.Recorded(r, slices.Concat(variableMatchers(q.server...), variableMatchers("datname"), q.more)...)
}

func (q queries) statementKey() string { return list(q.server, []string{"datname", "user", "queryid"}) }

func (q queries) statementMetric(name string) string {
	return q.inDatabase("statement_"+name, append([]string{`toplevel="true"`}, q.more...)...)
}

func (q queries) statement(r rules.Record) string { return by("max", q.statementKey(), q.recorded(r)) }

// withText adds the label query, which says the ID where there is no text.
func (q queries) withText(expr string) string {
	key := q.statementKey()
	texts := fmt.Sprintf("topk by (%s) (1, %s)", key, by("max", key+", query", q.statementMetric("info")))
	return fmt.Sprintf(`label_replace((%s) * on (%s) group_left (query) %s or on (%[2]s) (%[1]s), "query", "(no text)", "query", "")`, expr, key, texts)
}

// statementColumns makes a table of the statements in lead, with their figures.
func (q queries) statementColumns(lead column, values ...column) []column {
	link := "/d/" + rules.QueryDashboard + "?${__url_time_range}&${datasource:queryparam}&var-queryid=${__data.fields.queryid}&var-datname=${__data.fields.database:percentencode}"
	for _, label := range q.server {
		link += fmt.Sprintf("&var-%s=${__data.fields.%[1]s:percentencode}", label)
	}
	columns := []column{{title: "query", label: "query", link: link}}
	for _, c := range append([]column{lead}, values...) {
		if c.expr != lead.expr {
			c.expr = fmt.Sprintf("%s and on (%s) (%s)", c.expr, q.statementKey(), lead.expr)
		}
		c.expr = q.withText(c.expr)
		columns = append(columns, c)
	}
	return slices.Concat(columns, q.serverColumns(), []column{labelColumn("role", "user", 90), labelColumn("queryid", "queryid", 110)})
}

func (q queries) serverColumns() []column {
	columns := []column{labelColumn("database", "datname", 110)}
	for _, label := range q.server {
		columns = append(columns, labelColumn(label, label, 130))
	}
	return columns
}

func by(aggregation, labels, expr string) string {
	return fmt.Sprintf("%s by (%s) (%s)", aggregation, labels, expr)
}

func rate(series string) string { return "rate(" + series + "[$__rate_interval])" }

// overRange is a counter's mean rate over the dashboard's whole range.
func overRange(series string) string { return "rate(" + series + "[$__range])" }

// topOverRange keeps the series of expr that rank highest by series over the range. A plain topk would pick anew at each step.
func topOverRange(expr, key, series string) string {
	return fmt.Sprintf("%s and on (%s) topk(%d, %s)", expr, key, top, by("max", key, "avg_over_time("+series+"[$__range] @ end())"))
}
