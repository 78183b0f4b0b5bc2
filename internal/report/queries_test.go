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

func TestQueriesJoinSpansToStatements(t *testing.T) {
	load := func(database string, fingerprint sqltext.Fingerprint, calls, seconds float64) monitor.QueryLoad {
		usage := stats.Usage{Seconds: 8, Calls: calls, ExecSeconds: seconds, BlocksHit: 100 * calls}
		return monitor.QueryLoad{DatabaseName: database, Text: monitor.Text{Fingerprint: fingerprint}, Recent: usage, Total: usage}
	}
	snapshot := &monitor.Snapshot{Statements: &monitor.Statements{Busy: []monitor.QueryLoad{
		load("test", 7, 2, 1), load("shop", 7, 16, 2), load("shop", 7, 16, 2), load("shop", 8, 16, 6), load("shop", 9, 0, 0),
	}}}
	ranking := &spans.Ranking{Period: 8 * time.Second, Queries: []spans.Query{
		{Service: "api", Database: "shop", System: spans.PostgreSQL, Fingerprint: 7, Totals: spans.Totals{Calls: 24, Seconds: 12}, TraceID: "abc"},
		{Service: "cron", System: spans.PostgreSQL, Fingerprint: 7, Totals: spans.Totals{Calls: 8, Seconds: 4, WithRows: 8}},
		{Service: "api", Database: "shop", System: "mysql", Fingerprint: 7, Totals: spans.Totals{Calls: 1, Seconds: 2}},
	}}
	queries := report.Queries("eu", snapshot, ranking)
	wantJSON(t, queries, fields{
		"#.datname": `["shop","shop","shop","test"]`,
		// Two entries and two services are one query. The span with no database goes to the busier one.
		"0.target": `"eu"`, "0.services": `["api","cron"]`, "0.spans.rank": "1", "0.spans.calls": "32", "0.spans.mean_seconds": "0.5", "0.spans.seconds_per_second": "2",
		"0.spans.empty_results": "0", "0.spans.trace_id": `"abc"`, "0.server.calls_per_second": "4", "0.server.pages_per_call": "100", "0.gap_seconds_per_call": "0.375",
		"1.untraced": "true", "1.server.busy_cores": "0.75", "1.spans": "", "1.gap_seconds_per_call": "",
		"2.system": `"mysql"`, "2.spans.rank": "2", "2.spans.empty_results": "", "2.server": "", "2.gap_seconds_per_call": "",
		// Two calls are too few to be busy.
		"3.spans": "", "3.untraced": "",
	})
	wantJSON(t, report.Describe("eu", poll(), queries), fields{"services": `["api","cron"]`, "span_rank": "1"})
	wantJSON(t, report.Queries("", snapshot, nil), fields{"#": "3", "#.untraced": "[]", "#.spans": "[]"})
	wantJSON(t, report.Queries("", nil, ranking), fields{"#": "3", "#.server": "[]"})
	wantJSON(t, report.Queries("", nil, nil), fields{"@this": "[]"})
}
