//go:build bench

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// BenchmarkRules has one Prometheus evaluate the rules over one exporter's series under 100 names.
func BenchmarkRules(b *testing.B) {
	const targets, scrapeEvery, window, samples = 100, 15 * time.Second, 5 * time.Minute, 3
	pg := startAtScale(b, 1)
	work := changing(b, pg, 1)
	exporter := testenv.StartExporter(b, "--dsn", pg.MonitorDSN(b), "--collect.min-interval=5s")
	var servers []string
	for n := range targets {
		servers = append(servers, fmt.Sprintf("{targets: [%q], labels: {instance: server%d}}", strings.TrimPrefix(exporter.URL, "http://"), n))
	}
	prometheus := testenv.StartPrometheus(b, fmt.Sprintf(`
global: {scrape_interval: %s, evaluation_interval: 1m}
rule_files: [%q]
scrape_configs: [{job_name: pgflatline, static_configs: [%s]}]`,
		scrapeEvery, testenv.RepoRoot(b)+"/alerts/pgflatline.rules.yaml", strings.Join(servers, ", ")))

	seconds, ticks := map[string][]float64{}, time.Tick(5*time.Second)
	for round := 1; round <= int(window/(5*time.Second))+12*samples; round++ {
		work(round % 50)
		if <-ticks; round%12 == 0 && round > int(window/(5*time.Second)) {
			for group, took := range evaluationTimes(b, prometheus) {
				seconds[group] = append(seconds[group], took)
			}
		}
	}
	var alerts, records float64
	for group, took := range seconds {
		median := slices.Sorted(slices.Values(took))[samples/2]
		if strings.HasSuffix(group, "-records") {
			records += median
		} else {
			alerts += median
		}
	}
	value := func(query string) float64 { return float64(prometheus.Query(b, query)[0].Value) }
	fmt.Printf("%.0f series, %.0f poll alerts. One evaluation of the alerts: %.2f s; of the recording rules: %.2f s\n",
		value("sum(scrape_samples_scraped)"), value(`count(ALERTS{alertname="PgflatlineEmptyPoll"})`), alerts, records)
}

// evaluationTimes returns the seconds that each group's last evaluation took.
func evaluationTimes(b *testing.B, prometheus *testenv.Prometheus) map[string]float64 {
	var rules struct {
		Data struct {
			Groups []struct {
				Name           string
				EvaluationTime float64
				Rules          []struct{ Name, LastError string }
			}
		}
	}
	getJSON(b, prometheus.URL+"/api/v1/rules", &rules)
	seconds := map[string]float64{}
	for _, group := range rules.Data.Groups {
		seconds[group.Name] = group.EvaluationTime
		for _, rule := range group.Rules {
			if rule.LastError != "" {
				b.Fatalf("%s: %s", rule.Name, rule.LastError)
			}
		}
	}
	return seconds
}
