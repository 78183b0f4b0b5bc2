package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// In these cases, a schema with the other verdict has the same structure. Each has the lines that answer its question.
var rehearsalAnswers = map[string]string{"claim_flag_taken_for_history": "- table: public.alarms\n  finished: deleted\n"}

func TestRehearseSchemasShapedAfterRealProjects(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	dirs, err := filepath.Glob("../testdata/rehearsals/*/expect.txt")
	if err != nil || len(dirs) == 0 {
		t.Fatal(dirs, err)
	}
	for _, expect := range dirs {
		dir := filepath.Dir(expect)
		name := filepath.Base(dir)
		read := func(file string) string {
			content, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				t.Fatal(err)
			}
			return string(content)
		}
		t.Run(name, func(t *testing.T) {
			pg.Exec(t, "postgres", "CREATE DATABASE "+name)
			pg.Exec(t, name, read("schema.sql"))
			args := []string{"--dsn", pg.DSN(name), "--rows=100000", filepath.Join(dir, "poll.sql")}
			if answer, asks := rehearsalAnswers[name]; asks {
				rehearse(t, args...).expectAnswer(t, "passed", answer)
				args = append(args, "--queues.file="+writeFile(t, "queues.yaml", answer))
			}
			result := rehearse(t, args...)
			if result.expect(t, map[byte]string{'0': "passed", '1': "failed"}[read("expect.txt")[0]]); strings.Contains(result.output, "DROP INDEX errands_fetch") {
				t.Error(result.output)
			}
		})
	}
}

// expectAnswer requires a question, one of whose answers has these lines and that outcome.
func (r rehearsals) expectAnswer(t *testing.T, outcome, lines string) {
	t.Helper()
	for _, answer := range r.expect(t, "cannot_tell").Question.Answers {
		if answer.Outcome == outcome && answer.Declaration == lines {
			return
		}
	}
	t.Fatalf("no answer %q that has %s:\n%s", lines, outcome, r.output)
}

