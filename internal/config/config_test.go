package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

func load(t *testing.T, content string) ([]Target, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"targets.yaml": content, "orders.password": "secret\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, "targets.yaml"), monitor.DefaultOptions())
}

func version1(t testing.TB) string {
	content, err := os.ReadFile("testdata/version1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestVersion1OpensHoweverItWasSaved(t *testing.T) {
	clean := version1(t)
	for name, content := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"trailing blanks": strings.ReplaceAll(clean, "\n", " \t\n") + "\n\n",
		"quoted version":  strings.Replace(clean, "version: 1", `version: "1"`, 1), "document markers": "---\n" + clean + "---\n",
	} {
		targets, err := load(t, content)
		if err != nil || len(targets) != 2 {
			t.Fatalf("%s: %d targets, %v", name, len(targets), err)
		}
		orders, standby := targets[0], targets[1]
		o, filters := orders.Options, orders.Options.Filters
		if orders.Name != "orders" || orders.Labels["cluster"] != "eu-1" || o.Credentials.DSN != "postgres://monitor@127.0.0.1:5432/postgres" ||
			!filepath.IsAbs(o.Credentials.PasswordFile) || o.QueryText || o.Limits != (monitor.Limits{Statements: 200, Indexes: 150, Tables: 0, Queues: 50}) ||
			!filters.Databases.Allows("shop_1") || filters.Databases.Allows("shop_test") || filters.Databases.Allows("myshop_1") ||
			filters.Schemas.Allows("archive") || filters.Roles.Allows("backup") {
			t.Errorf("%s: orders = %+v", name, orders)
		}
		if standby.Name != "orders-standby" || standby.Options.Credentials.DSN != "host=127.0.0.2 user=monitor" || standby.Options.Limits.Statements != 200 {
			t.Errorf("%s: standby = %+v", name, standby)
		}
	}
}

func TestABadFileIsRefusedWithItsLineAndWithoutItsSecrets(t *testing.T) {
	const good = "targets:\n  - name: a\n    dsn: host=127.0.0.1 password=canary\n"
	for want, content := range map[string]string{
		"the file is empty":                        "# nothing\n",
		"line 1: targets is missing":               "version: 1\n",
		"line 1: this release reads version 1":     "version: 2\n" + good,
		`line 4: unknown key "limit" in a target`:  good + "    limit:\n      tables: 1\n",
		`line 4: a second target named "a"`:        good + "  - name: a\n    dsn: host=127.0.0.1\n",
		"line 4: mapping key … already defined":    good + "    dsn: password=canary\n",
		"line 4: tables must be a whole number":    good + "    limits: {tables: -1}\n",
		"line 4: query_text must be true or false": good + "    query_text: canary\n",
		"line 4: stall_after must be a duration":   good + "    stall_after: 10ms\n",
		"line 4: error parsing regexp":             good + "    roles: {include: ['(']}\n",
		"line 4: include must be a list":           good + "    roles: {include: app}\n",
		`line 4: label "user" is one of`:           good + "    labels: {user: x}\n",
		"line 4: a label's name":                   good + "    labels: {__address__: x}\n",
		"line 4: a second YAML document":           good + "---\n" + good,
		"line 3: found a tab character":            good + "\tname: b\n",
		`line 3: target "a": reading the password`: good + "    password_file: absent\n",
		`line 3: target "a": invalid DSN`:          "targets:\n  - name: a\n    dsn: postgres://u:canary@h:x/\n",
		`line 2: target "a" needs a dsn`:           "targets:\n  - name: a\n",
		"line 2: a target needs a name":            "targets:\n  - name: postgres://u:canary@h\n",
		"line 2: a target must be a mapping":       "targets:\n  - postgres://u:canary@h\n",
		"line 1: targets must be a list":           "targets: postgres://u:canary@h\n",
		"line 1: unknown key in a target":          "targets: [{name: a, dsn: password=x,canary}]\n",
		"unknown anchor …":                         "targets: *canary\n",
		"larger than the limit of 4 MiB":           strings.Repeat("# padding\n", 500_000),
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATargetHasItsOwnSettingsForQueues(t *testing.T) {
	targets, err := load(t, "targets:\n  - {name: a, dsn: host=127.0.0.1, measure_queues: true, stall_after: 90s, limits: {queues: 7}}\n  - {name: b, dsn: host=127.0.0.1}")
	if err != nil {
		t.Fatal(err)
	}
	if a := targets[0].Options; !a.MeasureQueues || a.StallAfter != 90*time.Second || a.Limits.Queues != 7 {
		t.Errorf("a = %+v", a)
	}
	if b := targets[1].Options; b.MeasureQueues || b.StallAfter != 5*time.Minute || b.Limits.Queues != 50 {
		t.Errorf("b = %+v", b)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(version1(f))
	f.Add("targets: &a [*a]")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "file") || strings.Contains(content, "ssl") {
			content = strings.NewReplacer("file", "", "ssl", "").Replace(content) // keep it from opening paths of its own invention
		}
		targets, err := parse([]byte(content), filepath.Join(t.TempDir(), "targets.yaml"), monitor.DefaultOptions())
		for _, target := range targets {
			if err != nil || target.Name == "" || target.Options.Validate() != nil {
				t.Errorf("accepted %+v with error %v", target, err)
			}
		}
	})
}

func TestAPasswordCommandIsALineOrAList(t *testing.T) {
	for written, want := range map[string]string{`cat 'a b'`: `cat 'a b'`, `[cat, a b, 5]`: `cat 'a b' 5`} {
		targets, err := load(t, "targets:\n  - name: a\n    dsn: host=127.0.0.1\n    password_command: "+written)
		if err != nil || targets[0].Options.Credentials.PasswordCommand != want {
			t.Errorf("%s: %+v, %v", written, targets, err)
		}
	}
}
