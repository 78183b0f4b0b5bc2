package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

var changesOnlyRows = regexp.MustCompile(`(?i)^(INSERT|VACUUM|ANALYZE|SELECT)\b`)

// rehearseSchema rehearses a workload's poll on its empty tables, with the values that its client binds.
func rehearseSchema(t *testing.T, pg *testenv.Postgres, c testenv.FieldCase, args ...string) rehearsals {
	t.Helper()
	pg.Exec(t, "postgres", "CREATE DATABASE "+c.Name)
	pg.Exec(t, c.Name, slices.DeleteFunc(slices.Clone(c.Setup), changesOnlyRows.MatchString)...)
	args = append(args, "--dsn", pg.DSN(c.Name), writeFile(t, c.Name+".sql", c.Poll))
	for _, param := range c.Params {
		args = append(args, "--param="+*param)
	}
	return rehearse(t, args...)
}

func expectWorkloadsOutcomes(t *testing.T, cases []testenv.FieldCase, args ...string) {
	pg := testenv.StartPostgres(t, "autovacuum=off")
	for _, c := range cases {
		if c.Rehearsal != nil && c.Rehearsal.Outcome == "" {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			want := map[bool]string{true: "passed", false: "failed"}[c.Healthy()]
			if c.Rehearsal != nil {
				want = c.Rehearsal.Outcome
			}
			// A workload's fault can be a backlog that its schema does not show.
			result := rehearseSchema(t, pg, c, append(args, map[bool]string{true: "--no-strict", false: "--strict"}[c.Healthy()])...)
			poll := result.expect(t, want)
			if want == "failed" && (len(poll.Finding.Causes) == 0 || poll.Finding.Causes[0].Code == "unknown") {
				t.Errorf("no cause:\n%s", result.output)
			}
			t.Logf("%s %s; fix: %s", poll.Outcome, strings.Join(poll.with("failed"), ", "), poll.Finding.Fix.Status)
		})
	}
}

func scenariosAsCases(t *testing.T) (cases []testenv.FieldCase) {
	for _, s := range testenv.Scenarios(t) {
		cases = append(cases, testenv.FieldCase{Name: s.Name, Poll: s.Poll, Setup: s.Setup, Expect: s.Expect, Rehearsal: s.Rehearsal})
	}
	return cases
}

func TestRehearseScenarios(t *testing.T) {
	t.Parallel()
	expectWorkloadsOutcomes(t, scenariosAsCases(t), "--rows=100000")
}
