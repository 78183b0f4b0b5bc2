package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A runner runs the composite action's last step as GitHub does. deploy/check runs its build.
type runner struct {
	Inputs map[string]struct{ Default string }
	Runs   struct {
		Steps []struct {
			Name, Run string
			Env       map[string]string
		}
	}

	temp string
}

func newRunner(t *testing.T) *runner {
	r := &runner{temp: t.TempDir()}
	content, err := os.ReadFile(filepath.Join(testenv.RepoRoot(t), ".github/actions/rehearse/action.yml"))
	if err = cmp.Or(err, yaml.Unmarshal(content, r), os.Symlink(testenv.Binary(t), filepath.Join(r.temp, "pgflatline"))); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *runner) rehearse(t *testing.T, with map[string]string, env ...string) (summary, log string, exitCode int) {
	t.Helper()
	summaryPath := writeFile(t, "summary.md", "")
	env = append(env, "RUNNER_TEMP="+r.temp, "GITHUB_STEP_SUMMARY="+summaryPath)
	for _, step := range r.Runs.Steps {
		if step.Name != "Rehearse" {
			continue
		}
		for variable, value := range step.Env {
			if input, isInput := strings.CutPrefix(strings.TrimSuffix(value, " }}"), "${{ inputs."); isInput {
				value = cmp.Or(with[input], r.Inputs[input].Default)
			}
			env = append(env, variable+"="+value)
		}
		process := testenv.StartProcess(t, env, testenv.Tool(t, "bash"), "--noprofile", "--norc", "-eo", "pipefail", writeFile(t, "step.sh", step.Run))
		exitCode = process.Wait()
		written, err := os.ReadFile(summaryPath)
		if err != nil {
			t.Fatal(err)
		}
		return string(written), process.Output(), exitCode
	}
	t.Fatal("the action has no step Rehearse")
	return "", "", 0
}

func TestTheActionRehearsesAndKeepsTheExitCode(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE letters (id bigserial PRIMARY KEY, sent_at timestamptz, body text)",
		"CREATE TABLE cards (LIKE letters INCLUDING ALL)", "CREATE INDEX ON cards (id) WHERE sent_at IS NULL")
	dsn := pg.DSN("postgres")
	good := writeFile(t, "a $(good) poll.sql", "SELECT id FROM cards WHERE sent_at IS NULL ORDER BY id LIMIT 10")
	const badPoll = "SELECT id FROM letters WHERE sent_at IS NULL ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED"
	bad := writeFile(t, "bad.sql", badPoll)
	pg.Exec(t, "postgres", badPoll, badPoll, badPoll)
	r := newRunner(t)
	type with = map[string]string
	for _, c := range []struct {
		with         with
		code         int
		summary, log string
	}{
		{with{"files": good, "strict": "true"}, 0, "cards", ""},
		{with{"files": good + "\r\n\n  " + bad + " \n"}, 1, "CREATE INDEX CONCURRENTLY", "poll.sql"},
		{with{"files": good, "rows": "5"}, 2, "", "--rows is 5"},
		{with{"files": good, "max-pages": "-1"}, 2, "", "--max-pages is -1"},
		{with{"files": good, "queues-file": "no queues.yaml"}, 2, "", "open no queues.yaml"},
		{with{"files": good, "accept-file": "no accept.yaml"}, 2, "", "open no accept.yaml"},
		{with{}, 2, "", "nothing to rehearse"},
		{with{"observed": "true"}, 1, "letters", ""},
		{with{"files": good, "strict": "yes"}, 2, "", "strict must be true or false"},
		{with{"files": "--help"}, 2, "", "no such file"},
	} {
		c.with["dsn"], c.with["rows"] = dsn, cmp.Or(c.with["rows"], "50000")
		summary, log, code := r.rehearse(t, c.with)
		if code != c.code || !strings.Contains(summary, c.summary) || !strings.Contains(log, c.log) || strings.Contains(summary+log, pg.Password) {
			t.Errorf("%q: exit %d, want %d:\n%s\n%s", c.with, code, c.code, summary, log)
		}
	}
	if summary, log, code := r.rehearse(t, with{"files": good, "rows": "10000"}, "PGFLATLINE_DSN="+dsn); code != 0 {
		t.Errorf("with the job's DSN, exit %d:\n%s\n%s", code, summary, log)
	}
}
