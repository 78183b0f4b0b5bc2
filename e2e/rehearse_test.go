package e2e

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// rehearsals is what a script sees of rehearse with --format=json.
type rehearsals struct {
	Polls []rehearsedPoll

	exitCode int
	output   string
}

type rehearsedPoll struct {
	File, Outcome, Error string
	Assumptions          []string
	Finding              cliFinding
	Question             struct {
		Answers []struct{ Outcome, Declaration string }
	}
	Rehearsals []struct {
		Name, Outcome, Summary string
		Pages                  float64
		OverLimitAtRows        float64 `json:"over_limit_at_rows"`
	}
}

func rehearse(t *testing.T, args ...string) rehearsals {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"rehearse", "--format=json"}, args...)...)
	result := rehearsals{exitCode: process.Wait()}
	result.output = process.Output()
	if err := json.Unmarshal([]byte(process.Stdout()), &result); err != nil && result.exitCode != 2 {
		t.Fatalf("exit %d, %v:\n%s", result.exitCode, err, result.output)
	}
	return result
}

// expect requires one poll, with an outcome and that outcome's exit code.
func (r rehearsals) expect(t *testing.T, outcome string) rehearsedPoll {
	t.Helper()
	if code := map[string]int{"passed": 0, "failed": 1, "cannot_tell": 2}[outcome]; len(r.Polls) != 1 || r.Polls[0].Outcome != outcome || r.exitCode != code {
		t.Fatalf("exit %d, want %d and %s:\n%s", r.exitCode, code, outcome, r.output)
	}
	return r.Polls[0]
}

// with names the rehearsals that have an outcome.
func (p rehearsedPoll) with(outcome string) (names []string) {
	for _, r := range p.Rehearsals {
		if r.Outcome == outcome {
			names = append(names, r.Name)
		}
	}
	return names
}

const (
	createTasks = `CREATE TABLE tasks (id bigserial PRIMARY KEY, queue text NOT NULL, state text NOT NULL DEFAULT 'pending',
		priority int NOT NULL DEFAULT 0, due timestamptz NOT NULL, body jsonb NOT NULL)`
	tasksPoll       = "SELECT id FROM tasks WHERE state = 'pending' AND queue = 'canary' AND due <= now() ORDER BY due LIMIT 10 FOR UPDATE SKIP LOCKED"
	createTasksCure = "CREATE INDEX ON tasks (queue, due) WHERE state = 'pending'"
	someRows        = "--rows=50000"
)

func TestRehearseFailsAPollUntilItsFixIsApplied(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks, "INSERT INTO tasks (queue, due, body) VALUES ('mail', now(), '{}')")
	const leftSQL = `SELECT concat_ws(' ', (SELECT count(*) FROM pg_class), (SELECT last_value FROM tasks_id_seq), pg_relation_size('tasks'), (SELECT t FROM tasks t))`
	before := text(t, db.admin, leftSQL)
	args := []string{db.dsnFlag(readerRole), someRows, writeFile(t, "poll.sql", tasksPoll)}

	result := rehearse(t, args...)
	poll := result.expect(t, "failed")
	if history := poll.Rehearsals[0]; !strings.Contains(history.Summary, "grows with the table") || history.OverLimitAtRows < 1000 || history.OverLimitAtRows > 50000 {
		t.Errorf("history: %+v", history)
	}
	if !poll.Finding.Fix.Proved || poll.Finding.Causes[0].Code != "no_index" || strings.Contains(result.output, "canary") {
		t.Errorf("want no_index, a proved fix and no literal:\n%s", result.output)
	}
	if again := rehearse(t, args...).expect(t, "failed"); !reflect.DeepEqual(again.Rehearsals, poll.Rehearsals) {
		t.Errorf("a second run differs:\n%+v\n%+v", poll.Rehearsals, again.Rehearsals)
	}
	testenv.Eventually(t, "nothing to be left", func() error {
		if after := text(t, db.admin, leftSQL); after != before {
			return fmt.Errorf("%s became %s", before, after)
		}
		return nil
	})

	mustExec(t, db.admin, poll.Finding.Fix.SQL...)
	cured := rehearse(t, args...).expect(t, "passed")
	if !strings.HasPrefix(cured.Rehearsals[0].Summary, "flat at") || !slices.Equal(cured.with("sensitivity"), []string{"held_snapshot"}) {
		t.Errorf("after the fix: %+v", cured.Rehearsals)
	}
}

