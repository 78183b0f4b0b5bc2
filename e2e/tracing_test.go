package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/XSAM/otelsql"
	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/credentials"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
	"github.com/pgflatline/pgflatline/tracing"
)

const (
	tracedPolls = 150
	slowReport  = "SELECT pg_sleep(0.03) AS report"
)

// runService polls often and reports once, through the given libraries.
func runService(t *testing.T, dsn string, withPgx, withSQL bool, processor sdktrace.SpanProcessor) {
	t.Helper()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "relay"))))
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		t.Fatal(err)
	}
	if withPgx {
		config.Tracer = otelpgx.NewTracer(otelpgx.WithTracerProvider(provider))
	}
	db := sql.OpenDB(stdlib.GetConnector(*config))
	if withSQL {
		db.Close()
		db = otelsql.OpenDB(stdlib.GetConnector(*config), otelsql.WithTracerProvider(provider))
	}
	defer db.Close()
	for _, query := range append(slices.Repeat([]string{outboxPoll}, tracedPolls), slowReport) {
		ctx, span := provider.Tracer("relay").Start(t.Context(), "job")
		rows, err := db.QueryContext(ctx, query)
		if err != nil {
			t.Fatal(err)
		}
		rows.Close()
		span.End()
	}
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func getJSON(t testing.TB, url string, into any) {
	t.Helper()
	if status, body := fetch(t.Context(), http.DefaultClient, url); status != http.StatusOK || json.Unmarshal([]byte(body), into) != nil {
		t.Fatalf("%s: %d %s", url, status, body)
	}
}

func TestRealLibrariesRankThePollFirstWithTheServersCount(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createOutbox...)
	admin := pg.Connect(t, "postgres")
	fingerprint := sqltext.FingerprintOf(outboxPoll).String()
	serverCalls := func(t *testing.T) (calls float64) {
		const query = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query LIKE 'SELECT id, payload FROM outbox%'"
		if err := admin.QueryRow(t.Context(), query).Scan(&calls); err != nil {
			t.Fatal(err)
		}
		return calls
	}
	for libraries, with := range map[string][2]bool{"otelpgx": {true, false}, "otelsql": {false, true}, "stacked": {true, true}} {
		t.Run(libraries+" through the processor", func(t *testing.T) {
			p, before := tracing.NewProcessor(), serverCalls(t)
			runService(t, pg.DSN("postgres"), with[0], with[1], p)
			queries := p.SinceStart().Queries
			if len(queries) != 2 || queries[0].Fingerprint != fingerprint || float64(queries[0].Calls) != serverCalls(t)-before || queries[0].Mean > queries[1].Mean {
				t.Errorf("%+v", queries)
			}
		})
		for _, transport := range []string{"http", "grpc"} {
			t.Run(libraries+" by "+transport, func(t *testing.T) {
				address := testenv.FreeAddress(t)
				exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s", "--otlp."+transport+"-address", address)
				testenv.Scrape(t, exporter.URL+"/metrics")
				before := serverCalls(t)
				runService(t, pg.DSN("postgres"), with[0], with[1], batchTo(t, transport, address))
				pg.Exec(t, "postgres", slices.Repeat([]string{"SELECT id AS untraced FROM outbox"}, 10)...)

				if calls, _ := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_span_calls_total", "fingerprint", fingerprint); calls != serverCalls(t)-before {
					t.Errorf("%v calls in spans, %v on the server", calls, serverCalls(t)-before)
				}
				expectJoined(t, exporter.URL, fingerprint)
			})
		}
	}
}

func TestBatchesFailuresAndStreamingThroughRealLibraries(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	traced := func(mode pgx.QueryExecMode, work func(context.Context, *pgx.ConnConfig, *sdktrace.TracerProvider)) map[string]tracing.Query {
		p := tracing.NewProcessor()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p))
		config := pg.Connect(t, "postgres").Config()
		config.Tracer, config.DefaultQueryExecMode = otelpgx.NewTracer(otelpgx.WithTracerProvider(provider)), mode
		ctx, span := provider.Tracer("test").Start(t.Context(), "job")
		defer span.End()
		work(ctx, config, provider)
		queries := map[string]tracing.Query{}
		for _, q := range p.SinceStart().Queries {
			queries[q.Database+": "+q.Text] = q
		}
		return queries
	}

	direct := traced(pgx.QueryExecModeDescribeExec, func(ctx context.Context, config *pgx.ConnConfig, _ *sdktrace.TracerProvider) {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(ctx)
		var large, failing pgx.Batch
		for range 2000 {
			large.Queue("SELECT 1 AS a")
			large.Queue("SELECT 1 AS b")
		}
		for _, query := range []string{"SELECT pg_sleep(0.1)", "SELECT 1 / (random() * 0)::int", "SELECT 1 AS never", "SELECT 1 AS never"} {
			failing.Queue(query)
		}
		_, missing := conn.Exec(ctx, "SELECT FROM absent WHERE a = $1", 1)
		if conn.SendBatch(ctx, &large).Close() != nil || conn.SendBatch(ctx, &failing).Close() == nil || missing == nil {
			t.Fatal("the statements did not end as planned")
		}
	})
	slept, failed, absent := direct["postgres: SELECT pg_sleep(?)"], direct["postgres: SELECT ? / (random() * ?)::int"], direct["postgres: SELECT FROM absent WHERE a = $1"]
	if direct["postgres: SELECT ? AS a"].Calls != 2000 || slept.Total+failed.Total < 100*time.Millisecond || failed.Errors != 1 || absent.Calls != 1 || absent.Errors != 1 {
		t.Errorf("%+v", direct)
	}

	stacked := traced(pgx.QueryExecModeCacheStatement, func(ctx context.Context, config *pgx.ConnConfig, provider *sdktrace.TracerProvider) {
		db := otelsql.OpenDB(stdlib.GetConnector(*config), otelsql.WithTracerProvider(provider))
		defer db.Close()
		for _, query := range slices.Repeat([]string{"SELECT generate_series(1, 3)", "SELECT 1 / (5 - n) FROM generate_series(1, 9) n"}, 10) {
			rows, err := db.QueryContext(ctx, query)
			for err == nil && rows.Next() {
				_ = rows.Scan(new(int))
			}
		}
	})
	good, bad := stacked["postgres: SELECT generate_series(?, ?)"], stacked["postgres: SELECT ? / (? - n) FROM generate_series(?, ?) n"]
	if len(stacked) != 2 || good.Calls != 10 || good.CallsWithRowCount != 10 || bad.Calls != 10 || bad.Errors != 10 {
		t.Errorf("%+v", stacked)
	}
}

