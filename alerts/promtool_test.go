package alerts_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/rules"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// unitTest is one test in the format of "promtool test rules".
type unitTest struct {
	Scrape model.Duration `yaml:"interval"`
	Series []series       `yaml:"input_series"`
	Exprs  []exprTest     `yaml:"promql_expr_test,omitempty"`
	Alerts []alertTest    `yaml:"alert_rule_test,omitempty"`
}

type series struct {
	Name   string `yaml:"series"`
	Values string `yaml:"values"`
}

type exprTest struct {
	Expr string         `yaml:"expr"`
	At   model.Duration `yaml:"eval_time"`
	Want []sample       `yaml:"exp_samples"`
}

type sample struct {
	Labels string  `yaml:"labels"`
	Value  float64 `yaml:"value"`
}

type alertTest struct {
	Name string         `yaml:"alertname"`
	At   model.Duration `yaml:"eval_time"`
	Want []firingAlert  `yaml:"exp_alerts"`
}

type firingAlert struct {
	Labels      labels            `yaml:"exp_labels"`
	Annotations map[string]string `yaml:"exp_annotations"`
}

type labels map[string]string

func (l labels) with(pairs ...string) labels {
	out := maps.Clone(l)
	for pair := range slices.Chunk(pairs, 2) {
		out[pair[0]] = pair[1]
	}
	return out
}

func (l labels) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(l)) {
		parts = append(parts, name+"="+strconv.QuoteToASCII(l[name]))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

var statement = labels{
	"job": "pgflatline", "instance": "db1:10187", "region": "north",
	"datname": "app", "user": "relay", "queryid": "-42", "toplevel": "true",
}

// steps is the work done between one scrape and the next, for the given number of scrapes.
func steps(count int, step stats.Usage) []stats.Usage {
	return slices.Repeat([]stats.Usage{step}, count)
}

// counters are a statement's series, sampled at the start and after each step.
func counters(l labels, history []stats.Usage) []series {
	var all []series
	for name, amount := range map[string]func(stats.Usage) float64{
		"calls":              func(u stats.Usage) float64 { return u.Calls },
		"rows":               func(u stats.Usage) float64 { return u.Rows },
		"exec_seconds":       func(u stats.Usage) float64 { return u.ExecSeconds },
		"shared_blocks_hit":  func(u stats.Usage) float64 { return u.BlocksHit },
		"shared_blocks_read": func(u stats.Usage) float64 { return u.BlocksRead },
		"wal_records":        func(u stats.Usage) float64 { return u.WALRecords },
	} {
		// The statement has a past: rate() extrapolates less for a counter that is near zero.
		total := 1000 + 100*amount(history[0])
		values := []string{strconv.FormatFloat(total, 'f', -1, 64)}
		for _, step := range history {
			total += amount(step)
			values = append(values, strconv.FormatFloat(total, 'f', -1, 64))
		}
		all = append(all, series{"pgflatline_statement_" + name + "_total" + l.String(), strings.Join(values, " ")})
	}
	return all
}

func info(l labels, kind, query, values string) series {
	l = l.with("kind", kind)
	if query != "" {
		l = l.with("query", query, "fingerprint", strconv.Itoa(len(query)))
	}
	return series{"pgflatline_statement_info" + l.String(), values}
}

// firingAt expects exactly these alerts, each written "name/severity", for the series with labels l.
func firingAt(at time.Duration, l labels, alerts ...string) exprTest {
	test := exprTest{
		Expr: fmt.Sprintf("count by (alertname, severity) (ALERTS%s)", l.with("alertstate", "firing")),
		At:   model.Duration(at),
	}
	for _, alert := range alerts {
		name, severity, _ := strings.Cut(alert, "/")
		test.Want = append(test.Want, sample{labels{"alertname": name, "severity": severity}.String(), 1})
	}
	return test
}

func generate(t *testing.T, options rules.Options) []byte {
	t.Helper()
	generated, err := rules.Generate(options)
	if err != nil {
		t.Fatal(err)
	}
	return generated
}

// promtool runs in a directory that holds rules.yaml and test.yaml.
func promtool(t *testing.T, ruleFile, testFile []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "promtool"), args...)
	cmd.Dir = t.TempDir()
	for name, content := range map[string][]byte{"rules.yaml": ruleFile, "test.yaml": testFile} {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// evaluate runs the alerts alone, since none reads a recording rule.
func evaluate(t *testing.T, options rules.Options, every time.Duration, test unitTest) {
	t.Helper()
	options.Records = false
	evaluateFile(t, generate(t, options), every, test)
}

// evaluateFile adds a server that is up, unless the test has its own.
func evaluateFile(t *testing.T, ruleFile []byte, every time.Duration, test unitTest) {
	t.Helper()
	if !slices.ContainsFunc(test.Series, func(s series) bool { return strings.HasPrefix(s.Name, "pgflatline_up") }) {
		test.Series = slices.Concat(test.Series, scraped(server, "1x600"))
	}
	test.Series = append(slices.Clip(test.Series),
		series{"pgflatline_web_info" + server.with("external_url", "http://db1:10187").String(), "1x600"},
		series{"pgflatline_commands_info" + server.with("check_command", checkCommand, "diagnose_command", diagnoseCommand, "purge_command", purgeCommand).String(), "1x600"})
	file, err := yaml.Marshal(map[string]any{
		"rule_files": []string{"rules.yaml"}, "evaluation_interval": model.Duration(every), "tests": []unitTest{test},
	})
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, ruleFile, file, "test", "rules", "test.yaml")
}

// scraped is a server whose verdict is 0 whenever it is up.
func scraped(l labels, up string) []series {
	verdict := regexp.MustCompile(`\b1x`).ReplaceAllString(up, "0x")
	return []series{{"pgflatline_up" + l.String(), up}, {"pgflatline_verdict" + l.String(), verdict}}
}
