package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// runScenarios runs every scenario's poll in turn until the test ends, the flagged ones traced. It returns their fingerprints.
func runScenarios(t *testing.T, pg *testenv.Postgres, otlpAddress string) (flagged []string) {
	scenarios := testenv.Scenarios(t)
	for _, scenario := range scenarios {
		if scenario.Load(t, pg, "postgres"); scenario.Flagged(pg.Major) {
			flagged = append(flagged, sqltext.FingerprintOf(scenario.Poll).String())
		}
	}
	pg.Exec(t, "postgres", "DO $$ BEGIN FOR n IN 1..1000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$") // ages the held snapshot
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(sender(t, "http", otlpAddress, nil), sdktrace.WithBatchTimeout(time.Second)),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "relay"))))
	config := pg.Connect(t, "postgres").Config()
	config.Tracer = otelpgx.NewTracer(otelpgx.WithTracerProvider(provider))
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { running.Wait(); conn.Close(context.Background()); _ = provider.Shutdown(context.Background()) })
	running.Go(func() {
		for ticks, round := time.Tick(time.Second), 0; t.Context().Err() == nil; round++ {
			for _, scenario := range scenarios {
				ctx, span := provider.Tracer("test").Start(context.Background(), "poll")
				if !scenario.Flagged(pg.Major) {
					ctx = context.Background()
				}
				if scenario.Rate >= 0.1 || round == 0 { // the rare ones run once
					if _, err := conn.Exec(ctx, scenario.Poll); err != nil {
						t.Errorf("%s: %v", scenario.Name, err)
					}
				}
				span.End()
			}
			<-ticks
		}
	})
	return flagged
}

func TestThePackOnALivePrometheus(t *testing.T) {
	t.Parallel()
	pg, otlpAddress := testenv.StartPostgres(t, "autovacuum_naptime=1h", "max_parallel_workers_per_gather=0"), testenv.FreeAddress(t)
	// Each poll runs once a second at most, so the load threshold comes down to match.
	const threshold = "--pages-per-second=50"
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--otlp.http-address", otlpAddress, threshold, "--collect.min-interval=0s")
	flagged := runScenarios(t, pg, otlpAddress)

	settings := []string{"--window=20s", threshold, "--label=cluster", `--selector=job="pgflatline"`}
	rules, _ := run(t, nil, append([]string{"generate", "rules", "--for=1s", "--interval=2s"}, settings...)...)
	// The same exporter under two names is two servers that share every queryid.
	prometheus := testenv.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 3s}
rule_files: [%q]
scrape_configs:
  - job_name: pgflatline
    static_configs: [{targets: [%[2]q], labels: {cluster: eu, rack: r1}}, {targets: [%[2]q], labels: {cluster: us}}]`, writeFile(t, "rules.yaml", rules), exporter.Address))

	testenv.Eventually(t, "both rules to give the scenarios' verdicts", func() error {
		var answer struct{ Findings []report.Finding }
		getJSON(t, exporter.URL+"/api/v1/findings", &answer)
		inGo, inPromQL := map[string]string{}, map[string]string{}
		for _, f := range answer.Findings {
			inGo[f.Fingerprint] = string(f.Class)
		}
		for _, class := range []string{"empty", "one_row", "sparse"} {
			query := `pgflatline_statement_info{cluster="eu"} and ignoring (kind, fingerprint, query) statement:pgflatline_` + class + "_finding_pages:rate20s"
			for _, sample := range prometheus.Query(t, query) {
				inPromQL[string(sample.Metric["fingerprint"])] = class
			}
		}
		if slices.Sort(flagged); !maps.Equal(inGo, inPromQL) || !slices.Equal(slices.Sorted(maps.Keys(inGo)), flagged) {
			return fmt.Errorf("Go: %v\nPromQL: %v\nwanted: %v", inGo, inPromQL, flagged)
		}
		return nil
	})
	testenv.Eventually(t, "alerts that name their tables, and no rule in error", func() error {
		_, body := fetch(t.Context(), http.DefaultClient, prometheus.URL+"/api/v1/rules")
		for _, want := range []string{"Reads: table public.no_index", "index invalid_index_pending.", "table public.dead_vacuum_lag.", "Held by: backend"} {
			if !strings.Contains(body, want) || strings.Contains(body, `"health":"err"`) || strings.Contains(body, "error expanding") {
				return fmt.Errorf("no %q, or %q", want, regexp.MustCompile(`"lastError":"[^"]+|error expanding[^"]+`).FindString(body))
			}
		}
		return nil
	})

	dir := t.TempDir()
	if output, code := run(t, nil, append([]string{"generate", "dashboards", "--output", dir}, settings...)...); code != 0 {
		t.Fatal(output)
	}
	expectDashboardsToFill(t, prometheus, dir)
}