func expectJoined(t *testing.T, url, fingerprint string) {
	t.Helper()
	var joined struct{ Queries []report.Query }
	getJSON(t, url+"/api/v1/queries", &joined)
	poll := joined.Queries[slices.IndexFunc(joined.Queries, func(q report.Query) bool { return q.Fingerprint == fingerprint })]
	if poll.Spans == nil || poll.Server == nil || poll.Spans.Rank != 1 || *poll.Server.RowsPerCall != 0 || *poll.Server.PagesPerCall < 500 ||
		*poll.GapSecondsPerCall <= 0 || poll.Untraced || !slices.ContainsFunc(joined.Queries, func(q report.Query) bool { return q.Untraced }) {
		text, _ := json.Marshal(joined)
		t.Errorf("%s", text)
	}
	var found struct{ Findings []report.Finding }
	getJSON(t, url+"/api/v1/findings", &found)
	if len(found.Findings) != 1 || !slices.Equal(found.Findings[0].Services, []string{"relay"}) {
		t.Errorf("%+v", found)
	}
}

// batchTo sends in batches of an odd size, which parts some calls' spans.
func batchTo(t *testing.T, transport, address string) sdktrace.SpanProcessor {
	return sdktrace.NewBatchSpanProcessor(sender(t, transport, address, nil), sdktrace.WithMaxExportBatchSize(97))
}

// sender is the SDK's own exporter. With a guard it uses TLS, and the guard's password if it has one.
func sender(t *testing.T, transport, address string, guard *secured) (exporter sdktrace.SpanExporter) {
	t.Helper()
	overHTTP := []otlptracehttp.Option{otlptracehttp.WithEndpoint(address), otlptracehttp.WithCompression(otlptracehttp.GzipCompression)}
	overGRPC := []otlptracegrpc.Option{otlptracegrpc.WithEndpoint(address)}
	if guard == nil {
		overHTTP, overGRPC = append(overHTTP, otlptracehttp.WithInsecure()), append(overGRPC, otlptracegrpc.WithInsecure())
	} else {
		headers := map[string]string{"authorization": guard.authorization}
		overHTTP = append(overHTTP, otlptracehttp.WithTLSClientConfig(guard.tls), otlptracehttp.WithHeaders(headers))
		overGRPC = append(overGRPC, otlptracegrpc.WithTLSCredentials(credentials.NewTLS(guard.tls)), otlptracegrpc.WithHeaders(headers))
	}
	var err error
	if transport == "http" {
		exporter, err = otlptracehttp.New(t.Context(), overHTTP...)
	} else {
		exporter, err = otlptracegrpc.New(t.Context(), overGRPC...)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = exporter.Shutdown(context.Background()) })
	return exporter
}

func TestTheReceiverHasTheWebServersTLSAndAuth(t *testing.T) {
	t.Parallel()
	guard := secure(t)
	addresses := map[string]string{"http": testenv.FreeAddress(t), "grpc": testenv.FreeAddress(t)}
	exporter := testenv.StartExporter(t, "--config.file", writeFile(t, "none.yaml", "targets: []"), "--web.config.file", guard.file,
		"--otlp.http-address", addresses["http"], "--otlp.grpc-address", addresses["grpc"])
	spans := tracetest.SpanStubs{{Attributes: []attribute.KeyValue{attribute.String("db.statement", "SELECT 1")}}}.Snapshots()
	for transport, address := range addresses {
		if err := sender(t, transport, address, &secured{tls: guard.tls, authorization: "Basic b3BzOm5v"}).ExportSpans(t.Context(), spans); !regexp.MustCompile("401").MatchString(fmt.Sprint(err)) {
			t.Errorf("%s with a wrong password: %v", transport, err)
		}
		if err := sender(t, transport, address, &guard).ExportSpans(t.Context(), spans); err != nil {
			t.Errorf("%s: %v", transport, err)
		}
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: guard.tls}}
	_, body := fetch(t.Context(), client, "https://"+exporter.Address+"/metrics", "Authorization", guard.authorization)
	if calls, _ := testenv.ParseMetrics(t, body).Value("pgflatline_span_calls_total", "fingerprint", sqltext.FingerprintOf("SELECT 1").String()); calls != 2 {
		t.Errorf("%v calls", calls)
	}
}

func TestThePollerExampleRuns(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "poller")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", example, "../examples/poller").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	process := testenv.StartProcess(t, []string{"PGFLATLINE_DSN=" + testenv.StartPostgres(t).DSN("postgres")}, example)
	if code := process.Wait(); code != 0 || !regexp.MustCompile(`(?s)^ ?\d+%  100 calls.*AS poll.* 1 calls.*slow_report`).MatchString(process.Output()) {
		t.Errorf("exit %d:\n%s", code, process.Output())
	}
}
