package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

var purgeDone = []string{"--finished=status = 'done'", "--age-column=at"}

// purgeScript returns the script for rows older than 30 days.
func purgeScript(t *testing.T, dsn, table string, flags ...string) string {
	t.Helper()
	return printed(t, append([]string{"purge", table, "--dsn", dsn, "--older-than=30d"}, flags...)...)
}

func startPurge(t *testing.T, pg *testenv.Postgres, script string) *testenv.Process {
	t.Helper()
	return testenv.StartProcess(t, []string{"PGAPPNAME=purge"}, testenv.Tool(t, filepath.Join(pg.BinDir, "psql"), "psql"),
		"-X", "-v", "name=interpolated", "-f", writeFile(t, "purge.sql", script), pg.DSN("postgres"))
}

func runPurge(t *testing.T, pg *testenv.Postgres, script string) {
	t.Helper()
	if psql := startPurge(t, pg, script); psql.Wait() != 0 {
		t.Fatalf("%s\n%s", script, psql.Output())
	}
}

func checkAnswer(t *testing.T, conn *pgx.Conn, sql, want string) error {
	var got string
	if err := conn.QueryRow(t.Context(), "SELECT coalesce(("+sql+")::text, '')").Scan(&got); err != nil || got == want {
		return err
	}
	return fmt.Errorf("%s gives %q, not %q", sql, got, want)
}

func expectAnswer(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	if err := checkAnswer(t, conn, sql, want); err != nil {
		t.Error(err)
	}
}

func expectInHeader(t *testing.T, script string, phrases ...string) {
	t.Helper()
	header, _, _ := strings.Cut(strings.ReplaceAll(script, "\n-- ", " "), "\n\\set")
	for _, phrase := range phrases {
		if !strings.Contains(header, phrase) {
			t.Errorf("no %q in:\n%s", phrase, header)
		}
	}
}

