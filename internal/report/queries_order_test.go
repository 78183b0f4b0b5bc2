package report_test

import (
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A spanClock is a ranking of spans on a clock that the test moves.
type spanClock struct {
	*spans.Ranker
	now time.Time
}

func newSpanClock() *spanClock {
	c := &spanClock{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	c.Ranker = spans.New(spans.Options{QueryText: true, Now: func() time.Time { return c.now }})
	return c
}

func (c *spanClock) call(database, sql string, seconds float64) {
	s := spans.Span{Start: 1, End: 1 + int64(seconds*1e9), Weight: 1}
	s.SetText(spans.KeyOf("db.query.text"), sql)
	s.SetText(spans.KeyOf("db.namespace"), database)
	c.Add(&s, c.now)
}

// everySecond is an entry that was called once a second for a window of 30.
func everySecond(database, sql string, seconds float64) monitor.QueryLoad {
	usage := stats.Usage{Seconds: 30, Calls: 30, ExecSeconds: 30 * seconds}
	text := monitor.Text{Kind: sqltext.KindOf(sql), Fingerprint: sqltext.FingerprintOf(sql), Redacted: sql}
	return monitor.QueryLoad{DatabaseName: database, Text: text, Recent: usage, Total: usage}
}

func TestACuredPollFallsWithinTheServersWindow(t *testing.T) {
	c := newSpanClock()
	for second := range 400 {
		c.call("shop", "SELECT steady", 0.25)
		if second < 370 {
			c.call("shop", "SELECT cured", 2)
			c.call("shop", "SELECT stopped", 1)
		} else {
			c.call("shop", "SELECT cured", 0.125)
		}
		c.now = c.now.Add(time.Second)
	}
	snapshot := &monitor.Snapshot{Statements: &monitor.Statements{Window: 30 * time.Second, Busy: []monitor.QueryLoad{
		everySecond("shop", "SELECT cured", 0.0625), everySecond("shop", "SELECT steady", 0.125),
	}}}
	wantJSON(t, report.Queries("", snapshot, new(c.Recent())), fields{
		"#.query": `["SELECT steady","SELECT cured","SELECT stopped"]`, "#.spans.rank": "[1,2,3]", "#.spans.period_seconds": "[30,30,30]",
		"#.spans.seconds_per_second": "[0.25,0.125,0]", "1.gap_seconds_per_call": "0.0625", "1.spans.calls": "340",
	})
	wantJSON(t, report.Queries("", nil, new(c.Recent())), fields{"0.query": `"SELECT cured"`, "0.spans.period_seconds": "340"})
}

func TestTransactionCommandsAreOneRowBelowTheFindings(t *testing.T) {
	c, snapshot := newSpanClock(), &monitor.Snapshot{Statements: &monitor.Statements{Window: 30 * time.Second}}
	both := func(database, sql string, seconds float64) *monitor.QueryLoad {
		c.call(database, sql, seconds)
		snapshot.Statements.Busy = append(snapshot.Statements.Busy, everySecond(database, sql, seconds))
		return &snapshot.Statements.Busy[len(snapshot.Statements.Busy)-1]
	}
	for _, database := range []string{"shop", "mail"} {
		both(database, "BEGIN", 1)
		both(database, "SAVEPOINT s1", 1)
		both(database, "commit", 1).Text.Redacted = "" // no text is kept
	}
	both("shop", "SELECT light", 0.25)
	bad := both("shop", "SELECT poll", 0.5)
	wantJSON(t, report.Queries("", snapshot, new(c.Recent())), fields{
		"#": "3", "0.fingerprint": `"transactions"`, "0.spans.calls": "6", "0.server.calls_per_second": "6", "0.datname": "",
	})
	snapshot.Found = []monitor.Finding{{Statement: monitor.Statement{DatabaseName: "shop", Text: bad.Text}}}
	order := `["SELECT poll","` + spans.TransactionsText + `","SELECT light"]`
	wantJSON(t, report.Queries("", snapshot, new(c.Recent())), fields{"#.query": order, "#.spans.rank": "[1,2,3]"})
	wantJSON(t, report.Queries("", snapshot, nil), fields{"#.query": order})
}
