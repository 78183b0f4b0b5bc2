package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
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

	"github.com/pgflatline/pgflatline/internal/detect"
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
				// The rare ones run once, and a healthy one no faster than its own rate: a refresh every second is a finding.
				due := scenario.Flagged(pg.Major) || round%max(int(1/scenario.Rate), 1) == 0
				if (scenario.Rate >= 0.1 && due) || round == 0 {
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

// runTroubledQueues makes a queue whose relay has died, and one that is polled for nothing. It returns the flags that an exporter needs for them.
func runTroubledQueues(t *testing.T, pg *testenv.Postgres) (flags []string) {
	pg.Exec(t, "postgres", "CREATE DATABASE jobs")
	pg.MonitorDSN(t) // creates the role
	for _, table := range []string{"dead_relay", "idly_polled"} {
		pg.Exec(t, "jobs", "CREATE TABLE "+table+" (id bigserial PRIMARY KEY, status text NOT NULL DEFAULT 'pending', topic text NOT NULL DEFAULT 'mail', due_at timestamptz NOT NULL DEFAULT now())",
			"CREATE INDEX ON "+table+" (due_at) WHERE status = 'pending'", "GRANT SELECT (status, topic, due_at) ON "+table+" TO monitor")
	}
	polls := func(table string, times int) string {
		return strings.Repeat("SELECT id FROM "+table+" WHERE status = 'pending' ORDER BY due_at LIMIT 10 FOR UPDATE SKIP LOCKED;", times)
	}
	pg.Exec(t, "jobs", polls("dead_relay", 1000))
	keepRunning(t, pg.Connect(t, "jobs"), "INSERT INTO dead_relay DEFAULT VALUES", 500*time.Millisecond)
	// Many in a message, so that a busy machine still sends hundreds a second.
	pollAs(t, pg, "jobs", "worker", polls("idly_polled", 50))
	return []string{"--queues.measure", "--queues.stall-after=5s",
		"--queues.file", writeFile(t, "queues.yaml", "- {table: dead_relay, waiting: status = 'pending', due: due_at, lane: topic, max_age: 1s}")}
}

func TestThePackOnALiveRuler(t *testing.T) {
	t.Parallel()
	// An index counts as read end to end only if it stays in the cache.
	pg, otlpAddress := testenv.StartPostgres(t, "autovacuum_naptime=1h", "max_parallel_workers_per_gather=0", "shared_buffers=1GB"), testenv.FreeAddress(t)
	// The cursor has a database of its own, since the scenarios' utility statements could explain any table's reads.
	pg.Exec(t, "postgres", append(createQueue("named_client"), "CREATE DATABASE archive")...)
	pg.Exec(t, "archive", createQueue("by_cursor")...)
	flagged := runScenarios(t, pg, otlpAddress)
	queueFlags := runTroubledQueues(t, pg)
	// Each poll runs once a second at most, so the load threshold comes down to match.
	const threshold = "--pages-per-second=50"
	exporter := testenv.StartExporter(t, append(queueFlags, "--dsn", pg.MonitorDSN(t), "--otlp.http-address", otlpAddress, threshold, "--collect.min-interval=0s")...)

	pollAs(t, pg, "postgres", "relay", "SELECT id FROM named_client WHERE status = 'pending'")
	pollAs(t, pg, "archive", "", "BEGIN; DECLARE c CURSOR FOR SELECT id FROM by_cursor WHERE status = 'pending'; FETCH 10 FROM c; COMMIT")
	flagged = append(flagged, sqltext.FingerprintOf("SELECT id FROM named_client WHERE status = $1").String())

	settings := []string{"--window=20s", threshold, "--label=cluster", `--selector=job="pgflatline"`}
	rules := printed(t, append([]string{"generate", "rules", "--for=1s", "--interval=2s"}, settings...)...)
	// The same exporter under two names is two servers that share every queryid.
	prometheus := testenv.StartRuler(t, fmt.Sprintf(`
global: {scrape_interval: 3s}
scrape_configs:
  - job_name: pgflatline
    static_configs: [{targets: [%q], labels: {cluster: eu, rack: r1, class: gold}}, {targets: [%[1]q], labels: {cluster: us}}]`, exporter.Address), writeFile(t, "rules.yaml", rules), "")

	testenv.Eventually(t, "an alert of the right class for each bad scenario, and no other", func() error {
		var answer struct{ Findings []report.Finding }
		getJSON(t, exporter.URL+"/api/v1/findings", &answer)
		found, alerted := map[string]string{}, map[string]string{}
		for _, f := range answer.Findings {
			found[f.Fingerprint] = string(f.Class)
		}
		for class, name := range map[string]string{"empty": "Empty", "one_row": "OneRow", "sparse": "Sparse"} {
			for _, sample := range prometheus.Query(t, `ALERTS{cluster="eu", alertstate="firing", alertname="Pgflatline`+name+`Poll"}`) {
				alerted[string(sample.Metric["fingerprint"])] = class
			}
		}
		if slices.Sort(flagged); !maps.Equal(found, alerted) || !slices.Equal(slices.Sorted(maps.Keys(found)), flagged) {
			return fmt.Errorf("found: %v\nalerted: %v\nwanted: %v", found, alerted, flagged)
		}
		return nil
	})
	expectRulesToShow(t, prometheus, `Table: public.no_index\n`, `Fix, unproved:\nCREATE INDEX CONCURRENTLY no_index_`, "Sent by: relay",
		"index invalid_index_pending.", "table public.dead_vacuum_lag.", "Held by: backend", "Likely reason: cursor", "pgflatline diagnose --dsn=",
		"Reason: no poll completes", "Lane: mail", `queue public.idly_polled.\nEmpty polls per second: `)
	// By now its cost is well known, so the cure can be judged.
	pg.Exec(t, "postgres", "CREATE INDEX cure ON named_client (id) WHERE status = 'pending'")
	awaitChange(t, exporter.URL, detect.IndexCreated, detect.Helped)
	for _, record := range releasedNames(t, "record") {
		testenv.Eventually(t, record, func() error {
			if len(prometheus.Query(t, strings.Replace(record, "5m", "20s", 1))) == 0 {
				return errors.New("it has no series")
			}
			return nil
		})
	}

	dir := t.TempDir()
	if output, code := run(t, nil, append([]string{"generate", "dashboards", "--output", dir}, settings...)...); code != 0 {
		t.Fatal(output)
	}
	savePanels(t, expectDashboardsToFill(t, prometheus, dir, time.Now))
	expectDashboardsToFillAtSlowerScrapes(t, prometheus)

	pg.Exec(t, "postgres", "DROP INDEX cure")
	awaitChange(t, exporter.URL, detect.IndexDropped, detect.Hurt)
	expectRulesToShow(t, prometheus, `To undo the change:\nCREATE INDEX CONCURRENTLY cure ON public.named_client`, "It began with a change: Index cure was dropped at ")
}

// awaitChange waits until the API has judged a change to the index named cure.
func awaitChange(t *testing.T, exporterURL string, kind detect.ChangeKind, outcome detect.Outcome) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("a change that ", outcome), func() error {
		var answer struct{ Changes []report.IndexChange }
		if getJSON(t, exporterURL+"/api/v1/findings", &answer); !slices.ContainsFunc(answer.Changes, func(c report.IndexChange) bool {
			return c.Table == "public.named_client" && c.Index == "cure" && c.Change == kind && c.Outcome == outcome
		}) {
			return fmt.Errorf("changes: %+v", answer.Changes)
		}
		return nil
	})
}

// expectRulesToShow waits until the ruler's JSON has each text, and no rule or template is in error.
func expectRulesToShow(t *testing.T, prometheus *testenv.Prometheus, texts ...string) {
	t.Helper()
	failure := regexp.MustCompile(`"lastError":"[^"]+|error expanding[^"]+`)
	testenv.Eventually(t, "alerts with their texts", func() error {
		_, body := fetch(t.Context(), http.DefaultClient, prometheus.RulerURL+"/api/v1/rules")
		for _, want := range texts {
			if !strings.Contains(body, want) || failure.MatchString(body) {
				return fmt.Errorf("no %q, or %q", want, failure.FindString(body))
			}
		}
		return nil
	})
}
