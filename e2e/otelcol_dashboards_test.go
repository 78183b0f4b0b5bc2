//go:build otelcol

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// scrapeServerAndOtelcol takes the server's series from pgflatline, and the span series only from the Collector.
const scrapeServerAndOtelcol = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: pgflatline
    static_configs: [{targets: [%q]}]
    metric_relabel_configs: [{source_labels: [__name__], regex: "pgflatline_span_.*", action: drop}]
  - job_name: otelcol
    static_configs: [{targets: [%q]}]
`

// spanQueries returns the committed dashboards' queries that use a span series.
func spanQueries(t *testing.T) (exprs []string) {
	files, _ := filepath.Glob("../dashboards/*.json")
	for _, file := range files {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &dashboard) != nil {
			t.Fatal(file, err)
		}
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				if strings.Contains(target.Expr, "pgflatline_span_") {
					exprs = append(exprs, target.Expr)
				}
			}
		}
	}
	if len(exprs) == 0 {
		t.Fatal("no dashboard uses a span series")
	}
	return exprs
}

func TestOtelcolFillsTheDashboardsAndJoinsByFingerprint(t *testing.T) {
	const untraced = "SELECT count(*) AS untraced FROM outbox"
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createOutbox...)
	keepRunning(t, pg.Connect(t, "postgres"), outboxPoll, 100*time.Millisecond)
	keepRunning(t, pg.Connect(t, "postgres"), untraced, 100*time.Millisecond)
	c := startOtelcol(t, spans.DefaultLimit, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s")
	c.send(t, oneCall(outboxPoll, 1))
	poll := sqltext.FingerprintOf(outboxPoll).String()

	for name, address := range map[string]string{"without scope labels": c.metrics, "with scope labels": c.plainMetrics} {
		t.Run(name, func(t *testing.T) {
			prometheus := testenv.StartPrometheus(t, fmt.Sprintf(scrapeServerAndOtelcol, c.pgflatline.Address, address))
			g := grafana{t, prometheus, time.Now, map[string]string{"instance": ".*", "datname": ".*"}}
			statement := fmt.Sprintf("pgflatline_statement_info{fingerprint=%q}", poll)
			g.ask("query", statement+" and on (fingerprint) pgflatline_span_info", "1h")
			g.variables["queryid"] = string(prometheus.Query(t, statement)[0].Metric["queryid"])

			exprs := spanQueries(t)
			for _, expr := range exprs {
				answer := string(g.ask("query", expr, "1h"))
				// One query lists what has no span. Every other one that shows fingerprints must show the poll's.
				wantPoll := !strings.Contains(expr, "unless on (fingerprint)")
				if strings.Contains(answer, `"fingerprint"`) && strings.Contains(answer, poll) != wantPoll {
					t.Errorf("%s gave %s", expr, answer)
				}
			}
			t.Logf("%d dashboard queries have data", len(exprs))
		})
	}
}
