package alerts_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/rules"
)

const minute = model.Duration(time.Minute)

func TestTheCommittedRulesAreCurrent(t *testing.T) {
	committed, err := os.ReadFile("pgflatline.rules.yaml")
	if diff := cmp.Diff(string(committed), string(generate(t, rules.DefaultOptions()))); diff != "" {
		t.Errorf("run go generate ./alerts (%v; -committed +generated):\n%s", err, diff)
	}
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	unusual := rules.Options{
		Window: 90501 * time.Millisecond, GrowthPeriod: 100 * time.Second, Labels: []string{"cluster", "job"}, Interval: time.Second,
		Selector: "a='\"%s\uFFFD\\n',b!~`\\d{{`", Records: true,
	}
	unusual.Thresholds.PagesPerSecond, unusual.Thresholds.BusyCores = 1e30, 1e-9
	for _, options := range []rules.Options{rules.DefaultOptions(), unusual} {
		promtool(t, generate(t, options), nil, "check", "rules", "--lint-fatal", "rules.yaml")
	}
}

func TestTheRulesCanBeReviewed(t *testing.T) {
	generated := generate(t, rules.DefaultOptions())
	var file struct {
		Groups []struct {
			Name  string
			Rules []struct {
				Alert, Expr, For string
				KeepFiringFor    string `yaml:"keep_firing_for"`
				Annotations      map[string]string
			}
		}
	}
	if err := yaml.Unmarshal(generated, &file); err != nil {
		t.Fatal(err)
	}
	var all, short, alerts int
	for _, group := range file.Groups {
		if len(group.Rules) > 20 {
			t.Errorf("%s has %d rules, and Mimir takes 20", group.Name, len(group.Rules))
		}
		for _, r := range group.Rules {
			if all++; len(r.Expr) < 200 {
				short++
			}
			if len(r.Expr) > 500 || regexp.MustCompile(`ALERTS|ignoring|__name__`).MatchString(r.Expr) {
				t.Errorf("%d characters: %s", len(r.Expr), r.Expr)
			}
			if r.Alert == "" {
				continue
			}
			description := r.Annotations["description"]
			if alerts++; strings.Contains(r.Expr+description, ":pgflatline_") || r.For == "" || r.KeepFiringFor == "" || strings.Count(description, "| query") > 3 {
				t.Errorf("%s reads a recording rule, does not wait, or has many queries in its text: %+v", r.Alert, r)
			}
		}
	}
	if commented := len(regexp.MustCompile(`# .+\n +- alert:`).FindAll(generated, -1)); short <= all/2 || commented != alerts {
		t.Errorf("%d of %d expressions are short, and %d of %d alerts have a comment", short, all, commented, alerts)
	}
}
