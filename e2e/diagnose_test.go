package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func text(t *testing.T, conn *pgx.Conn, sql string) (answer string) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), sql).Scan(&answer); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return answer
}

func TestDiagnoseInEachFormat(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	dsn := pg.MonitorDSN(t)
	if output, code := run(t, nil, "diagnose", "--dsn", dsn, "--window=1s"); code != 0 || !strings.Contains(output, "No findings") {
		t.Errorf("on an idle server, exit %d:\n%s", code, output)
	}
	address := testenv.FreeAddress(t)
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=0s", "--otlp.http-address", address)
	testenv.Scrape(t, exporter.URL+"/metrics")
	runService(t, pg.DSN("postgres"), true, false, batchTo(t, "http", address))
	keepRunning(t, pg.Connect(t, "postgres"), outboxPoll, 50*time.Millisecond)
	testenv.Eventually(t, "the exporter to name the table", func() error {
		scraped := testenv.Scrape(t, exporter.URL+"/metrics")
		if len(scraped.Find("pgflatline_statement_relation_pages_per_second", "relname", "outbox")) == 0 || len(scraped.Find("pgflatline_statement_explained_ratio")) == 0 {
			return fmt.Errorf("%s", scraped.Text)
		}
		return nil
	})

	stdout := func(args ...string) string {
		process := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"diagnose", "--dsn", dsn, "--window=3s"}, args...)...)
		if code := process.Wait(); code != 1 || strings.Contains(process.Stdout(), "Watching") || !strings.Contains(process.Output(), "Watching") {
			t.Fatalf("exit %d:\n%s", code, process.Output())
		}
		return process.Stdout()
	}
	var result report.Diagnosis
	if err := json.Unmarshal([]byte(stdout("--format=json", "--exporter", exporter.URL)), &result); err != nil || len(result.Findings) != 1 {
		t.Fatalf("%v: %+v", err, result)
	}
	f := result.Findings[0]
	if f.SpanRank != 1 || f.Services[0] != "relay" || f.Fix.Proved != nil || strings.Contains(f.Query, "pending") {
		t.Errorf("%+v", f)
	}
	plain := stdout("--queryid="+f.QueryID, "--prove")
	for line := range strings.Lines(plain) {
		if utf8.RuneCountInString(line) > 81 || strings.Contains(line, "\x1b") {
			t.Errorf("not plain 80 columns: %q", line)
		}
	}
	if words := strings.Join(strings.Fields(plain), " "); !strings.Contains(words, "ON public.outbox (status, id);") || !strings.Contains(words, "GRANT SELECT ON public.outbox TO monitor;") {
		t.Error(plain)
	}
	if why, cure, cost := strings.Index(plain, "Why\n"), strings.Index(plain, "The fix\n"), strings.Index(plain, "What it costs\n"); why < 0 || cure < why || cost < cure {
		t.Errorf("the cause and the fix do not come before the arithmetic:\n%s", plain)
	}
	if markdown := stdout("--format=markdown"); !strings.Contains(markdown, "### The fix\n\nRun the SQL on the primary, as the table's owner, outside a transaction, and with no statement_timeout.\n\n```sql\nCREATE INDEX CONCURRENTLY") {
		t.Error(markdown)
	}
	if output, code := run(t, nil, "diagnose", "--dsn", dsn, "--window=1s", "--queryid=-42"); code != 2 || !strings.Contains(output, "no watched statement") {
		t.Errorf("for an unknown ID, exit %d:\n%s", code, output)
	}
	pg.Exec(t, "postgres", "REVOKE pg_monitor FROM monitor")
	if output, code := run(t, nil, "diagnose", "--dsn", dsn, "--window=1s", "--queryid="+f.QueryID); code != 2 || !strings.Contains(output, "Cannot tell") {
		t.Errorf("when blind, exit %d:\n%s", code, output)
	}
}

