//go:build otelcol

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// spanSeries is the part of a scrape that comes from spans.
type spanSeries struct {
	// Comments are the HELP and TYPE lines.
	Comments []string
	Values   map[string]float64
}

var spanComment = regexp.MustCompile(`(?m)^# \w+ pgflatline_span_.*$`)

func spanSeriesAt(t *testing.T, address string, ignoredLabels ...string) spanSeries {
	t.Helper()
	scraped := testenv.Scrape(t, "http://"+address+"/metrics")
	found := spanSeries{Comments: spanComment.FindAllString(scraped.Text, -1), Values: map[string]float64{}}
	for _, metric := range spans.Metrics {
		for _, sample := range scraped.Find(metric.Name) {
			for _, label := range ignoredLabels {
				delete(sample.Labels, label)
			}
			found.Values[fmt.Sprint(metric.Name, sample.Labels)] = sample.Value
		}
	}
	return found
}

// expectCalls waits until both routes have exactly the wanted calls and errors, by service and fingerprint.
func (c *otelcol) expectCalls(t *testing.T, want map[[2]string][2]float64) {
	t.Helper()
	want = maps.Clone(want)
	want[[2]string{"", "other"}] = [2]float64{}
	for route, address := range map[string]string{"the connector": c.metrics, "fan-out.yaml": c.pgflatline.Address} {
		testenv.Eventually(t, "the calls through "+route, func() error {
			scraped, got := testenv.Scrape(t, "http://"+address+"/metrics"), map[[2]string][2]float64{}
			for i, name := range []string{"pgflatline_span_calls_total", "pgflatline_span_errors_total"} {
				for _, sample := range scraped.Find(name) {
					key := [2]string{sample.Labels["service"], sample.Labels["fingerprint"]}
					counts := got[key]
					counts[i] += sample.Value
					got[key] = counts
				}
			}
			return difference(want, got)
		})
	}
}

func (c *otelcol) expectTheSameSeries(t *testing.T) (own spanSeries) {
	t.Helper()
	testenv.Eventually(t, "the Collector's series to equal pgflatline's", func() error {
		own = spanSeriesAt(t, c.pgflatline.Address)
		plain := spanSeriesAt(t, c.plainMetrics, "otel_scope_name", "otel_scope_version", "otel_scope_schema_url")
		return errors.Join(difference(own, spanSeriesAt(t, c.metrics)), difference(own, plain))
	})
	return own
}

// difference allows for durations that were added up in another order.
func difference(want, got any) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
		return errors.New(diff)
	}
	return nil
}

func TestOtelcolCountsTheCapturesAsPgflatlineDoes(t *testing.T) {
	var expected map[string][]struct {
		Query         string
		Calls, Errors float64
	}
	if err := json.Unmarshal([]byte(spanCapture(t, "expected.json")), &expected); err != nil || len(expected) == 0 {
		t.Fatal(len(expected), err)
	}
	c := startOtelcol(t, spans.DefaultLimit, "--config.file", writeFile(t, "none.yaml", "targets: []"))
	want, calls, failures := map[[2]string][2]float64{}, 0.0, 0.0
	for name, queries := range expected {
		c.send(t, spanCapture(t, name))
		for _, q := range queries {
			// Each capture's service has the name of its file.
			want[[2]string{strings.TrimSuffix(name, ".json"), sqltext.FingerprintOf(q.Query).String()}] = [2]float64{q.Calls, q.Errors}
			calls, failures = calls+q.Calls, failures+q.Errors
		}
	}
	c.expectCalls(t, want)
	own := c.expectTheSameSeries(t)
	t.Logf("%d captures: %v calls, %v errors and %d equal series by both routes", len(expected), calls, failures, len(own.Values))

	exposed := testenv.Scrape(t, "http://"+c.metrics+"/metrics").Text
	if c.Signal(syscall.SIGTERM); c.Wait() != 0 {
		t.Error("the Collector did not stop cleanly")
	}
	if literal := regexp.MustCompile(`pending|traceparent`).FindString(exposed + c.Output()); literal != "" {
		t.Errorf("%q is in the Collector's metrics or log", literal)
	}
	if complaint := regexp.MustCompile(`(?im)^.*(deprecat|\t(warn|error)\t).*$`).FindString(c.Output()); complaint != "" {
		t.Errorf("the Collector logged %s", complaint)
	}
}

// The Prometheus exporter would by itself keep a series for five minutes, which is longer than this waits.
func TestOtelcolDropsASeriesThatLeavesTheLimit(t *testing.T) {
	c := startOtelcol(t, 1, "--config.file", writeFile(t, "none.yaml", "targets: []"))
	for _, step := range []struct {
		query   string
		seconds int
		calls   float64
	}{{"SELECT FROM a", 1, 1}, {"SELECT FROM b", 100, 1}, {"SELECT FROM a", 10_000, 2}} {
		c.send(t, oneCall(step.query, step.seconds))
		c.expectCalls(t, map[[2]string][2]float64{{"relay", sqltext.FingerprintOf(step.query).String()}: {step.calls}})
		c.expectTheSameSeries(t)
	}
}

func TestOtelcolValidatesTheExampleAndRefusesABadSetting(t *testing.T) {
	validate := func(args ...string) *testenv.Process {
		return testenv.StartProcess(t, nil, otelcolBinary(t), append([]string{"validate", "--config=../deploy/otel-collector/connector.yaml"}, args...)...)
	}
	if good := validate(); good.Wait() != 0 {
		t.Error(good.Output())
	}
	if bad := validate("--set=connectors.pgflatline.limit=-1"); bad.Wait() == 0 || !strings.Contains(bad.Output(), "limit is -1") {
		t.Errorf("a negative limit gave %q", bad.Output())
	}
}
