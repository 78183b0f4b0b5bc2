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

// queries builds PromQL under the dashboard's variables. Rates are taken over the window: $__rate_interval
// goes by the data source's scrape interval, and holds one sample if the real one is four times that.
type queries struct {
	rules.Builder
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

func (q queries) statement(metric string) string {
	return q.inDatabase("statement_"+metric, append([]string{`toplevel="true"`}, q.more...)...)
}

func (q queries) statementRate(counter string) string { return q.Rate(q.statement(counter + "_total")) }

// withLabels adds labels of a statement's info series. topk allows for a text that has just changed.
func (q queries) withLabels(expr, labels string) string {
	key := list(q.server, []string{"datname", "queryid"})
	return fmt.Sprintf("%s * on (%s) group_left (%s) topk by (%[2]s) (1, %[4]s)", expr, key, labels, q.ofServer("statement_info"))
}

// queryColumn links to the Query dashboard. texts may be empty, if another column's query has the label.
func (q queries) queryColumn(texts string) column {
	link := "/d/" + rules.QueryDashboard + "?${__url_time_range}&${datasource:queryparam}&var-queryid=${__data.fields.queryid}&var-datname=${__data.fields.database:percentencode}"
	for _, label := range q.server {
		link += fmt.Sprintf("&var-%s=${__data.fields.%[1]s:percentencode}", label)
	}
	return column{title: "query", label: "query", expr: texts, link: link}
}

// statementColumns makes a table of the statements in lead, with their figures. Only the texts, which are large, are cut down to its rows in PromQL.
func (q queries) statementColumns(lead column, values ...column) []column {
	texts := q.statement("info") + " and " + q.On(metrics.TopLevelLabels...) + " " + lead.expr
	return slices.Concat([]column{q.queryColumn(texts), lead}, values, q.entryColumns())
}

// limitedTo returns lead and the values, with their queries cut down to its rows.
func limitedTo(lead column, values ...column) []column {
	for i := range values {
		values[i].expr += " and " + lead.expr
	}
	return append([]column{lead}, values...)
}

func (q queries) entryColumns() []column {
	return append(q.serverColumns(), labelColumn("role", "user", 90), labelColumn("queryid", "queryid", 110))
}

func (q queries) serverColumns() []column {
	columns := []column{labelColumn("database", "datname", 110)}
	for _, label := range q.server {
		columns = append(columns, labelColumn(label, label, 130))
	}
	return columns
}

// adviceTable shows the labels of the finding_info series that findings selects.
func (q queries) adviceTable(height uint32, empty, findings string) panel {
	text := func(title, label string) column { return column{title: title, label: label, wrap: true} }
	return tablePanel(panelInfo{"Cause and fix", "Worked out from the catalogs and the counters, and so unproved. Bad: any row. The command gives the evidence and the warnings.", 24, height}, empty,
		slices.Concat([]column{
			{title: "table", label: "relname", expr: findings, width: 130}, text("cause", "cause"), text("fix", "fix"), labelColumn("status", "fix_status", 90),
			text("advice", "advice"), labelColumn("sent by", "clients", 130), labelColumn("command", "command", 130), labelColumn("query", "query", 200),
		}, q.serverColumns())...)
}

func by(aggregation, labels, expr string) string {
	return fmt.Sprintf("%s by (%s) (%s)", aggregation, labels, expr)
}

func topRows(expr string) string { return fmt.Sprintf("topk(%d, %s)", rows, expr) }

// overRange is a counter's mean rate over the dashboard's whole range.
func overRange(series string) string { return "rate(" + series + "[$__range])" }

// topOverRange keeps the series of expr that rank highest by function(series) over the range. A plain topk would pick anew at each step.
func topOverRange(expr, function, series string) string {
	return fmt.Sprintf("%s and topk(%d, %s(%s[$__range] @ end()))", expr, top, function, series)
}