func TestRehearseGeneratesOnlyWhatHappens(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	const (
		jobs = `CREATE TABLE q (id bigserial PRIMARY KEY, tenant int NOT NULL, status text NOT NULL DEFAULT 'new', due timestamptz NOT NULL DEFAULT now(),
			locked_by text, locked_at timestamptz, sent_at timestamptz, lane text NOT NULL);`
		waiting  = jobs + "CREATE INDEX ON q (id) WHERE status = 'new';"
		byDue    = jobs + "CREATE INDEX ON q (due, id);"
		fetch    = "SELECT id FROM q WHERE status = 'new' "
		first    = " ORDER BY id LIMIT 10"
		dueFirst = " AND due <= now() ORDER BY due LIMIT 10 FOR UPDATE SKIP LOCKED"
		lease    = "UPDATE q SET locked_by = $1, locked_at = now() WHERE id IN (SELECT id FROM q WHERE locked_at IS NULL"
		remove   = "; DELETE FROM q WHERE id = $1"
	)
	for _, c := range []struct{ name, want, schema, file, flag string }{
		{"lease_beside_a_state", "passed", jobs + "CREATE INDEX ON q (due) WHERE sent_at IS NULL", lease + " AND sent_at IS NULL" + dueFirst + ")", ""},
		{"lease_hides_no_state", "failed", jobs + "CREATE INDEX ON q (due) WHERE locked_at IS NULL", lease + " AND sent_at IS NULL" + dueFirst + ")", ""},
		{"lease_and_a_delete", "passed", byDue, lease + dueFirst + ")" + remove, ""},
		{"claim_that_finishes", "failed", byDue, "UPDATE q SET sent_at = now() WHERE id IN (SELECT id FROM q WHERE sent_at IS NULL" + dueFirst + ")", ""},
		{"state_and_a_delete", "passed", byDue, fetch + dueFirst + remove, ""},
		{"state_and_a_purge", "failed", byDue, fetch + dueFirst + "; DELETE FROM q WHERE status = 'sent' AND due < now() - interval '30 days'", ""},
		{"state_that_is_set", "failed", jobs + "CREATE INDEX ON q (due) WHERE locked_at IS NULL",
			"SELECT id FROM q WHERE sent_at IS NULL AND locked_at IS NULL" + dueFirst + "; UPDATE q SET sent_at = now() WHERE id = $1", ""},
		{"tenant", "cannot_tell", byDue, "SELECT id FROM q WHERE tenant = $1" + dueFirst, ""},
		{"tenant_and_a_delete", "passed", byDue, "SELECT id FROM q WHERE tenant = $1" + dueFirst + remove, ""},
		{"optional_cursor", "failed", jobs, fetch + "AND id > coalesce($1::bigint, 0)" + first, ""},
		{"optional_filters", "passed", waiting, fetch + "AND ($1::text IS NULL OR lane = $1) AND ($2::bigint IS NULL OR id > $2)" + first, "--strict"},
		{"future_rows", "passed", waiting, fetch + "AND due <= now()" + first, ""},
		{"future_rows_strictly", "failed", waiting, fetch + "AND due <= now()" + first, "--strict"},
		{"window_of_ids", "passed", jobs, "SELECT id FROM q WHERE id > $1 AND id <= $2" + first, ""},
		{"window_of_times", "passed", byDue, "SELECT id FROM q WHERE due > now() - $1::interval AND due < now() - $2::interval ORDER BY due LIMIT 10", ""},
		{"ranges", "passed", "CREATE TABLE q (id bigserial PRIMARY KEY, during tstzrange NOT NULL); CREATE INDEX ON q USING gist (during)", "SELECT id FROM q WHERE during && $1::tstzrange", ""},
		{"ranges_without_an_index", "failed", "CREATE TABLE q (id bigserial PRIMARY KEY, during tstzrange NOT NULL)", "SELECT id FROM q WHERE during && $1::tstzrange", ""},
		{"settings_by_name", "passed", waiting + "CREATE TABLE lanes (name text NOT NULL, weight int)", "SELECT q.id, weight FROM q JOIN lanes ON name = lane WHERE status = 'new'" + first, ""},
		{"tenants_in_the_key", "passed", `CREATE TABLE tenants (id uuid PRIMARY KEY, paused bool NOT NULL DEFAULT false);
			CREATE TABLE q (tenant uuid NOT NULL, n bigint NOT NULL, sent_at timestamptz, PRIMARY KEY (tenant, n)); CREATE INDEX ON q (n) WHERE sent_at IS NULL`,
			"SELECT n FROM q JOIN tenants t ON t.id = q.tenant WHERE sent_at IS NULL AND NOT t.paused ORDER BY n LIMIT 10", ""},
		{"locked_groups", "passed", waiting + "CREATE TABLE lanes (name text PRIMARY KEY, free bool NOT NULL); CREATE INDEX ON q (locked_by)",
			fetch + "AND (locked_by IS NULL OR locked_by IN (SELECT name FROM lanes WHERE free FOR UPDATE SKIP LOCKED))" + first + " FOR UPDATE SKIP LOCKED", ""},
		{"index_against_duplicates", "failed", jobs + "CREATE UNIQUE INDEX ON q (locked_by) WHERE status NOT IN ('failed', 'cancelled')", fetch + "ORDER BY due LIMIT 10", ""},
		{"backoff", "passed", jobs + "CREATE INDEX ON q (id) WHERE sent_at IS NULL",
			"SELECT id FROM q WHERE sent_at IS NULL AND (locked_at IS NULL OR now() >= locked_at + tenant * interval '1 s')" + first, ""},
		{"limit_of_a_scalar", "passed", waiting, "UPDATE q SET status = 'taken' WHERE id = (" + fetch + "ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED)", ""},
		{"list_of_active_rows", "passed", waiting + "CREATE TABLE users (id serial PRIMARY KEY, active bool NOT NULL DEFAULT true)",
			fetch + first + "; SELECT id FROM users WHERE active" + first, ""},
		{"trigger_finds_the_newest_row", "failed", waiting + `CREATE TABLE audit (job bigint NOT NULL, note text NOT NULL);
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF EXISTS (SELECT FROM audit WHERE job = NEW.id) THEN RETURN NULL; END IF; RETURN NEW; END';
			CREATE TRIGGER note AFTER UPDATE ON q FOR EACH ROW EXECUTE FUNCTION note()`, "UPDATE q SET status = 'taken' WHERE id IN (" + fetch + first + ")", ""},
		{"no_partition_and_no_index", "failed", "CREATE TABLE q (id bigint NOT NULL, status text NOT NULL DEFAULT 'new') PARTITION BY HASH (id)", fetch + first, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			pg.Exec(t, "postgres", "CREATE DATABASE "+c.name)
			pg.Exec(t, c.name, c.schema)
			result := rehearse(t, append(strings.Fields(c.flag), "--dsn", pg.DSN(c.name), "--rows=40000", "--max-pages=40", writeFile(t, "polls.sql", c.file))...)
			poll := result.expect(t, c.want)
			if (c.want == "cannot_tell") != (len(poll.Question.Answers) > 0) || (c.want == "failed" && len(poll.Finding.Fix.SQL) == 0) {
				t.Error(result.output)
			}
		})
	}
}

func TestRehearseTriesAFixAgainstTheOtherStatements(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks, "CREATE INDEX ON tasks (priority, id)")
	const list = "SELECT id FROM tasks WHERE priority = $1 ORDER BY id DESC LIMIT 20"
	result := rehearse(t, db.dsnFlag("app"), someRows, writeFile(t, "queries.sql", tasksPoll+";\n"+list))
	if others := result.expect(t, "failed").Finding.Fix.OtherStatements; len(others) != 1 || others[0].PagesBefore == 0 || others[0].PagesAfter > 2*others[0].PagesBefore {
		t.Error(result.output)
	}
}

func TestRehearsePicksThePollsAmongFilesOfOneStatement(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createTasks, createTasksCure)
	rehearse(t, db.dsnFlag("app"), "--rows=20000", writeFile(t, "poll.sql", tasksPoll), writeFile(t, "gauge.sql", "SELECT count(*) FROM tasks"),
		writeFile(t, "add.sql", "INSERT INTO tasks (queue, due, body) VALUES ($1, now(), $2)")).expect(t, "passed")
}
