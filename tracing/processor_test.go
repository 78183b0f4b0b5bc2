package tracing_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/pgflatline/pgflatline/tracing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const poll = "SELECT id, topic, payload FROM outbox WHERE status = 'pending' OR (status = 'failed' AND next_attempt_at <= now()) ORDER BY id LIMIT 100"

func tracerWith(processor sdktrace.SpanProcessor, more ...sdktrace.TracerProviderOption) trace.Tracer {
	service := sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "relay")))
	return sdktrace.NewTracerProvider(append(more, service, sdktrace.WithSpanProcessor(processor))...).Tracer("github.com/exaring/otelpgx")
}

// attributesOf are those that otelpgx sets.
func attributesOf(sql string, rows int) trace.SpanStartOption {
	return trace.WithAttributes(attribute.String("db.system.name", "postgresql"), attribute.String("server.address", "db.internal"),
		attribute.Int("server.port", 5432), attribute.String("user.name", "relay"), attribute.String("db.namespace", "shop"),
		attribute.String("db.query.text", sql), attribute.String("db.operation.name", "SELECT"), attribute.Int("pgx.rows_affected", rows))
}

func call(tracer trace.Tracer, sql string, rows int, lasting time.Duration, status codes.Code) trace.SpanContext {
	now := time.Now()
	_, span := tracer.Start(context.Background(), "SELECT", attributesOf(sql, rows), trace.WithTimestamp(now.Add(-lasting)))
	span.SetStatus(status, "")
	span.End(trace.WithTimestamp(now))
	return span.SpanContext()
}

func TestRankingAsValuesTextAndJSON(t *testing.T) {
	p := tracing.NewProcessor()
	tracer := tracerWith(p)
	call(tracer, "SELECT sum(total) FROM orders", 1, time.Second, codes.Ok)
	call(tracer, poll, 0, 10*time.Millisecond, codes.Error)
	var last trace.SpanContext
	for n := range 299 {
		last = call(tracer, poll, n%299/298, 10*time.Millisecond, codes.Unset)
	}

	top := p.SinceStart().Queries[0]
	want := tracing.Query{
		Service: "relay", Database: "shop", System: "postgresql", Fingerprint: top.Fingerprint, TraceID: last.TraceID().String(),
		Text:  "SELECT id, topic, payload FROM outbox WHERE status = ? OR (status = ? AND next_attempt_at <= now()) ORDER BY id LIMIT ?",
		Calls: 300, Errors: 1, CallsWithRowCount: 299, EmptyResults: 298, Total: 3 * time.Second, Mean: 10 * time.Millisecond, Share: top.Share,
		P50: 10 * time.Millisecond, P95: 10 * time.Millisecond, P99: 10 * time.Millisecond,
	}
	if top != want || len(top.Fingerprint) != 16 || top.Share < 0.749 || top.Share > 0.751 || p.Recent().Queries[0].Calls != 300 {
		t.Errorf("got  %+v\nwant %+v", top, want)
	}

	get := func(url string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		p.ServeHTTP(response, httptest.NewRequest(http.MethodGet, url, nil))
		return response
	}
	if text := get("/").Body.String(); !strings.Contains(text, "1. 3 s, 75%: relay to shop") || strings.Contains(text, "pending") {
		t.Error(text)
	}
	var answer map[string]struct{ Queries []map[string]any }
	if err := json.Unmarshal(get("/?format=json").Body.Bytes(), &answer); err != nil ||
		answer["recent"].Queries[0]["calls"] != 300.0 || answer["since_start"].Queries[1]["total_seconds"] != 1.0 || get("/?format=xml").Code != 400 {
		t.Errorf("%v, %v", answer, err)
	}
}

func TestTotalsAreWholeUnderSampling(t *testing.T) {
	p, exported := tracing.NewProcessor(tracing.WithoutQueryText(), tracing.WithLimit(1)), tracetest.NewInMemoryExporter()
	tracer := tracerWith(p, sdktrace.WithSyncer(exported), sdktrace.WithSampler(sdktrace.AlwaysRecord(sdktrace.TraceIDRatioBased(0.1))))
	for range 1000 {
		call(tracer, poll, 0, time.Millisecond, codes.Unset)
	}
	sampled, top := exported.GetSpans(), p.SinceStart().Queries[0]
	if top.Calls != 1000 || top.Text != "" || len(sampled) > 200 || top.TraceID != sampled[len(sampled)-1].SpanContext.TraceID().String() {
		t.Errorf("%d exported, and %+v", len(sampled), top)
	}
}

func TestTheTraceIsOfTheCallThatEndedLast(t *testing.T) {
	p, now := tracing.NewProcessor(), time.Now()
	tracer := tracerWith(p)
	endedAt := func(end time.Time) string {
		_, span := tracer.Start(t.Context(), "SELECT", attributesOf(poll, 0), trace.WithTimestamp(end.Add(-time.Millisecond)))
		span.End(trace.WithTimestamp(end))
		return span.SpanContext().TraceID().String()
	}
	want := endedAt(now)
	endedAt(now.Add(-time.Second))
	if got := p.SinceStart().Queries[0].TraceID; got != want {
		t.Errorf("trace %s, want %s", got, want)
	}
}

func TestSpansAfterShutdownAreIgnored(t *testing.T) {
	p := tracing.NewProcessor()
	tracer := tracerWith(p)
	call(tracer, poll, 0, time.Millisecond, codes.Unset)
	for range 2 {
		if err := p.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	call(tracer, poll, 0, time.Millisecond, codes.Unset)
	if calls := p.SinceStart().Queries[0].Calls; calls != 1 {
		t.Errorf("%d calls", calls)
	}
}

func TestImportsNoDriverAndNoTransport(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(output), "otel/sdk/trace") {
		t.Fatalf("%v: %s", err, output)
	}
	for _, heavy := range []string{"jackc/pgx", "collector/pdata", "google.golang.org/grpc"} {
		if strings.Contains(string(output), heavy) {
			t.Errorf("it imports %s", heavy)
		}
	}
}