func TestRehearseEachSituationHasItsOwnFault(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t)
	const waiting = "SELECT id FROM tasks WHERE state = 'pending' AND "
	for _, c := range []struct{ fails, index, poll, off string }{
		{"history", "(due)", waiting + "due <= now() ORDER BY due LIMIT 1", "--no-history"},
		{"backlog_future", "(id) WHERE state = 'pending'", waiting + "due <= now() ORDER BY id LIMIT 1", "--no-future-rows"},
		{"backlog_other_queue", "(id) WHERE state = 'pending'", waiting + "queue = 'mail' ORDER BY id LIMIT 1", "--no-backlog"},
		{"backlog_due", "(due) WHERE state = 'pending'", waiting + "due <= now() ORDER BY priority, id LIMIT 1", "--no-backlog"},
		{"generic_plan", "(id) WHERE state = 'pending'", "SELECT EXISTS (SELECT FROM tasks WHERE state = $1)", "--no-generic-plan"},
	} {
		t.Run(c.fails, func(t *testing.T) {
			db := newAppDatabase(t, pg, c.fails, createTasks, "CREATE INDEX ON tasks "+c.index)
			args := []string{db.dsnFlag("app"), "--rows=100000", writeFile(t, "poll.sql", c.poll)}
			switch c.fails {
			case "generic_plan":
				args = append(args, "--no-backlog")
			case "backlog_future", "backlog_other_queue":
				if result := rehearse(t, args...); !slices.Contains(result.expect(t, "passed").with("sensitivity"), c.fails) {
					t.Errorf("no sensitivity:\n%s", result.output)
				}
				args = append(args, "--queues.file="+writeFile(t, "queues.yaml", "- table: tasks\n  backlogs: [future, other_lane]"))
			}
			if result := rehearse(t, args...); !slices.Contains(result.expect(t, "failed").with("failed"), c.fails) {
				t.Errorf("another rehearsal failed:\n%s", result.output)
			}
			rehearse(t, append(args, c.off)...).expect(t, "passed")
		})
	}
}

func TestRehearseFindsTheFinishedRowsAmongOtherConditions(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop")
	const columns = `(id bigserial PRIMARY KEY, queue text NOT NULL, code int NOT NULL, status text NOT NULL, due timestamptz NOT NULL,
		sent_at timestamptz, deleted_at timestamptz, enabled bool NOT NULL DEFAULT true, order_id bigint NOT NULL)`
	mustExec(t, db.admin, "CREATE TABLE shipments (id bigserial PRIMARY KEY, order_id bigint NOT NULL, carrier text NOT NULL)")
	for _, c := range []struct{ want, index, poll, column string }{
		{"cannot_tell", "(queue, due)", "WHERE queue = 'canary' AND code = 0 AND due <= now() ORDER BY due", ""},
		{"cannot_tell", "(queue, due)", "WHERE queue = $1 AND status = $2 ORDER BY due", ""},
		{"failed", "(due)", "WHERE queue = 'canary' ORDER BY due", ""},
		{"cannot_tell", "(due) WHERE deleted_at IS NULL", "WHERE deleted_at IS NULL AND sent_at IS NULL ORDER BY due", ""},
		{"cannot_tell", "(id) WHERE status = 'paid'", "WHERE status = 'paid' AND sent_at IS NULL ORDER BY id", ""},
		{"cannot_tell", "(status, due)", "WHERE status = 'active' AND sent_at IS NULL ORDER BY due", ""},
		{"failed", "(status, due)", "WHERE status = 'pending' AND sent_at IS NULL ORDER BY due", "sent_at=2020-01-01"},
		{"failed", "(id) WHERE sent_at IS NULL", "JOIN shipments s ON s.order_id = q.order_id WHERE sent_at IS NULL ORDER BY q.id", ""},
		// Only their names tell these from the polls above, so a poll passes when it is told the state, or is cheap in every reading.
		{"cannot_tell", "(status, due)", "WHERE status = 'pending' AND sent_at IS NULL ORDER BY due", ""},
		{"passed", "(status, due)", "WHERE status = 'pending' AND sent_at IS NULL ORDER BY due", "status=sent"},
		{"cannot_tell", "(due) WHERE sent_at IS NULL", "WHERE deleted_at IS NULL AND sent_at IS NULL ORDER BY due", ""},
		{"passed", "(due) WHERE sent_at IS NULL", "WHERE deleted_at IS NULL AND sent_at IS NULL ORDER BY due", "sent_at=2020-01-01"},
		{"passed", "(due) WHERE sent_at IS NULL AND deleted_at IS NULL", "WHERE deleted_at IS NULL AND sent_at IS NULL ORDER BY due", ""},
		{"failed", "(due)", "WHERE enabled AND due <= now() ORDER BY due", ""},
		{"passed", "(due)", "WHERE enabled AND due <= now() ORDER BY due", "enabled=true"},
	} {
		t.Run(c.poll, func(t *testing.T) {
			mustExec(t, db.admin, "DROP TABLE IF EXISTS q", "CREATE TABLE q "+columns, "CREATE INDEX ON q "+c.index)
			args := []string{db.dsnFlag(superuserRole), "--rows=30000", writeFile(t, "poll.sql", "SELECT * FROM q "+c.poll+" LIMIT 10")}
			if c.column != "" {
				args = append(args, "--column", c.column)
			}
			result := rehearse(t, args...)
			answers := result.expect(t, c.want).Question.Answers
			if strings.Contains(result.output, "canary") || (c.want == "cannot_tell") != (len(answers) > 1) {
				t.Errorf("a literal shows, or the question is missing:\n%s", result.output)
			}
			for _, answer := range answers {
				if answer.Outcome != "cannot_tell" && !strings.Contains(answer.Declaration, "<value>") {
					rehearse(t, append(args, "--queues.file="+writeFile(t, "queues.yaml", answer.Declaration))...).expect(t, answer.Outcome)
				}
			}
		})
	}
}

