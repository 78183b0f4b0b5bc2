package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/detect"
)

const acceptFile = `# Known polls
- fingerprint: 1234567890123e45
  target: main
  database: shop
  reason: "Hourly report"
  expires: 2030-01-31
  max_pages_per_second: 5000

- {table: public.outbox, reason: Purged weekly}
`

func TestAcceptFileFromAnyEditor(t *testing.T) {
	want := []detect.Acceptance{
		{
			Fingerprint: 0x1234567890123e45, Target: "main", Database: "shop", Reason: "Hourly report",
			Expires: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC), MaxPagesPerSecond: 5000,
		},
		{Table: "public.outbox", Reason: "Purged weekly"},
	}
	for _, content := range []string{acceptFile, "\ufeff" + strings.ReplaceAll(acceptFile, "\n", " \t\r\n")} {
		if got, err := parseAccepted([]byte(content)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: %v\n%s", content, err, cmp.Diff(want, got))
		}
	}
	for _, content := range []string{"", "\ufeff", "# none yet\n", "---\n", "[]"} {
		if got, err := parseAccepted([]byte(content)); err != nil || len(got) > 0 {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
}

func TestBadAcceptFiles(t *testing.T) {
	const entry = "- table: t\n  reason: r\n"
	for content, want := range map[string]string{
		"table: t":                                "line 1: the file must be a list",
		entry + "- reason: r":                     "line 3: an entry needs a fingerprint or a table",
		entry + "- table: t":                      "line 3: an entry needs a reason",
		entry + "-":                               "line 3: an entry needs a fingerprint or a table",
		entry + "  fingerprint: abc":              "line 3: fingerprint must be 16 hexadecimal digits",
		entry + `  database: ""`:                  "line 3: database must be text that is not empty",
		entry + "  expires: soon":                 "line 3: expires must be a date",
		entry + "  max_pages_per_second: 0":       "line 3: max_pages_per_second must be a number above 0",
		entry + "  max_pages_per_second: .nan":    "line 3: max_pages_per_second must be a number above 0",
		entry + "  queryid: 1":                    `line 3: unknown key "queryid"`,
		entry + "  table: u":                      "line 3: mapping key",
		entry + "---\n" + entry:                   "line 3: a second YAML document",
		strings.Repeat("#", maxAcceptBytes) + "#": "larger than the limit of 1 MiB",
	} {
		path := filepath.Join(t.TempDir(), "accept.yml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadAccepted(path); err == nil || !strings.Contains(err.Error(), path+": "+want) {
			t.Errorf("%.60q: got %v, want %s", content, err, want)
		}
	}
}

func FuzzAcceptFile(f *testing.F) {
	f.Add([]byte(acceptFile))
	f.Add([]byte("- &a {table: t, reason: r}\n- <<: *a\n  expires: 2030-01-31T12:00:00Z"))
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, err := parseAccepted(content)
		for _, e := range entries {
			if err == nil && (e.Reason == "" || (e.Fingerprint == 0 && e.Table == "")) {
				t.Errorf("%+v would accept every finding, or gives no reason", e)
			}
		}
	})
}
