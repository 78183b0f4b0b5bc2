package dashboards_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/pgflatline/pgflatline/internal/dashboards"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func generate(t *testing.T) []dashboards.File {
	t.Helper()
	files, err := dashboards.Generate(rules.DefaultOptions())
	if err != nil || len(files) != 5 {
		t.Fatal(len(files), err)
	}
	return files
}

func TestTheCommittedDashboardsAreCurrentAndComplete(t *testing.T) {
	for _, file := range generate(t) {
		if committed, err := os.ReadFile(file.Name); err != nil || string(committed) != string(file.Content) {
			t.Errorf("%s is out of date: run make generate (%v)", file.Name, err)
		}
		var d dashboard.Dashboard //nolint:staticcheck // See the builder.
		if err := json.Unmarshal(file.Content, &d); err != nil || d.Validate() != nil || *d.Uid+".json" != file.Name || strings.Contains(string(file.Content), "__inputs") {
			t.Fatalf("%s: %v, %v", file.Name, err, d.Validate())
		}
		if d.Links[0].Placement != nil {
			t.Errorf("%s hides its links", file.Name)
		}
		for _, item := range d.Panels {
			p := item.Panel
			if !strings.Contains(*p.Description, "Bad: ") || p.FieldConfig.Defaults.Unit == nil || *p.Datasource.Uid != "${datasource}" || p.GridPos.X+p.GridPos.W > 24 {
				t.Errorf("%s: %q lacks a unit, the data source or what bad looks like, or does not fit", file.Name, *p.Title)
			}
		}
	}
}

func TestPanelQueriesAreShortAndRunAnywhere(t *testing.T) {
	var all, short int
	for _, file := range generate(t) {
		var d struct {
			Templating struct {
				List []struct {
					Name, Type string
					Current    struct{ Value string }
				}
			}
			Panels []struct{ Targets []struct{ Expr string } }
		}
		if err := json.Unmarshal(file.Content, &d); err != nil {
			t.Fatal(err)
		}
		// The first reads a recording rule, and the second is refused by Google's managed Prometheus.
		if banned := regexp.MustCompile(`:pgflatline_|__name__|ALERTS|ignoring`).Find(file.Content); banned != nil {
			t.Errorf("%s has %s", file.Name, banned)
		}
		for _, v := range d.Templating.List {
			if (v.Name == "datasource" && v.Current.Value != "default") || (v.Name == "queryid" && v.Type != "textbox") {
				t.Errorf("%s: Grafana would choose the value of %+v", file.Name, v)
			}
		}
		for _, panel := range d.Panels {
			for _, target := range panel.Targets {
				if all++; len(target.Expr) < 200 {
					short++
				} else if len(target.Expr) > 500 {
					t.Errorf("%d characters: %s", len(target.Expr), target.Expr)
				}
			}
		}
	}
	if short <= all/2 {
		t.Errorf("only %d of %d queries are under 200 characters", short, all)
	}
}

func TestRulesAndPanelsNameOnlyMetricsThatExist(t *testing.T) {
	ruleFile, _ := rules.Generate(rules.DefaultOptions())
	texts := []string{string(ruleFile)}
	for _, file := range generate(t) {
		texts = append(texts, string(file.Content))
	}
	known := []string{"pgflatline_build_info"}
	for _, family := range metrics.Everything() {
		known = append(known, family.Name)
	}
	for _, match := range regexp.MustCompile(`- record: (\S+)`).FindAllStringSubmatch(string(ruleFile), -1) {
		known = append(known, match[1])
	}
	names := regexp.MustCompile(`(\w+:)?pgflatline_[\w:]+`).FindAllString(strings.Join(texts, "\n"), -1)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(known, name) {
			t.Errorf("%s is neither exported nor recorded", name)
		}
	}
	if len(names) < 100 {
		t.Errorf("only %d names were found", len(names))
	}
}