func TestRehearseTakesTheStateThatIsCostlyOnlyOncePrepared(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop",
		"CREATE TABLE events (seq bigint PRIMARY KEY, notify bool NOT NULL, body bytea NOT NULL)", "CREATE INDEX ON events (seq) WHERE notify")
	result := rehearse(t, db.dsnFlag("app"), someRows, "--no-backlog", writeFile(t, "poll.sql", "SELECT EXISTS (SELECT FROM events WHERE notify AND seq > $1)"))
	if !slices.Equal(result.expect(t, "failed").with("failed"), []string{"generic_plan"}) {
		t.Error(result.output)
	}
}

func TestRehearseDoesNotCallAFixProvedThatCuresOnlySomeSituations(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks)
	result := rehearse(t, db.dsnFlag("app"), someRows, "--max-pages=15", "--strict",
		writeFile(t, "poll.sql", "SELECT id FROM tasks WHERE state = 'pending' AND due <= now() ORDER BY priority, id LIMIT 1"))
	finding := result.expect(t, "failed").Finding
	if finding.Fix.Proved || finding.Fix.Status != "proved_in_part" || !strings.Contains(strings.Join(finding.Notes, " "), "Sort by due first") {
		t.Error(result.output)
	}
	if !strings.Contains(result.output, `"lasting"`) || !strings.Contains(result.output, "ORDER BY due, priority, id") {
		t.Errorf("no lasting fix: %s", result.output)
	}
}

func TestRehearseInAPipeline(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks, createTasksCure)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a_good.sql":   "\ufeff-- rehearse: $1 = 'mail' \r\n" + strings.Replace(tasksPoll, "'canary'", "$1", 1) + "; \r\n\r\n",
		"b_<bad>.sql":  "SELECT id FROM tasks WHERE state = 'failed' LIMIT 1",
		"c_broken.SQL": "SELECT id FROM nowhere",
		"README.md":    "not a poll",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{db.dsnFlag("app"), "--rows=10000", dir}
	result := rehearse(t, args...)
	var outcomes []string
	for _, poll := range result.Polls {
		outcomes = append(outcomes, poll.Outcome)
	}
	if result.exitCode != 1 || !slices.Equal(outcomes, []string{"passed", "failed", "cannot_tell"}) || strings.Contains(result.output, "were inferred") {
		t.Fatalf("exit %d:\n%s", result.exitCode, result.output)
	}

	inFormat := func(format string) string {
		process := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"rehearse", "--format=" + format}, args...)...)
		if code := process.Wait(); code != 1 {
			t.Errorf("%s: exit %d", format, code)
		}
		return process.Stdout()
	}
	var junit struct {
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Suites   []struct {
			Failures []string `xml:"testcase>failure"`
		} `xml:"testsuite"`
	}
	if output := inFormat("junit"); xml.Unmarshal([]byte(output), &junit) != nil || len(junit.Suites) != 3 || junit.Errors != 1 ||
		junit.Failures == 0 || junit.Failures != len(junit.Suites[1].Failures) || !strings.Contains(junit.Suites[1].Failures[0], "CREATE INDEX") {
		t.Errorf("%+v from:\n%s", junit, output)
	}
	if output := inFormat("markdown"); !strings.Contains(output, "```sql\nCREATE INDEX") || strings.Contains(output, "_<bad>") {
		t.Error(output)
	}
	if output := strings.Join(strings.Fields(inFormat("text")), " "); !strings.HasSuffix(output, "1 passed, 1 failed, 1 cannot tell") {
		t.Error(output)
	}
}