func awaitPurgeGone(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	testenv.Eventually(t, "the purge's backend to end", func() error {
		return checkAnswer(t, conn, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'purge'", "0")
	})
}

func hold(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

func TestAPurgeThatIsKilledUnderLoadLosesNoLiveRow(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE outbox (id bigserial PRIMARY KEY, status text, at timestamptz, keep bool NOT NULL DEFAULT true)",
		`INSERT INTO outbox (status, at, keep) SELECT CASE n % 10 WHEN 0 THEN 'new' WHEN 1 THEN 'running' WHEN 2 THEN NULL ELSE 'done' END,
			CASE n % 10 WHEN 3 THEN NULL WHEN 4 THEN now() - interval '29 days' ELSE now() - interval '31 days' END, n % 10 < 5 FROM generate_series(1, 6000) n`)
	expectInHeader(t, purgeScript(t, pg.DSN("postgres"), "outbox", purgeDone...), "3,000 rows of 6,000 will go")
	script := purgeScript(t, pg.MonitorDSN(t), "public.outbox", "--age-column=at", "--database=postgres",
		"--queues.file", writeFile(t, "queues.yml", "- {table: outbox, finished: \"NOT (status <> 'done')\"}"))
	expectInHeader(t, script, "not counted")
	conn, retrier := pg.Connect(t, "postgres"), pg.Connect(t, "postgres")
	expectAnswer(t, conn, "SELECT count(*) FROM outbox", "6000")
	keepRunning(t, pg.Connect(t, "postgres"), "INSERT INTO outbox (status, at) VALUES ('new', now() - interval '1 year')", 20*time.Millisecond)
	keepRunning(t, pg.Connect(t, "postgres"), `UPDATE outbox SET status = CASE status WHEN 'new' THEN 'running' ELSE 'done' END, at = CASE status WHEN 'new' THEN at ELSE now() END
		WHERE id IN (SELECT id FROM outbox WHERE status IN ('new', 'running') ORDER BY random() LIMIT 5 FOR UPDATE SKIP LOCKED)`, 20*time.Millisecond)

	// An old, finished row is being sent again, which holds the purge half-way.
	hold(t, retrier, "BEGIN; UPDATE outbox SET status = 'new', keep = true WHERE id = 3005")
	psql := startPurge(t, pg, script)
	expectOutput(t, psql, "waiting for a lock")
	psql.Signal(syscall.SIGKILL)
	psql.Wait()
	awaitPurgeGone(t, conn)
	expectAnswer(t, conn, "SELECT count(*) FROM outbox WHERE NOT keep", "1500")

	psql = startPurge(t, pg, script)
	testenv.Eventually(t, "the DELETE to wait for the row", func() error {
		return checkAnswer(t, conn, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'purge' AND wait_event_type = 'Lock'", "1")
	})
	hold(t, retrier, "COMMIT")
	if psql.Wait() != 0 {
		t.Fatal(psql.Output())
	}
	expectAnswer(t, conn, "SELECT count(*) FROM outbox WHERE NOT keep", "0")
	expectAnswer(t, conn, "SELECT count(*) FROM outbox WHERE id <= 6000", "3001")
	expectAnswer(t, conn, "SELECT count(*) = max(id) - 6000 FROM outbox WHERE id > 6000", "true")
}

func TestAPurgeOfTenTimesTheRowsCostsTenTimesThePages(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	conn := pg.Connect(t, "postgres")
	pages := func(rows int) (pages float64) {
		table := fmt.Sprint("jobs", rows)
		pg.Exec(t, "postgres", "CREATE TABLE "+table+" (lane int, id int, status text, at timestamptz, PRIMARY KEY (lane, id))", "CREATE INDEX ON "+table+" (status, at)",
			fmt.Sprintf("INSERT INTO %s SELECT n / 1500, n, CASE n %% 50 WHEN 0 THEN 'done' ELSE 'new' END, '2001-01-01' FROM generate_series(1, %d) n", table, rows))
		script := purgeScript(t, pg.MonitorDSN(t), table, purgeDone...)
		pg.Exec(t, "postgres", "SELECT pg_stat_statements_reset()")
		runPurge(t, pg, script)
		if err := conn.QueryRow(t.Context(), "SELECT sum(shared_blks_hit + shared_blks_read)::float8 FROM pg_stat_statements WHERE query LIKE 'DO %'").Scan(&pages); err != nil {
			t.Fatal(err)
		}
		expectAnswer(t, conn, "SELECT count(*) FROM "+table, fmt.Sprint(rows*49/50))
		return pages
	}
	small, large := pages(8000), pages(80000)
	if t.Logf("%v and %v pages", small, large); large > 12*small {
		t.Error("the cost grows faster than the table")
	}
}

func TestAPurgeArchivesWhateverTheNamesAndTheZone(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "timezone=Pacific/Kiritimati")
	const table = "\"a\n\\! $purge$ :name $$'%\""
	pg.Exec(t, "postgres", "CREATE TABLE "+table+` (seen uuid PRIMARY KEY DEFAULT gen_random_uuid(), purge int GENERATED ALWAYS AS IDENTITY,
			batch int GENERATED ALWAYS AS (purge * 2) STORED, status text, at timestamp)`,
		"CREATE TABLE kept (extra text, LIKE "+table+" INCLUDING ALL)", "CREATE TABLE heir () INHERITS ("+table+")",
		"INSERT INTO "+table+" (status, at) SELECT E':name \\\\ $$\\n', '2001-01-01' FROM generate_series(1, 2000)",
		"INSERT INTO "+table+" (status, at) VALUES (E':name \\\\ $$\\n', (now() - interval '719 hours') AT TIME ZONE 'Etc/GMT+12')",
		"INSERT INTO heir (purge, status, at) VALUES (0, E':name \\\\ $$\\n', '2001-01-01')")
	script := purgeScript(t, pg.DSN("postgres"), table, "--finished=status = ':name \\ $$\n' -- note", "--age-column=at", "--archive=kept")
	expectInHeader(t, script, "2,000 rows of 2,001", "left alone: public.heir")
	conn := pg.Connect(t, "postgres")
	for change, undo := range map[string]string{
		"ALTER TABLE " + table + " ADD later int":                                  "ALTER TABLE " + table + " DROP later",
		"CREATE TABLE notes (job uuid REFERENCES " + table + " ON DELETE CASCADE)": "DROP TABLE notes",
		"CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'; CREATE TRIGGER skip BEFORE INSERT ON kept FOR EACH ROW EXECUTE FUNCTION skip()": "DROP TRIGGER skip ON kept",
	} {
		hold(t, conn, change)
		if psql := startPurge(t, pg, script); psql.Wait() == 0 || !strings.Contains(psql.Output(), "this batch is undone") {
			t.Errorf("after %s: %s", change, psql.Output())
		}
		hold(t, conn, undo)
	}
	runPurge(t, pg, script)
	expectAnswer(t, conn, "SELECT string_agg(purge::text, ' ' ORDER BY purge) FROM "+table, "0 2001")
	expectAnswer(t, conn, "SELECT (count(*), max(purge), max(batch)) FROM kept", "(2000,2000,4000)")
}

func TestAPurgeDetachesOnlyPartitionsThatAreWhollyOldAndFinished(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE events (id int, status text, at timestamptz, PRIMARY KEY (id, at)) PARTITION BY RANGE (at)",
		"CREATE TABLE raced PARTITION OF events FOR VALUES FROM ('2000-01-01') TO ('2001-01-01')",
		"CREATE TABLE whole PARTITION OF events FOR VALUES FROM ('2001-01-01') TO ('2002-01-01')",
		"CREATE TABLE mixed PARTITION OF events FOR VALUES FROM ('2002-01-01') TO ('2003-01-01')",
		"CREATE TABLE present PARTITION OF events FOR VALUES FROM ('2003-01-01') TO ('2999-01-01')",
		"INSERT INTO events VALUES (1, 'done', '2000-06-01'), (2, 'done', '2001-06-01'), (3, 'done', '2002-06-01'), (4, NULL, '2002-06-01'), (5, 'done', '2003-06-01')")
	script := purgeScript(t, pg.MonitorDSN(t), "events", purgeDone...)
	conn := pg.Connect(t, "postgres")
	hold(t, conn, "BEGIN; INSERT INTO events VALUES (6, 'new', '2000-06-01')")
	psql := startPurge(t, pg, script)
	expectOutput(t, psql, "raced: waiting for a lock")
	if hold(t, conn, "COMMIT"); psql.Wait() != 0 {
		t.Fatal(psql.Output())
	}
	runPurge(t, pg, script)
	expectAnswer(t, conn, "SELECT array_agg(id ORDER BY id) FROM events", "{4,6}")
	expectAnswer(t, conn, "SELECT array_agg(id) FROM whole", "{2}")
	expectAnswer(t, conn, "SELECT array_agg(inhrelid::regclass ORDER BY inhrelid) FROM pg_inherits WHERE inhparent = 'events'::regclass", "{raced,mixed,present}")
	expectAnswer(t, conn, "SELECT count(*) FROM pg_constraint WHERE conname = 'pgflatline_purge'", "0")

	// The name is used again, for a range that is yet to come.
	hold(t, conn, "TRUNCATE whole; ALTER TABLE events ATTACH PARTITION whole FOR VALUES FROM ('2999-01-01') TO ('3000-01-01')")
	runPurge(t, pg, script)
	expectAnswer(t, conn, "SELECT relispartition FROM pg_class WHERE oid = 'whole'::regclass", "true")
}

