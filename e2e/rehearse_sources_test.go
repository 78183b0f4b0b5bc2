package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// picked is what a script sees of which statements rehearse took, and of the accept file.
type picked struct {
	Polls []struct {
		File, Outcome, Error, Query, QueryID string
		AcceptEntry                          string `json:"accept_entry"`
		Lapsed                               string `json:"acceptance_lapsed"`
	}
	PassedOver []struct{ Name, Reason, Detail, Query string } `json:"passed_over"`
	Unused     []struct{ Table string }                       `json:"unused_accept_entries"`
	Unseen     []string
	Error      string

	exitCode int
	output   string
}

func pick(t *testing.T, args ...string) picked {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"rehearse", "--format=json"}, args...)...)
	result := picked{exitCode: process.Wait()}
	result.output = process.Output()
	if err := json.Unmarshal([]byte(process.Stdout()), &result); err != nil {
		t.Fatalf("exit %d, %v:\n%s", result.exitCode, err, result.output)
	}
	return result
}

// expect requires an exit code, and the polls' outcomes in any order.
func (p picked) expect(t *testing.T, exitCode int, outcomes ...string) picked {
	t.Helper()
	var got []string
	for _, poll := range p.Polls {
		got = append(got, poll.Outcome)
	}
	if slices.Sort(got); p.exitCode != exitCode || !slices.Equal(got, slices.Sorted(slices.Values(outcomes))) {
		t.Fatalf("exit %d and %v, want %d and %v:\n%s", p.exitCode, got, exitCode, outcomes, p.output)
	}
	return p
}

// expectPassedOver requires a reason for a statement that has some text.
func (p picked) expectPassedOver(t *testing.T, text, reason string) {
	t.Helper()
	for _, s := range p.PassedOver {
		if s.Reason == reason && strings.Contains(s.Query+s.Detail, text) {
			return
		}
	}
	t.Errorf("%q is not passed over as %s: %+v", text, reason, p.PassedOver)
}

const fewRows = "--rows=10000"

func TestRehearsePicksThePollsOfAQueryFile(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks, createTasksCure,
		"CREATE TABLE letters (id bigserial PRIMARY KEY, sent timestamptz)", "CREATE INDEX ON letters (id) WHERE sent IS NULL")
	const lookUps = `INSERT INTO tasks (queue, due, body) VALUES ($1, now(), $2);
		SELECT * FROM tasks WHERE id = $1;
		SELECT id FROM letters WHERE sent IS NULL;
		SELECT name FROM people WHERE id = $1;
		SELECT FROM WHERE;
	`
	with := func(more string) picked {
		return pick(t, db.dsnFlag("app"), fewRows, writeFile(t, "queries.sql", lookUps+more))
	}
	result := with(tasksPoll).expect(t, 0, "passed")
	for text, reason := range map[string]string{
		"INSERT": "not_a_poll", "SELECT * FROM tasks": "not_a_poll", "letters": "nothing_takes_rows", "people": "missing_table", "syntax error": "unreadable",
	} {
		result.expectPassedOver(t, text, reason)
	}
	if result := with("").expect(t, 2); !strings.Contains(result.Error, "No poll was found among 5 statements") {
		t.Error(result.output)
	}
	with("UPDATE letters SET sent = now() WHERE id = $1").expect(t, 0, "passed")
	with("-- rehearse: $1 = 7\nSELECT body FROM tasks WHERE id = $1").expect(t, 0, "passed")
	with(tasksPoll+"; SELECT id FROM gone FOR UPDATE SKIP LOCKED").expect(t, 2, "passed", "cannot_tell")
	with(tasksPoll+"; SELECT id FROM tasks WHERE AND FOR UPDATE SKIP LOCKED").expect(t, 2, "passed", "cannot_tell")

	for _, format := range []string{"text", "markdown", "junit"} {
		output, code := run(t, nil, "rehearse", "--format="+format, db.dsnFlag("app"), writeFile(t, "queries.sql", lookUps))
		if output = strings.Join(strings.Fields(output), " "); code != 2 || !strings.Contains(output, "5 statements passed over") || !strings.Contains(output, "No poll was found") {
			t.Errorf("%s: exit %d:\n%s", format, code, output)
		}
	}
}

