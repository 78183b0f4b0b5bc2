package alerts_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/rules"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	minute = model.Duration(time.Minute)
	poll   = "SELECT id FROM outbox WHERE status <> $1 AND note = \"{{ . }}\""
)

// polling is a minute of five calls per second at 800 pages each.
func polling(rowsPerCall, busyCores float64) stats.Usage {
	return stats.Usage{Calls: 300, Rows: 300 * rowsPerCall, BlocksHit: 239700, BlocksRead: 300, ExecSeconds: 60 * busyCores}
}

var fixed = stats.Usage{Calls: 300, BlocksHit: 600}

func TestTheCommittedRulesAreCurrent(t *testing.T) {
	committed, err := os.ReadFile("pgflatline.rules.yaml")
	if err != nil {
		t.Fatal(err)
	}
	generated, err := rules.Generate(rules.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(committed), string(generated)); diff != "" {
		t.Errorf("run go generate ./alerts (-committed +generated):\n%s", diff)
	}
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	unusual := rules.Options{Window: 90500 * time.Millisecond, GrowthPeriod: 100 * time.Second, Labels: []string{"cluster"}, Interval: time.Second, Selector: "a='\"%s\uFFFD\\n',b!~`\\d{{`"}
	unusual.Thresholds.PagesPerSecond, unusual.Thresholds.BusyCores = 1e30, 1e-9
	for _, options := range []rules.Options{rules.DefaultOptions(), unusual} {
		promtool(t, options, nil, "check", "rules", "--lint-fatal", "rules.yaml")
	}
}

type wording struct{ alert, summary, advice string }

var (
	empty = wording{
		"PgflatlineEmptyPoll", "A repeated query touches many pages and mostly returns nothing.",
		"The usual fix is a partial index on the rows that the query waits for.",
	}
	oneRow = wording{
		"PgflatlineOneRowPoll", "A repeated query touches many pages to return one row.",
		"If the query counts or looks for waiting work, give it a partial index or run it less often.",
	}
	sparse = wording{
		"PgflatlineSparsePoll", "A repeated query touches many pages for each row it returns.",
		"The usual fix is an index that matches the query's WHERE and ORDER BY.",
	}
)

// firing is the alert for a statement that is polling(rowsPerCall, busyCores).
func (w wording) firing(l labels, severity, query string, rowsPerCall, busyCores float64) firingAlert {
	return firingAlert{l.with("severity", severity), map[string]string{
		"summary": w.summary, "runbook_url": runbook(w.alert), "dashboard_url": dashboard("query", l),
		"description": fmt.Sprintf(`Database %s on %s, role %s, queryid -42.
Query: %s
Calls per second: 5.00
Rows per call: %.2f
Pages per call: 800
Busy cores: %.2f
Reads: not known
Next: run "pgflatline diagnose --queryid=-42" against this server for the cause and a fix. %s`,
			l["datname"], l["instance"], l["user"], query, rowsPerCall, busyCores, w.advice),
	}}
}

func TestEachAlertIsQuietThenFiresThenClears(t *testing.T) {
	for _, c := range []struct {
		wording
		severity               string
		rowsPerCall, busyCores float64
	}{
		{empty, "warning", 0, 0.01}, {empty, "critical", 0.25, 0.75},
		{oneRow, "info", 1, 0.01}, {oneRow, "warning", 1, 0.75},
		{sparse, "info", 3, 0.01}, {sparse, "warning", 0.75, 0.75},
	} {
		t.Run(c.alert+"/"+c.severity, func(t *testing.T) {
			history := slices.Concat(steps(8, stats.Usage{}), steps(22, polling(c.rowsPerCall, c.busyCores)), steps(6, fixed))
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
				Scrape: minute,
				Series: append(counters(statement, history), info(statement, "select", poll, "1x36")),
				Exprs: []exprTest{
					firingAt(18*time.Minute, statement),
					firingAt(30*time.Minute, statement, c.alert+"/"+c.severity),
					firingAt(35*time.Minute, statement),
					{Expr: `count({__name__=~"statement:.*per_call.*"})`, At: 8 * minute}, // No NaN while idle.
				},
				Alerts: []alertTest{{c.alert, 30 * minute, []firingAlert{c.firing(statement, c.severity, poll, c.rowsPerCall, c.busyCores)}}},
			})
		})
	}
}

func TestEachAlertDescribesItsOwnStatement(t *testing.T) {
	const noText = "text unavailable; look for queryid -42 in pg_stat_statements"
	test := unitTest{Scrape: minute, Alerts: []alertTest{{Name: empty.alert, At: 15 * minute}}}
	for i, c := range []struct {
		labels      labels
		kind, query string
		want        string
	}{
		{statement, "select", poll, poll},
		{statement.with("replica", "b"), "select", poll, poll},
		{statement.with("instance", "db2:10187"), "delete", "DELETE FROM jobs", "DELETE FROM jobs"},
		{statement.with("user", "o'\"}\\ %s\n`{{", "datname", "caf\u00e9\uFFFD"), "select", "SELECT $1", "SELECT $1"},
		{statement.with("user", "text unknown"), "unknown", "", noText},
		{statement.with("user", "no info series"), "", "", noText},
	} {
		cores := float64(i+1) / 100
		test.Series = append(test.Series, counters(c.labels, steps(15, polling(0, cores)))...)
		if c.kind != "" {
			test.Series = append(test.Series, info(c.labels, c.kind, c.query, "1x15"))
		}
		test.Alerts[0].Want = append(test.Alerts[0].Want, empty.firing(c.labels, "warning", c.want, 0, cores))
	}
	evaluate(t, rules.DefaultOptions(), time.Minute, test)
}

func TestOnlySelectedTopLevelStatementsAreJudged(t *testing.T) {
	options := rules.DefaultOptions()
	options.Selector = `region="north",datname!~"test.*"`
	test := unitTest{Scrape: minute, Exprs: []exprTest{
		firingAt(15*time.Minute, labels{}, "PgflatlineEmptyPoll/warning"),
		firingAt(15*time.Minute, statement, "PgflatlineEmptyPoll/warning"),
	}}
	for _, l := range []labels{statement, statement.with("toplevel", "false"), statement.with("region", "south"), statement.with("datname", "test1")} {
		test.Series = append(test.Series, counters(l, steps(15, polling(0, 0)))...)
	}
	evaluate(t, options, time.Minute, test)
}

func TestShortSettingsFireAndResolveInSeconds(t *testing.T) {
	options := rules.DefaultOptions()
	options.Window, options.For, options.Interval = 6*time.Second, 2*time.Second, time.Second
	history := slices.Concat(steps(10, polling(0, 0).Scaled(1.0/60)), steps(6, fixed.Scaled(1.0/60)))
	evaluate(t, options, time.Second, unitTest{
		Scrape: model.Duration(time.Second),
		Series: counters(statement, history),
		Exprs: []exprTest{
			firingAt(2*time.Second, statement),
			firingAt(3*time.Second, statement, "PgflatlineEmptyPoll/warning"),
			firingAt(16*time.Second, statement),
		},
	})
}
