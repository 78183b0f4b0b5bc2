package testenv

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Scenario is one workload of testdata/scenarios, whose README describes the fields.
type Scenario struct {
	Name  string   `json:"-"`
	Poll  string   `json:"-"`
	Setup []string `json:"-"`
	Hold  []string `json:"-"`

	Expect     string     `json:"expect"`
	ExpectPG18 string     `json:"expect_pg18"`
	Cause      string     `json:"cause"`
	Rate       float64    `json:"rate"`
	Rehearsal  *Rehearsal `json:"rehearsal"`
}

// Rehearsal is given where a workload's schema and query alone do not lead to its verdict.
type Rehearsal struct {
	Outcome string `json:"outcome"`
	Why     string `json:"why"`
}

// Scenarios returns every scenario by name, but those that hold a snapshot last:
// an open snapshot would keep the others' set-up from vacuuming.
func Scenarios(t testing.TB) []Scenario {
	t.Helper()
	root := filepath.Join(RepoRoot(t), "testdata", "scenarios")
	entries, err := os.ReadDir(root)
	must(t, "list the scenarios", err)
	var plain, holding []Scenario
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if scenario := readScenario(t, filepath.Join(root, entry.Name())); scenario.Hold == nil {
			plain = append(plain, scenario)
		} else {
			holding = append(holding, scenario)
		}
	}
	return append(plain, holding...)
}

func readScenario(t testing.TB, dir string) Scenario {
	t.Helper()
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, "read a scenario", err)
		return strings.TrimSpace(string(content))
	}
	scenario := Scenario{Name: filepath.Base(dir), Poll: read("poll.sql"), Setup: strings.Split(read("setup.sql"), "\n")}
	must(t, "read meta.json of "+scenario.Name, json.Unmarshal([]byte(read("meta.json")), &scenario))
	if _, err := os.Stat(filepath.Join(dir, "hold.sql")); err == nil {
		scenario.Hold = strings.Split(read("hold.sql"), "\n")
	}
	return scenario
}

// Flagged reports whether the poll should be a finding on that version of PostgreSQL.
func (s Scenario) Flagged(major int) bool {
	if major >= 18 && s.ExpectPG18 != "" {
		return s.ExpectPG18 == "flag"
	}
	return s.Expect == "flag"
}

// Load creates the scenario's tables. A snapshot that it needs is held until t ends.
func (s Scenario) Load(t testing.TB, pg *Postgres, database string) {
	t.Helper()
	if s.Hold != nil {
		holder := pg.Connect(t, database)
		for _, statement := range s.Hold {
			_, err := holder.Exec(context.Background(), statement)
			must(t, statement, err)
		}
	}
	pg.Exec(t, database, s.Setup...)
}