// A filledPanel is a panel's JSON and Prometheus's answer to each of its queries, for dashboards/check.
type filledPanel struct {
	Panel   json.RawMessage            `json:"panel"`
	Results map[string]json.RawMessage `json:"results"`
}

func expectDashboardsToFill(t *testing.T, prometheus *testenv.Prometheus, dir string) {
	values := map[string]string{"__rate_interval": "15s", "__range": "20s"}
	ask := func(path, expr string) (result json.RawMessage) {
		expr = regexp.MustCompile(`\$[a-z_]+`).ReplaceAllStringFunc(expr, func(name string) string { return values[name[1:]] })
		testenv.Eventually(t, "data from "+expr, func() error {
			now := time.Now().Unix()
			query := url.Values{"query": {expr}, "start": {fmt.Sprint(now - 20)}, "end": {fmt.Sprint(now)}, "step": {"4"}}
			if strings.HasPrefix(path, "label/") {
				query = url.Values{"match[]": {expr}}
			}
			var answer struct{ Data json.RawMessage }
			getJSON(t, prometheus.URL+"/api/v1/"+path+"?"+query.Encode(), &answer)
			if result = answer.Data; strings.HasSuffix(strings.TrimSuffix(string(result), "}"), "[]") {
				return fmt.Errorf("got %s", result)
			}
			return nil
		})
		return result
	}

	files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	var filled []filledPanel
	for _, file := range files {
		var d struct {
			Templating struct {
				List []struct{ Name, Type, Query, Regex string }
			}
			Panels []json.RawMessage
		}
		if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &d) != nil {
			t.Fatal(file, err)
		}
		for _, variable := range d.Templating.List[1:] {
			if m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil {
				ask("label/"+m[2]+"/values", m[1])
				values[variable.Name] = ".*"
				continue
			}
			var options struct {
				Result []struct{ Metric map[string]string }
			}
			_ = json.Unmarshal(ask("query", strings.TrimPrefix(variable.Query, "query_result")), &options)
			for _, option := range options.Result {
				// Grafana matches the regular expression against each series, written like this.
				line := fmt.Sprintf(`{query="%s", queryid="%s"} 1 0`, option.Metric["query"], option.Metric["queryid"])
				if m := regexp.MustCompile(strings.Trim(variable.Regex, "/")).FindStringSubmatch(line); m != nil && strings.Contains(m[1], "FROM no_index WHERE") {
					values[variable.Name] = m[2]
				}
			}
		}
		for _, raw := range d.Panels {
			var panel struct {
				Targets []struct {
					RefID, Expr string
					Instant     bool
				}
			}
			_ = json.Unmarshal(raw, &panel)
			results := map[string]json.RawMessage{}
			for _, target := range panel.Targets {
				results[target.RefID] = ask(map[bool]string{true: "query", false: "query_range"}[target.Instant], target.Expr)
			}
			filled = append(filled, filledPanel{raw, results})
		}
	}
	if len(files) != 4 || len(filled) < 25 || !strings.Contains(string(filled[0].Results["A"]), `"4"]`) {
		t.Fatalf("%d dashboards, %d panels; the verdict is %s", len(files), len(filled), filled[0].Results)
	}
	if path := os.Getenv("PGFLATLINE_TEST_PANELS"); path != "" {
		content, _ := json.Marshal(filled)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