func TestRehearseSaysWhyItCannotTell(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t)
	db := newAppDatabase(t, pg, "shop", createTasks, createTasksCure,
		"CREATE TABLE parcels (code text NOT NULL CHECK (code ~ '^P-[0-9]+$') UNIQUE, state text NOT NULL)",
		"CREATE INDEX ON parcels (code) WHERE state = 'pending'",
		"CREATE TABLE months (day date, state text) PARTITION BY RANGE (day)", "CREATE TABLE rest PARTITION OF months DEFAULT PARTITION BY LIST (state)")
	const parcelsPoll = "SELECT code FROM parcels WHERE state = 'pending' ORDER BY code LIMIT 1"
	for _, c := range []struct {
		poll, want string
		args       []string
	}{
		{parcelsPoll, "--column 'parcels.code=VALUE'", nil},
		{parcelsPoll, "different in each row", []string{"--column=parcels.code=P-1"}},
		{parcelsPoll, "has a column parcels.kode", []string{"--column=parcels.kode=1"}},
		{"SELECT FROM months WHERE state = 'pending'", "has no partition", nil},
		{"SELECT FROM task", `\"task\" does not exist`, nil},
		{"SELECT 1", "reads no table", nil},
		{"-- rehearse: $2 = x\nSELECT FROM tasks WHERE id = $1", "line 1: the statement has no parameter $2", nil},
		{"/* rehearse: $1 = x */ SELECT FROM tasks WHERE id = $1", "$1 is not a valid bigint", nil},
		{tasksPoll, "can pass or fail", []string{"--no-history", "--no-backlog"}},
		{tasksPoll, "--param was given for 1 parameter", []string{"--param=1"}},
		{tasksPoll, "raise --max-size", []string{"--max-size=1MB"}},
		{tasksPoll, "did not finish in 1ms", []string{"--timeout=1ms"}},
	} {
		result := rehearse(t, append(c.args, db.dsnFlag("app"), "--rows=10000", writeFile(t, "poll.sql", c.poll))...)
		if result.exitCode != 2 || !strings.Contains(result.output, c.want) {
			t.Errorf("%s %v: exit %d, want 2 and %q:\n%s", c.poll, c.args, result.exitCode, c.want, result.output)
		}
	}
	rehearse(t, db.dsnFlag("app"), "--rows=10000", "--column=parcels.code=P-{n}", writeFile(t, "poll.sql", parcelsPoll)).expect(t, "passed")
	onStandby := rehearse(t, "--dsn", pg.StartStandby(t).DSN("shop"), writeFile(t, "poll.sql", tasksPoll)).expect(t, "cannot_tell")
	if !strings.Contains(onStandby.Error, "standby") {
		t.Error(onStandby.Error)
	}
}

func TestRehearseLeavesNoValueInPgStatStatements(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks)
	db.eachTracking(t, everyTracking[:2], func(t *testing.T, role string) {
		rehearse(t, db.dsnFlag(role), "--rows=10000", "--column=body={\"canary\": 1}", "--max-pages=10", writeFile(t, "poll.sql", tasksPoll)).expect(t, "failed")
		if left := text(t, db.admin, `SELECT coalesce(string_agg(query, E'\n'), '')`+entriesOf(role)+" AND query LIKE '%canary%'"); left != "" {
			t.Errorf("values are left in:\n%.2000s", left)
		}
	})
}

func TestRehearseFollowsTheQueuesFile(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", "CREATE TABLE post (id bigserial PRIMARY KEY, gesendet timestamptz, geloescht timestamptz, pad text)",
		"CREATE INDEX ON post (id) WHERE geloescht IS NULL")
	const waiting = "gesendet IS NULL AND geloescht IS NULL"
	with := func(entry string) rehearsals {
		return rehearse(t, db.dsnFlag(readerRole), "--rows=20000", "--queues.file="+writeFile(t, "queues.yaml", "- table: post\n  "+entry),
			writeFile(t, "poll.sql", "SELECT id FROM post WHERE "+waiting+" ORDER BY id LIMIT 10"))
	}
	const finished = "finished: gesendet IS NOT NULL"
	with("waiting: "+waiting).expectAnswer(t, "failed", "- table: public.post\n  "+finished+"\n")
	if poll := with("waiting: "+waiting+"\n  "+finished).expect(t, "failed"); !slices.Contains(poll.Assumptions, "Waiting and finished rows are as the queues file declares.") {
		t.Error(poll.Assumptions)
	}
	if poll := with("waiting: id = 'abc'").expect(t, "cannot_tell"); !strings.Contains(poll.Error, "line 2: waiting: the server does not take id = 'abc'") {
		t.Error(poll.Error)
	}
}
