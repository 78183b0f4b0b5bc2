package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func TestGenerateRulesPrintsTheCommittedFile(t *testing.T) {
	want, err := os.ReadFile("../../alerts/pgflatline.rules.yaml")
	if err != nil {
		t.Fatal(err)
	}
	stdout, stderr, code := execute(t, "generate", "rules")
	if diff := cmp.Diff(string(want), stdout); diff != "" || code != exitClean {
		t.Errorf("exit %d, stderr %q, output (-want +got):\n%s", code, stderr, diff)
	}
}

func TestGenerateRulesPassesOnEveryFlag(t *testing.T) {
	want, err := rules.Generate(rules.Options{
		Window: 6 * time.Second, For: 24 * time.Hour, Interval: time.Second, Selector: `job="pg"`,
		GrowthPeriod: time.Hour, Labels: []string{"cluster"}, RunbookURL: "/books", GrafanaURL: "/grafana",
		Resource:   &rules.Resource{Name: "pgflatline", Namespace: "ops", Labels: map[string]string{"release": "kps"}},
		Thresholds: detect.Thresholds{PagesPerWork: 11, PagesPerSecond: 12, CallsPerMinute: 13, MinCalls: 14, BusyCores: 1.5},
	})
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	stdout, stderr, code := execute(t, "generate", "rules", "--output", file,
		"--window=6s", "--for=1d", "--interval=1s", `--selector=job="pg"`,
		"--no-recording-rules", "--growth-period=1h", "--label=cluster", "--runbook-url=/books", "--grafana-url=/grafana",
		"--form=prometheusrule", "--resource.namespace=ops", "--resource.label=release=kps",
		"--pages-per-work=11", "--pages-per-second=12", "--calls-per-minute=13", "--min-calls=14", "--busy-cores=1.5")
	got, err := os.ReadFile(file)
	if err != nil || code != exitClean || stdout != "" {
		t.Fatalf("exit %d, stdout %q, stderr %q, %v", code, stdout, stderr, err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestGenerateRulesRefusesABadFlagInOneLine(t *testing.T) {
	for flag, want := range map[string]string{
		"--window=5":              `--window: "5" is not a Prometheus duration`,
		"--window=0s":             "window is 0s: it must be 1s or more",
		"--for=-1m":               `--for: "-1m" is not a Prometheus duration`,
		"--interval=5m":           "under 5m",
		"--selector=job=pg":       "selector: cannot read `job=pg`",
		`--selector=job=~"("`:     "not a regular expression",
		"--pages-per-work=lots":   `--pages-per-work: "lots" is not a number`,
		"--busy-cores=NaN":        "busy-cores is NaN",
		"--label=a-b":             `label "a-b"`,
		"--grafana-url={{x}}":     "without braces",
		"--min-calls=-1":          "min-calls is -1",
		"--output=" + t.TempDir(): "write the rules",
	} {
		stdout, stderr, code := execute(t, "generate", "rules", flag)
		if code != exitError || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want one line with %q", flag, code, stdout, stderr, want)
		}
	}
}
