package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/config"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func releasedPath(t *testing.T, name string) string {
	return filepath.Join(testenv.RepoRoot(t), "testdata", "released", name)
}

// releasedNames returns the rest of each line of names.txt that starts with the given words.
func releasedNames(t *testing.T, kind string) (names []string) {
	t.Helper()
	content, err := os.ReadFile(releasedPath(t, "names.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), kind+" "); ok {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		t.Fatalf("names.txt lists no %s", kind)
	}
	return names
}

type nameSet map[string]bool

func (s nameSet) add(words ...string) { s[strings.Join(words, " ")] = true }

// lacks returns an error that lists the released names of a kind that are not in s.
func (s nameSet) lacks(t *testing.T, kind string) error {
	t.Helper()
	gone := slices.DeleteFunc(releasedNames(t, kind), func(name string) bool { return s[name] })
	if len(gone) == 0 {
		return nil
	}
	return fmt.Errorf("released, but gone:\n%s %s", kind, strings.Join(gone, "\n"+kind+" "))
}

func (s nameSet) expectReleased(t *testing.T, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		if err := s.lacks(t, kind); err != nil {
			t.Error(err)
		}
	}
}

func TestReleasedFlags(t *testing.T) {
	t.Parallel()
	// Not a flag that another flag's description mentions.
	definition := regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--(?:\[no-\])?[\w.-]+)`)
	flags := nameSet{}
	for _, command := range []string{"serve", "demo", "check", "diagnose", "explain", "rehearse", "generate rules", "generate dashboards"} {
		help, _ := run(t, nil, append(strings.Fields(command), "--help")...)
		for _, match := range definition.FindAllStringSubmatch(help, -1) {
			flags.add(command, match[1])
			flags.add(command, match[2])
		}
	}
	for _, unlisted := range []string{"--help-long", "--help-man"} {
		_, code := run(t, nil, unlisted)
		flags[unlisted] = code == 0
	}
	flags.expectReleased(t, "flag")
}

func TestReleasedRules(t *testing.T) {
	t.Parallel()
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Record string
				Labels        map[string]string
			}
		}
	}
	output := printed(t, "generate", "rules")
	if err := yaml.Unmarshal([]byte(output), &file); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	alerts, records := nameSet{}, nameSet{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			records.add(rule.Record)
			alerts.add(rule.Alert)
			for label := range rule.Labels {
				alerts.add(rule.Alert, label)
			}
		}
	}
	alerts.expectReleased(t, "alert")
	records.expectReleased(t, "record")
}

func TestReleasedDashboards(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if output, code := run(t, nil, "generate", "dashboards", "--output", dir); code != 0 {
		t.Fatalf("exit %d:\n%s", code, output)
	}
	uids := nameSet{}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	for _, path := range paths {
		var dashboard struct{ UID string }
		content, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(content, &dashboard)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		uids.add(dashboard.UID)
	}
	uids.expectReleased(t, "dashboard")
}

func TestReleasedGoNames(t *testing.T) {
	t.Parallel()
	build := exec.Command("go", "build", ".")
	build.Dir = releasedPath(t, "goapi")
	if output, err := build.CombinedOutput(); err != nil {
		t.Errorf("code written for the released packages does not compile: %v\n%s", err, output)
	}
}

// The live test has the metrics that one server can be made to show at once.
func TestReleasedRareMetrics(t *testing.T) {
	t.Parallel()
	catalog := nameSet{}
	for _, family := range metrics.Everything() {
		catalog.add(family.Name)
		for _, label := range family.Labels {
			catalog.add(family.Name, label)
		}
	}
	catalog.expectReleased(t, "catalog")
}

// A change to how fingerprints are computed would silently undo every stored entry.
func TestReleasedAcceptFile(t *testing.T) {
	t.Parallel()
	got, err := config.LoadAccepted(releasedPath(t, "accept.yaml"))
	want := []detect.Acceptance{
		{
			Fingerprint: sqltext.FingerprintOf("SELECT count(*) FROM invoices WHERE paid_at IS NULL AND region IN (1, 2)"), Target: "main", Database: "shop",
			MaxPagesPerSecond: 5000, Expires: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC), Reason: "The finance dashboard; replaced in January",
		},
		{Table: "public.audit_log", Reason: "Read through a cursor by the archiver"},
		{Table: "Sessions", Expires: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC), MaxPagesPerSecond: 750.5, Reason: "In every tenant's schema"},
		{Fingerprint: sqltext.FingerprintOf(outboxPoll), Table: "public.outbox", Database: "postgres", Reason: "Both must match"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