func TestAPurgeRefusesWhatItDoesNotKnowToBeSafe(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE jobs (id int PRIMARY KEY, status text, at timestamptz)", "CREATE TABLE keyless (id int UNIQUE, status text, at timestamptz)",
		"CREATE TABLE plain (LIKE jobs INCLUDING ALL)", "CREATE TABLE coarse (id int, status text, at date)",
		"CREATE TABLE tree (LIKE jobs INCLUDING ALL, parent int REFERENCES tree ON DELETE CASCADE)",
		"CREATE TABLE notes (job int REFERENCES jobs ON DELETE CASCADE)", "CREATE PUBLICATION feed FOR TABLE jobs",
		"CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END'", "CREATE TRIGGER audit AFTER DELETE ON notes FOR EACH ROW EXECUTE FUNCTION audit()",
		"INSERT INTO jobs VALUES (1, 'done', '2001-01-01'), (2, 'new', '2001-01-01')", "INSERT INTO notes VALUES (1), (2)",
		"CREATE UNLOGGED TABLE fleeting (LIKE jobs)", "CREATE TABLE source (LIKE jobs INCLUDING ALL)",
		"CREATE TABLE tied (LIKE jobs, FOREIGN KEY (id) REFERENCES source ON DELETE CASCADE)",
		"CREATE TABLE anonymous (id int NOT NULL UNIQUE, status text, at timestamptz)", "CREATE PUBLICATION other FOR TABLE anonymous",
		"CREATE TYPE state AS ENUM ('available', 'cancelled', 'completed', 'discarded', 'retryable', 'running', 'scheduled')",
		`CREATE TABLE river_job (id int PRIMARY KEY, state state, queue text, kind text, args jsonb, priority int, attempt int, max_attempts int,
			scheduled_at timestamptz DEFAULT '2001-01-01', finalized_at timestamptz)`,
		"INSERT INTO river_job (id, state, finalized_at) VALUES (1, 'completed', '2001-01-01'), (2, 'completed', now()), (3, 'running', '2001-01-01')")
	for want, args := range map[string][]string{
		`Give --finished="CONDITION"`: {"plain", "--age-column=at"},
		"Give --age-column":           {"plain", purgeDone[0]},
		"neither a timestamp":         {"plain", purgeDone[0], "--age-column=id"},
		"it has a function":           {"plain", "--finished=lower(status) = 'done'", purgeDone[1]},
		"has no table absent":         {"absent"},
		"no key to walk":              append([]string{"keyless"}, purgeDone...),
		"Give --allow-cascade":        append([]string{"jobs"}, purgeDone...),
		"public.tree itself":          append([]string{"tree", "--allow-cascade"}, purgeDone...),
		"but date in public.coarse":   append([]string{"plain", "--archive=coarse"}, purgeDone...),
		"is unlogged":                 append([]string{"plain", "--archive=fleeting"}, purgeDone...),
		"could not keep them":         append([]string{"source", "--archive=tied", "--allow-cascade"}, purgeDone...),
		"no replica identity":         append([]string{"anonymous"}, purgeDone...),
		"is the table itself":         append([]string{"plain", "--archive=plain"}, purgeDone...),
	} {
		output, code := run(t, nil, append([]string{"purge", "--dsn", pg.MonitorDSN(t), "--older-than=30d"}, args...)...)
		if code != 2 || !strings.Contains(output, want) || strings.Contains(output, "DELETE FROM") {
			t.Errorf("%v: exit %d, without %q: %s", args, code, want, output)
		}
	}
	conn := pg.Connect(t, "postgres")
	script := purgeScript(t, pg.MonitorDSN(t), "jobs", append([]string{"--allow-cascade"}, purgeDone...)...)
	expectInHeader(t, script, "rows of public.notes are deleted too", "It has no index", "trigger audit", "publication feed")
	runPurge(t, pg, script)
	expectAnswer(t, conn, "SELECT array_agg(job) FROM notes", "{2}")

	script = purgeScript(t, pg.MonitorDSN(t), "river_job")
	if !strings.HasPrefix(script, "-- river can remove finished rows by itself") {
		t.Errorf("the library's setting does not come first:\n%s", script)
	}
	runPurge(t, pg, script)
	expectAnswer(t, conn, "SELECT array_agg(id ORDER BY id) FROM river_job", "{2,3}")
}