func TestRehearseTheObservedPolls(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t, "pg_stat_statements.track=all")
	db := newAppDatabase(t, pg, "shop", "CREATE SCHEMA work", "GRANT USAGE ON SCHEMA work TO "+readerRole, "SET search_path = work", createTasks,
		"CREATE TABLE letters (id bigserial PRIMARY KEY, sent timestamptz)", "CREATE INDEX ON letters (id) WHERE sent IS NULL",
		`CREATE FUNCTION public.next_letter(most int) RETURNS SETOF bigint LANGUAGE plpgsql AS $$ BEGIN
			RETURN QUERY SELECT id FROM work.letters WHERE sent IS NULL ORDER BY id LIMIT most FOR UPDATE SKIP LOCKED; END $$`)
	observed := func(role string, args ...string) picked {
		return pick(t, append(args, "--observed", db.dsnFlag(role), someRows)...)
	}
	if result := observed(readerRole).expect(t, 2); !strings.Contains(result.Error, "Run the tests") {
		t.Error(result.output)
	}

	suite := db.connectAs(t, "app")
	mustExec(t, suite, "SET search_path = work, public", "INSERT INTO tasks (queue, due, body) VALUES ('canary', now(), '{}')", "SELECT next_letter(5)",
		"CREATE TABLE scratch (id int, done bool)", "SELECT id FROM scratch WHERE NOT done LIMIT 1 FOR UPDATE SKIP LOCKED", "DROP TABLE scratch")
	// After a reset, the server stores a prepared statement's text with its literals.
	if _, err := suite.Prepare(t.Context(), "poll", tasksPoll); err != nil {
		t.Fatal(err)
	}
	pg.Exec(t, "postgres", "SELECT pg_stat_statements_reset(0, 0, queryid) FROM pg_stat_statements WHERE query LIKE 'SELECT id FROM tasks%'")
	mustExec(t, suite, "poll")
	mustExec(t, db.admin, "SET search_path = work", tasksPoll)

	// The second run must not find the first one's statements.
	for range 2 {
		result := observed(readerRole).expect(t, 1, "failed", "passed")
		result.expectPassedOver(t, "scratch", "missing_table")
		result.expectPassedOver(t, "FROM work.letters", "nested")
		for _, poll := range result.Polls {
			if table := map[string]string{"failed": "tasks", "passed": "letters"}[poll.Outcome]; !regexp.MustCompile(`^work\.` + table + ` queryid -?\d+$`).MatchString(poll.File) {
				t.Errorf("got %+v", poll)
			}
		}
		if strings.Contains(result.output, "canary") || len(result.Unseen) > 0 {
			t.Error(result.output)
		}
	}

	// An entry for a file's poll accepts the observed one.
	file := writeFile(t, "poll.sql", "SET search_path = work;"+tasksPoll)
	entry := pick(t, db.dsnFlag(readerRole), someRows, file).expect(t, 1, "failed").Polls[0].AcceptEntry
	observed(readerRole, "--accept.file="+writeFile(t, "accept.yaml", entry)).expect(t, 0, "accepted", "passed")

	mustExec(t, db.admin, "CREATE ROLE stranger LOGIN PASSWORD 'secret'")
	if result := observed("stranger").expect(t, 2); !strings.Contains(strings.Join(result.Unseen, " "), "GRANT pg_monitor TO stranger") {
		t.Error(result.output)
	}
	pg.Exec(t, "postgres", "DROP EXTENSION pg_stat_statements")
	mustExec(t, db.admin, "DROP EXTENSION IF EXISTS pg_stat_statements")
	if output, code := run(t, nil, "rehearse", "--observed", db.dsnFlag("app")); code != 2 || !strings.Contains(output, "CREATE EXTENSION pg_stat_statements;") {
		t.Errorf("exit %d:\n%s", code, output)
	}
}

func TestRehearseAcceptsKnownFailures(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks)
	args := []string{db.dsnFlag("app"), fewRows, writeFile(t, "poll.sql", tasksPoll)}
	with := func(entries string) picked {
		return pick(t, append(args, "--accept.file="+writeFile(t, "accept.yaml", entries))...)
	}
	entry := with("").expect(t, 1, "failed").Polls[0].AcceptEntry
	const stale, live = "- {table: other, max_pages_per_call: 500, reason: stale}\n", "- {table: reports, reason: for the exporter}\n"
	if result := with(entry+stale+live).expect(t, 0, "accepted"); len(result.Unused) != 1 || result.Unused[0].Table != "other" {
		t.Error(result.output)
	}
	for terms, want := range map[string]string{
		"max_pages_per_call: 101":                        "only up to 101 pages per call",
		"max_pages_per_call: 99999, expires: 2020-01-01": "until 2020-01-01",
		"max_pages_per_second: 99999":                    "no max_pages_per_call",
	} {
		if result := with(fmt.Sprintf("- {table: public.tasks, reason: known, %s}", terms)).expect(t, 1, "failed"); !strings.Contains(result.Polls[0].Lapsed, want) {
			t.Errorf("%s:\n%s", terms, result.output)
		}
	}
	args = append(args, "--accept.file="+writeFile(t, "accept.yaml", entry))
	for format, want := range map[string]string{"text": "1 accepted", "junit": "pages per call: Say here"} {
		output, code := run(t, nil, append([]string{"rehearse", "--format=" + format}, args...)...)
		if code != 0 || !strings.Contains(strings.Join(strings.Fields(output), " "), want) || strings.Contains(output, "<failure") {
			t.Errorf("%s: exit %d:\n%s", format, code, output)
		}
	}
}
