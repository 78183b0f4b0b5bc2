package testenv

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Sample is one series of a scrape.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Metrics is a parsed scrape. A histogram appears as its _bucket, _sum and _count series.
type Metrics struct {
	// Text is the scrape as it was sent.
	Text string

	t      testing.TB
	byName map[string][]Sample
}

// client keeps no idle connections, which a test for leaks would count.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func get(url string) ([]byte, error) {
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return body, err
}

// Scrape fetches and parses a whole URL, such as exporter.URL+"/metrics".
func Scrape(t testing.TB, url string) Metrics {
	t.Helper()
	body, err := get(url)
	must(t, "scrape", err)
	return ParseMetrics(t, string(body))
}

// ParseMetrics parses Prometheus's text format.
func ParseMetrics(t testing.TB, text string) Metrics {
	t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	must(t, "parse metrics", err)
	vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	must(t, "parse metrics", err)
	metrics := Metrics{Text: text, t: t, byName: map[string][]Sample{}}
	for _, series := range vector {
		labels := map[string]string{}
		for name, value := range series.Metric {
			labels[string(name)] = string(value)
		}
		name := labels[model.MetricNameLabel]
		delete(labels, model.MetricNameLabel)
		metrics.byName[name] = append(metrics.byName[name], Sample{Labels: labels, Value: float64(series.Value)})
	}
	return metrics
}

// Len returns the number of series.
func (m Metrics) Len() int {
	total := 0
	for _, samples := range m.byName {
		total += len(samples)
	}
	return total
}

// Find returns the series of a metric that have the given labels: name, value, name, value…
func (m Metrics) Find(name string, labelPairs ...string) []Sample {
	if len(labelPairs)%2 != 0 {
		panic(fmt.Sprintf("labels %q are not name and value pairs", labelPairs))
	}
	return slices.DeleteFunc(slices.Clone(m.byName[name]), func(sample Sample) bool {
		for pair := range slices.Chunk(labelPairs, 2) {
			if sample.Labels[pair[0]] != pair[1] {
				return true
			}
		}
		return false
	})
}

// Value returns the one series that Find would, and false if there is none. Several fail the test.
func (m Metrics) Value(name string, labelPairs ...string) (float64, bool) {
	samples := m.Find(name, labelPairs...)
	if len(samples) == 0 {
		return 0, false
	}
	if len(samples) > 1 {
		m.t.Helper()
		m.t.Errorf("%s%q matches %d series: give more labels, or use Find", name, labelPairs, len(samples))
	}
	return samples[0].Value, true
}
