//go:build otelcol

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// An otelcol is a real Collector that runs connector.yaml and fan-out.yaml together, so that both see the same spans.
type otelcol struct {
	*testenv.Process
	pgflatline *testenv.Exporter
	// metrics is the address of connector.yaml's Prometheus exporter, and plainMetrics that of one left at its defaults.
	traces, metrics, plainMetrics string
}

// otelcolOverrides moves the shipped files to free ports, and shortens the flush interval.
const otelcolOverrides = `
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}
connectors:
  pgflatline: {limit: %d, metrics_flush_interval: 100ms}
exporters:
  otlp_grpc/pgflatline: {endpoint: %q}
  prometheus/pgflatline: {endpoint: %q}
  prometheus/plain: {endpoint: %q}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics/plain: {receivers: [pgflatline], exporters: [prometheus/plain]}
`

func otelcolBinary(t *testing.T) string {
	t.Helper()
	path := os.Getenv("PGFLATLINE_TEST_OTELCOL")
	if path == "" {
		t.Fatal("PGFLATLINE_TEST_OTELCOL is not set: run make test-collector")
	}
	return path
}

func startOtelcol(t *testing.T, limit int, pgflatlineArgs ...string) *otelcol {
	t.Helper()
	receiver := testenv.FreeAddress(t)
	c := &otelcol{pgflatline: testenv.StartExporter(t, append(pgflatlineArgs, "--otlp.grpc-address", receiver, fmt.Sprint("--spans.limit=", limit))...)}
	c.traces, c.metrics, c.plainMetrics = testenv.FreeAddress(t), testenv.FreeAddress(t), testenv.FreeAddress(t)
	overrides := fmt.Sprintf(otelcolOverrides, testenv.FreeAddress(t), c.traces, limit, receiver, c.metrics, c.plainMetrics)
	c.Process = testenv.StartProcess(t, nil, otelcolBinary(t), "--config=../deploy/otel-collector/connector.yaml",
		"--config=../deploy/otel-collector/fan-out.yaml", "--config="+writeFile(t, "overrides.yaml", overrides))
	testenv.Eventually(t, "the Collector to start", func() error {
		if output := c.Output(); !strings.Contains(output, "Everything is ready") {
			return fmt.Errorf("it wrote %q", output)
		}
		return nil
	})
	return c
}

func (c *otelcol) send(t *testing.T, request string) {
	t.Helper()
	response, err := http.Post("http://"+c.traces+"/v1/traces", "application/json", strings.NewReader(request))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", response.Status, body)
	}
}

func spanCapture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../internal/otlp/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// oneCall is an OTLP/JSON request for one call by the service "relay".
func oneCall(query string, seconds int) string {
	return fmt.Sprintf(`{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"relay"}}]},"scopeSpans":[{"spans":[
		{"startTimeUnixNano":"1000000000","endTimeUnixNano":"%d000000000","attributes":[{"key":"db.query.text","value":{"stringValue":%q}}]}]}]}]}`, 1+seconds, query)
}