func TestAPurgeReadsAConditionAsTheServerDoes(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", `CREATE TABLE jobs AS SELECT row_number() OVER () id, *, date '2001-01-01' AS at
		FROM unnest('{t,f,NULL}'::bool[]) sent, unnest('{a,b,c,NULL}'::text[]) status, unnest('{1,2,3,4,NULL}'::int[]) n`, "ALTER TABLE jobs ADD PRIMARY KEY (id)")
	conn := pg.Connect(t, "postgres")
	for _, finished := range []string{
		"NOT (sent IS TRUE)", "sent IS NOT FALSE AND status = 'a' OR n > 3", "NOT (sent OR status IN ('a', NULL))", "NOT (status IS DISTINCT FROM 'a' AND n <> 2)",
		"NOT (n BETWEEN SYMMETRIC 3 AND 2)", "NOT (status = ANY ('{a,b}')) AND NOT sent = false", "sent AND false OR 2 < n", "status = 'a' AND NULL OR n = 1", "(sent OR n = 1) IS NOT TRUE",
	} {
		_, written, _ := strings.Cut(purgeScript(t, pg.MonitorDSN(t), "jobs", "--finished="+finished, "--age-column=at"), "ANY (purge.batch.tids) AND ")
		written, _, _ = strings.Cut(written, ";")
		expectAnswer(t, conn, fmt.Sprintf("SELECT count(*) FROM jobs WHERE (%s) <> ((%s) IS TRUE)", written, finished), "0")
	}
}