func TestExplainAsAGate(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createOutbox, "CREATE TABLE tiny (n int)")...)
	for _, c := range []struct {
		content, want string
		args          []string
		code          int
	}{
		{outboxPoll, "over the limit of 100", nil, 1},
		{"\ufeff-- the poll\r\n" + outboxPoll + " ; \r\n\r\n", "CREATE INDEX CONCURRENTLY", nil, 1},
		{"\xff\xfeT\x00A\x00B\x00L\x00E\x00 \x00t\x00i\x00n\x00y\x00", "Too small to tell", nil, 0},
		{"TABLE tiny", "too small to tell", []string{"--fail-if-small"}, 2},
		{"SELECT 1 FROM outbox WHERE id = 5", "within the limit", []string{"--fail-if-small"}, 0},
		{outboxPoll, "within the limit", []string{"--max-pages=5000"}, 0},
		{outboxPoll, "On a sample of", []string{"--prove", "--prove.max-rows=10000"}, 1},
		{"SELECT * FROM outbox", "No index cures this", nil, 1},
		{"SELECT 1 FROM outbox WHERE id = $1 AND now() > now() - interval $2", "within the limit", []string{"--param=5", "--param=1 hour"}, 0},
		{"SELECT 1 FROM outbox WHERE id = 5 AND status = $1", "used with its double quotes", []string{`--param="pending"`}, 0},
		{"SELECT $2", "has 2 parameters, but --param was given 1 time", []string{"--param=5"}, 2},
		{outboxPoll + "; DROP TABLE outbox", "it has 2 statements", nil, 2},
		{"DROP TABLE outbox", "must hold a SELECT", nil, 2},
		{"-- nothing", "it has no statement", nil, 2},
		{"SELECT '\xff'", "not UTF-8", nil, 2},
		{strings.Repeat(" ", 2<<20), "limit of 1 MiB", nil, 2},
		{"SELECT nope FROM outbox", `column "nope" does not exist`, nil, 2},
		{"SELECT pg_sleep(60)", "did not finish in 300ms", []string{"--timeout=300ms"}, 2},
	} {
		output, code := run(t, nil, append([]string{"explain", "--dsn", pg.DSN("postgres"), writeFile(t, "query.sql", c.content)}, c.args...)...)
		if code != c.code || !strings.Contains(strings.Join(strings.Fields(output), " "), c.want) {
			t.Errorf("%.80q: exit %d, want %d and %q:\n%s", c.content, code, c.code, c.want, output)
		}
	}

	piped := exec.Command(testenv.Binary(t), "explain", "-", "--dsn", pg.DSN("postgres"))
	piped.Stdin = strings.NewReader(outboxPoll)
	if output, _ := piped.CombinedOutput(); piped.ProcessState.ExitCode() != 1 {
		t.Errorf("from standard input:\n%s", output)
	}
	standby := pg.StartStandby(t)
	if output, code := run(t, nil, "explain", "--prove", "--dsn", standby.DSN("postgres"), writeFile(t, "query.sql", outboxPoll)); code != 1 || !strings.Contains(output, "a standby cannot") {
		t.Errorf("on a standby, exit %d:\n%s", code, output)
	}
}

// The role is a superuser, so only our own care and the server's refusal protect the data.
func TestProvingTouchesNothingReal(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createOutbox, "CREATE TABLE audit (id serial)",
		`CREATE FUNCTION bare() RETURNS int LANGUAGE plpgsql AS $$ BEGIN DELETE FROM outbox WHERE topic = 't1'; RETURN 1; END $$`,
		`CREATE FUNCTION qualified() RETURNS int LANGUAGE plpgsql AS $$ BEGIN DELETE FROM public.outbox; RETURN 1; END $$`,
		`CREATE FUNCTION dynamic() RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'INSERT INTO audit DEFAULT VALUES'; RETURN 1; END $$`,
		`CREATE FUNCTION sly() RETURNS int LANGUAGE plpgsql AS $$ BEGIN SET transaction_read_only = off; RETURN qualified(); END $$`)...)
	admin := pg.Connect(t, "postgres")
	// xmax would show a write, or a row lock, that was rolled back.
	const state = `SELECT concat_ws(' ', md5(string_agg(o::text || xmax, '' ORDER BY id)), pg_relation_size('outbox'), pg_relation_size('audit'),
		(SELECT last_value FROM outbox_id_seq), (SELECT is_called FROM audit_id_seq), (SELECT count(*) FROM pg_class)) FROM outbox o`
	before := text(t, admin, state)

	for sql, want := range map[string]int{
		"UPDATE public.outbox SET status = 'x' WHERE topic = 't1'": 1,
		"WITH gone AS (DELETE FROM outbox RETURNING 1) SELECT 1":   1,
		"SELECT id FROM outbox WHERE topic = 't1' FOR UPDATE":      1,
		"INSERT INTO outbox (topic) VALUES ('new')":                0,
		"SELECT bare()":                        1,
		"SELECT qualified()":                   1,
		"SELECT dynamic() FROM outbox LIMIT 1": 2,
		"SELECT sly()":                         1,
		"SELECT nextval('outbox_id_seq'), setval('outbox_id_seq', 1) FROM outbox LIMIT 1": 2,
	} {
		output, code := run(t, nil, "explain", "--prove", "--dsn", pg.DSN("postgres"), writeFile(t, "query.sql", sql))
		if after := text(t, admin, state); code != want || after != before {
			t.Fatalf("%s: exit %d, want %d; %s became %s\n%s", sql, code, want, before, after, output)
		}
	}

	slow := writeFile(t, "query.sql", "UPDATE outbox SET status = pg_sleep(id / 20000 * 600)::text")
	proving := testenv.StartProcess(t, nil, testenv.Binary(t), "explain", "--prove", "--timeout=10m", "--dsn", pg.DSN("postgres"), slow)
	expectBackends := func(where, want string) {
		testenv.Eventually(t, want+" of our backends", func() error {
			if got := text(t, admin, "SELECT count(*)::text FROM pg_stat_activity WHERE application_name = 'pgflatline'"+where); got != want {
				return fmt.Errorf("there are %s", got)
			}
			return nil
		})
	}
	expectBackends(" AND wait_event = 'PgSleep'", "1")
	if locks := text(t, admin, "SELECT coalesce(string_agg(DISTINCT mode, ' '), '') FROM pg_locks WHERE relation = 'outbox'::regclass"); locks != "" {
		t.Errorf("while the statement runs on the copy, the real table is locked in %s", locks)
	}
	proving.Signal(os.Interrupt)
	code := proving.Wait()
	if expectBackends("", "0"); code != 2 || text(t, admin, state) != before {
		t.Errorf("after Ctrl-C, exit %d: %s", code, proving.Output())
	}
}
