package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A filledPanel is a panel's JSON and Prometheus's answer to each of its queries, for dashboards/check.
type filledPanel struct {
	Panel   json.RawMessage            `json:"panel"`
	Results map[string]json.RawMessage `json:"results"`
}

// A grafana asks what Grafana would, for a panel 1,000 pixels wide and a data source left at its scrape interval of 15s.
type grafana struct {
	t          *testing.T
	prometheus *testenv.Prometheus
	now        func() time.Time
	variables  map[string]string
}

var grafanaVariable = regexp.MustCompile(`\$[a-z_]+`)

// ask waits for an answer that is not empty. span is the time range, such as 6h.
func (g grafana) ask(path, expr, span string) (result json.RawMessage) {
	const scrapeInterval, points = 15, 1000
	length, err := model.ParseDuration(span)
	if err != nil {
		g.t.Fatal(err)
	}
	seconds := int64(time.Duration(length).Seconds())
	step := max(seconds/points, scrapeInterval)
	g.variables["__range"], g.variables["__interval"] = fmt.Sprint(seconds, "s"), fmt.Sprint(step, "s")
	g.variables["__rate_interval"] = fmt.Sprint(max(step+scrapeInterval, 4*scrapeInterval), "s")
	expr = grafanaVariable.ReplaceAllStringFunc(expr, func(name string) string { return g.variables[name[1:]] })
	testenv.Eventually(g.t, "data from "+expr, func() error {
		now := g.now().Unix()
		query := url.Values{"query": {expr}, "time": {fmt.Sprint(now)}, "start": {fmt.Sprint(now - seconds/step*step)}, "end": {fmt.Sprint(now)}, "step": {fmt.Sprint(step)}}
		if strings.HasPrefix(path, "label/") {
			query = url.Values{"match[]": {expr}}
		}
		var answer struct{ Data json.RawMessage }
		getJSON(g.t, g.prometheus.URL+"/api/v1/"+path+"?"+query.Encode(), &answer)
		if result = answer.Data; strings.HasSuffix(strings.TrimSuffix(string(result), "}"), "[]") {
			return fmt.Errorf("got %s", result)
		}
		return nil
	})
	return result
}

func expectDashboardsToFill(t *testing.T, prometheus *testenv.Prometheus, dir string, now func() time.Time) (filled []filledPanel) {
	g := grafana{t, prometheus, now, map[string]string{}}
	var linked struct{ Result model.Vector }
	_ = json.Unmarshal(g.ask("query", `pgflatline_finding_info{relname="no_index"}`, "1h"), &linked)
	g.variables["queryid"] = string(linked.Result[0].Metric["queryid"])

	files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	for _, file := range files {
		var d struct {
			Time       struct{ From string }
			Templating struct {
				List []struct{ Name, Type, Query string }
			}
			Annotations struct{ List []struct{ Expr string } }
			Panels      []json.RawMessage
		}
		if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &d) != nil {
			t.Fatal(file, err)
		}
		span := strings.TrimPrefix(d.Time.From, "now-")
		for _, variable := range d.Templating.List {
			if variable.Type != "query" {
				continue
			}
			if m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil {
				g.ask("label/"+m[2]+"/values", m[1], span)
			} else {
				g.ask("query", strings.TrimPrefix(variable.Query, "query_result"), span)
			}
			g.variables[variable.Name] = ".*"
		}
		g.ask("query_range", d.Annotations.List[0].Expr, span)
		for _, raw := range d.Panels {
			panel := struct {
				TimeFrom string
				Targets  []struct {
					RefID, Expr string
					Instant     bool
				}
			}{TimeFrom: span}
			_ = json.Unmarshal(raw, &panel)
			results := map[string]json.RawMessage{}
			for _, target := range panel.Targets {
				results[target.RefID] = g.ask(map[bool]string{true: "query", false: "query_range"}[target.Instant], target.Expr, panel.TimeFrom)
			}
			filled = append(filled, filledPanel{raw, results})
		}
	}
	if len(files) != 5 || len(filled) < 25 || !strings.Contains(string(filled[0].Results["A"]), `"3"]`) {
		t.Fatalf("%d dashboards, %d panels; the verdict is %s", len(files), len(filled), filled[0].Results)
	}
	return filled
}

func savePanels(t *testing.T, filled []filledPanel) {
	if path := os.Getenv("PGFLATLINE_TEST_PANELS"); path != "" {
		content, _ := json.Marshal(filled)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// expectDashboardsToFillAtSlowerScrapes stretches what a live Prometheus has into a quarter of an hour of
// samples, and opens the committed dashboards on those, with no rules, just before the next scrape is due.
func expectDashboardsToFillAtSlowerScrapes(t *testing.T, live *testenv.Prometheus) {
	dir, end := filepath.Join(testenv.RepoRoot(t), "dashboards"), time.Now().Add(-time.Hour)
	lines := seriesNamedIn(t, live, dir)
	for _, interval := range []time.Duration{15 * time.Second, time.Minute, 2 * time.Minute} {
		t.Run(fmt.Sprint("scraped every ", interval), func(t *testing.T) {
			var samples strings.Builder
			for _, line := range lines {
				for ago := (15 * time.Minute).Truncate(interval); ago >= 0; ago -= interval {
					fmt.Fprintln(&samples, line.series, line.value+line.rate*(time.Hour-ago).Seconds(), end.Add(-ago).Unix())
				}
			}
			data := t.TempDir()
			backfill := testenv.StartProcess(t, nil, testenv.Tool(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", writeFile(t, "samples", samples.String()+"# EOF\n"), data)
			if backfill.Wait() != 0 {
				t.Fatal(backfill.Output())
			}
			expectDashboardsToFill(t, testenv.StartPrometheusOn(t, data, ""), dir, func() time.Time { return end.Add(interval - time.Second) })
		})
	}
}

// A trend is a series, as a scrape writes it, with its value and how fast that grows.
type trend struct {
	series      string
	value, rate float64
}

// seriesNamedIn returns one server's series of the metrics that the dashboards name.
func seriesNamedIn(t *testing.T, live *testenv.Prometheus, dir string) (trends []trend) {
	var names []string
	files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		names = append(names, regexp.MustCompile(`pgflatline_\w+`).FindAllString(string(content), -1)...)
	}
	// What the panels showed may so far have been scraped only under the server's other name.
	// All are taken from one scrape that succeeded, since on a busy machine the next may time out.
	since, at := time.Now().Unix()+1, ""
	testenv.Eventually(t, "another scrape", func() error {
		scraped := live.Query(t, fmt.Sprintf(`max(timestamp(pgflatline_statement_info{cluster="us"})) > %d`, since))
		if len(scraped) == 0 {
			return errors.New("the last one is older, or has no statements")
		}
		at = fmt.Sprintf(" @ %.3f", float64(scraped[0].Value)+0.001)
		return nil
	})
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		rates := map[model.Fingerprint]float64{}
		if strings.HasSuffix(name, "_total") {
			for _, sample := range live.Query(t, "rate("+name+`{cluster="us"}[20s]`+at+")") {
				rates[sample.Metric.Fingerprint()] = float64(sample.Value)
			}
		}
		for _, sample := range live.Query(t, name+`{cluster="us"}`+at) {
			delete(sample.Metric, model.MetricNameLabel)
			var pairs []string
			for label, value := range sample.Metric {
				pairs = append(pairs, fmt.Sprintf(`%s="%s"`, label, escape.Replace(string(value))))
			}
			trends = append(trends, trend{name + "{" + strings.Join(pairs, ",") + "}", float64(sample.Value), rates[sample.Metric.Fingerprint()]})
		}
	}
	return trends
}
