package depth

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A bench has one queue in a database of its own.
type bench struct {
	*testing.T
	conn  *pgx.Conn
	m     *measurer
	queue monitor.Queue
}

type fixture struct {
	setup, table string
	// waiting is declared. stored is a poll as pg_stat_statements has it, and sent as a client sends it.
	waiting, due, stored, sent string
}

func (f fixture) load(t *testing.T, pg *testenv.Postgres, dsn string) *bench {
	database := fmt.Sprint("d", time.Now().UnixNano())
	pg.Exec(t, "postgres", "CREATE DATABASE "+database)
	pg.Exec(t, database, f.setup, "VACUUM ANALYZE "+f.table)
	options := monitor.DefaultOptions()
	options.Credentials.DSN, options.MeasureQueues, options.QueryText = dsn, true, true
	m, err := monitor.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	b := &bench{T: t, conn: pg.Connect(t, database), m: &measurer{monitor: m}}
	model := &monitor.QueueModel{TableName: monitor.TableName{DatabaseName: database}, Catalog: &stats.Catalog{}}
	var role stats.OID
	b.must(b.conn.QueryRow(t.Context(), "SELECT oid, $1::regclass::oid, current_user::regrole::oid FROM pg_database WHERE datname = current_database()", f.table).
		Scan(&model.Key.Database, &model.Key.Table, &role))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b.must(m.WithSpareConn(ctx, database, func(ctx context.Context, s *postgres.Session) error {
		family, err := s.Family(ctx, model.Key.Table)
		b.must(err)
		model.Catalog.Relations, err = s.Relations(ctx, family.OIDs)
		return err
	}))
	table := model.Catalog.Relations[0]
	if f.stored != "" {
		statement, err := query.Read(query.Source{SQL: f.stored, Normalized: true}, model.Catalog)
		b.must(err)
		model.Interpretations, err = queue.Of(statement.Scans()[0], model.Catalog, nil)
		b.must(err)
		model.Polls = []monitor.QueuePoll{{StatementKey: stats.StatementKey{Role: role}, Fingerprint: sqltext.FingerprintOf(f.stored), Kind: queue.ReadsWaiting}}
	} else {
		var declarations []queue.Declaration
		if f.waiting != "" {
			declarations = []queue.Declaration{{Table: table.Name, Waiting: queue.Expression{SQL: f.waiting}, Due: queue.Expression{SQL: f.due}}}
		}
		known, err := queue.Known(table, model.Catalog, declarations)
		b.must(err)
		model.Interpretations = []queue.Queue{*known}
	}
	if f.sent != "" {
		_, err := pg.Connect(t, database).Exec(t.Context(), f.sent)
		b.must(err)
	}
	b.queue.QueueModel = model
	return b
}

func (b *bench) must(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) exec(statements ...string) {
	b.Helper()
	for _, sql := range statements {
		_, err := b.conn.Exec(b.Context(), sql)
		b.must(err)
	}
}

func (b *bench) grant() {
	b.exec(Needs(b.Context(), b.m.monitor, []monitor.Queue{b.queue})[0].Grants...)
}

// measure skips the pause, and returns the next one.
func (b *bench) measure() (result monitor.DepthResult, pause time.Duration) {
	testenv.Eventually(b, "a read within its time-out", func() error {
		if g := b.m.gauges[b.queue.Key]; g != nil {
			g.next = time.Now()
		}
		b.m.round(b.Context(), []monitor.Queue{b.queue})
		g := b.m.gauges[b.queue.Key]
		if result, pause = g.result, time.Until(g.next); strings.Contains(result.NotMeasured, "too long") {
			return refusal(result.NotMeasured)
		}
		return nil
	})
	return result, pause
}

func describe(r monitor.DepthResult) string {
	if r.Depth == nil {
		return r.NotMeasured
	}
	return strings.TrimSpace(fmt.Sprintf("%d capped=%t age=%t/%.0fh lane=%s. %s", r.Depth.Rows, r.Depth.Capped, r.Depth.HasAge, r.Depth.OldestAge.Hours(), r.Depth.OldestLane, r.NotMeasured))
}

func (b *bench) want(want string) time.Duration {
	b.Helper()
	result, pause := b.measure()
	if got := describe(result); !strings.Contains(got, want) {
		b.Errorf("got %q, want %q", got, want)
	}
	return pause
}

// outbox has 30 rows that are due, the oldest for 3 hours, and 5 for later, after 700 pages of finished ones.
const outbox = `CREATE TABLE outbox (id bigserial PRIMARY KEY, status text NOT NULL DEFAULT 'k7', lane text NOT NULL DEFAULT 'a', attempts int NOT NULL DEFAULT 0,
		run_at timestamptz NOT NULL, created_at timestamptz DEFAULT now(), payload text) WITH (fillfactor = 10, autovacuum_enabled = off);
	INSERT INTO outbox (status, run_at, created_at) SELECT 'done', now() - interval '9h', now() - interval '9h' FROM generate_series(1, 8000);
	INSERT INTO outbox (run_at) SELECT now() + interval '1h' * CASE WHEN n > 30 THEN 9 WHEN n = 7 THEN -3 ELSE -1 END FROM generate_series(1, 35) n;
	UPDATE outbox SET created_at = now() - interval '2h' WHERE id = 8020;`

func declared(more string) fixture {
	return fixture{setup: outbox + more, table: "outbox", waiting: "status = 'k7'", due: "run_at"}
}

func inferred(more, stored, sent string) fixture {
	const poll = "SELECT id FROM outbox WHERE %s ORDER BY id LIMIT %s"
	f := fixture{setup: outbox + more, table: "outbox", stored: fmt.Sprintf(poll, stored, "$3")}
	if sent != "" {
		f.sent = fmt.Sprintf(poll, sent, "10")
	}
	return f
}

const (
	river = `CREATE TYPE st AS ENUM ('available', 'cancelled', 'completed', 'discarded', 'retryable', 'running', 'scheduled');
	CREATE TABLE river_job (id bigserial PRIMARY KEY, state st NOT NULL, queue text NOT NULL, kind text, args jsonb, priority int2 NOT NULL DEFAULT 1, attempt int2,
		max_attempts int2, scheduled_at timestamptz NOT NULL, finalized_at timestamptz, states bit(8)) WITH (fillfactor = 10);
	CREATE FUNCTION has_state(mask bit(8), s st) RETURNS bool LANGUAGE sql IMMUTABLE AS $$ SELECT CASE s WHEN 'available' THEN get_bit(mask, 7) ELSE 0 END = 1 $$;
	CREATE UNIQUE INDEX ON river_job (kind) WHERE states IS NOT NULL AND has_state(states, state);
	CREATE INDEX ON river_job (state, queue, priority, scheduled_at, id);
	INSERT INTO river_job (state, queue, scheduled_at) SELECT 'completed', 'a', now() - interval '9h' FROM generate_series(1, 8000);
	INSERT INTO river_job (state, queue, scheduled_at) SELECT 'scheduled', 'a', now() + interval '9h' FROM generate_series(1, 8000);
	INSERT INTO river_job (state, queue, priority, scheduled_at) VALUES ('available', 'a', 1, now()), ('available', 'b', 2, now()), ('retryable', 'mail', 3, now() - interval '4h');`
	boss = `CREATE SCHEMA boss; CREATE TYPE boss.st AS ENUM ('created', 'retry', 'active', 'completed');
	CREATE TABLE boss.job (id uuid NOT NULL DEFAULT gen_random_uuid(), name text NOT NULL, state boss.st NOT NULL, priority int NOT NULL DEFAULT 0, data jsonb, retry_count int,
		singleton_key text, start_after timestamptz NOT NULL, created_on timestamptz NOT NULL DEFAULT now(), completed_on timestamptz, keep_until timestamptz,
		blocked bool NOT NULL DEFAULT false, PRIMARY KEY (name, id)) PARTITION BY LIST (name);
	CREATE TABLE boss.job_common PARTITION OF boss.job DEFAULT WITH (fillfactor = 10); CREATE TABLE boss.own PARTITION OF boss.job FOR VALUES IN ('own');
	INSERT INTO boss.job (name, state, start_after) SELECT 'a', 'completed', now() - interval '9h' FROM generate_series(1, 8000);
	INSERT INTO boss.job (name, state, start_after) VALUES ('a', 'created', now()), ('own', 'retry', now() - interval '2h'), ('b', 'created', now() + interval '2h');`
	graphile = `CREATE TABLE _private_jobs (id bigserial PRIMARY KEY, job_queue_id int, task_id int NOT NULL, payload json, priority int2 NOT NULL DEFAULT 0, run_at timestamptz NOT NULL,
		attempts int2 DEFAULT 0, max_attempts int2 DEFAULT 5, locked_at timestamptz, is_available bool NOT NULL GENERATED ALWAYS AS (locked_at IS NULL AND attempts < max_attempts) STORED) WITH (fillfactor = 10);
	CREATE INDEX ON _private_jobs (priority, run_at) INCLUDE (id, task_id, job_queue_id) WHERE is_available = true;
	INSERT INTO _private_jobs (task_id, priority, run_at) SELECT n % 7, n % 3, now() - interval '1h' * (n / 12000) FROM generate_series(1, 12000) n;`
	watermill = `CREATE TABLE topic ("offset" serial PRIMARY KEY, uuid varchar(36), metadata json, created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP, %s);
	INSERT INTO topic (created_at) VALUES (DEFAULT), (localtimestamp - interval '5h');`
	partial = "CREATE INDEX ON outbox (run_at) WHERE status = 'k7';"
	backlog = "INSERT INTO outbox (run_at) SELECT now() FROM generate_series(1, 11000);"
	trap    = `CREATE FUNCTION trap(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
		IF current_setting('transaction_read_only')::bool THEN RAISE 'ran'; END IF; RETURN 1; END $$;`
)

func TestDepthAndAgeWithTheGrantsThatItAsksFor(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "timezone=Asia/Tokyo")
	dsn := pg.MonitorDSN(t)
	const usual = "30 capped=false age=true/3h lane=."
	for name, c := range map[string]struct {
		fixture
		want string
	}{
		"river":                   {fixture{setup: river, table: "river_job"}, "3 capped=false age=true/4h lane=mail."},
		"pg-boss 10":              {fixture{setup: boss + "CREATE INDEX ON boss.job (name, start_after) WHERE state < 'active'", table: "boss.job"}, "2 capped=false age=true/2h lane=own."},
		"pg-boss 12":              {fixture{setup: boss + "CREATE INDEX ON boss.job (name, priority DESC, created_on, start_after) WHERE state < 'active' AND NOT blocked", table: "boss.job"}, "2 capped=false age=true/2h lane=own."},
		"state between keys":      {fixture{setup: boss + "CREATE INDEX ON boss.job (name, state, blocked, start_after) WHERE state <= 'active'", table: "boss.job"}, "2 capped=false age=true/2h lane=own."},
		"partitions, no index":    {fixture{setup: boss, table: "boss.job"}, "CREATE INDEX CONCURRENTLY"},
		"graphile-worker":         {fixture{setup: graphile, table: "_private_jobs"}, "10000 capped=true age=true/1h lane=2."},
		"row security, no policy": {declared(partial + "ALTER TABLE outbox ENABLE ROW LEVEL SECURITY"), usual},
		"watermill-sql's queue":   {fixture{setup: fmt.Sprintf(watermill, "acked bool DEFAULT false"), table: "topic"}, "2 capped=false age=true/5h"},
		"watermill-sql's log":     {fixture{setup: fmt.Sprintf(watermill, "transaction_id xid8"), table: "topic"}, "It is a log"},
		"partial index":           {declared(partial), usual},
		"lane first, descending":  {declared("CREATE INDEX ON outbox (lane, status, attempts DESC, run_at DESC)"), usual},
		"index without the time":  {declared("CREATE INDEX ON outbox (status)"), usual},
		"too many lanes":          {declared("UPDATE outbox SET lane = id WHERE id < 300; UPDATE outbox SET status = 'k7', run_at = now() WHERE id < 300; CREATE INDEX ON outbox (lane, run_at) WHERE status = 'k7'"), "329 capped=false age=true/3h"},
		"capped, out of order":    {declared("CREATE INDEX ON outbox (status);" + backlog), "10000 capped=true age=false"},
		"null is due":             {declared(partial + "ALTER TABLE outbox ALTER run_at DROP NOT NULL; INSERT INTO outbox (created_at) VALUES (now() - interval '6h')"), "31 capped=false age=true/6h"},
		"value from an index":     {inferred(partial, "status = $1 AND run_at <= now()", ""), usual},
		"value from a client":     {inferred("CREATE INDEX ON outbox (status, run_at)", "status = $1 AND run_at <= now()", "status = 'k7' AND run_at <= now()"), usual},
		"age since it was made":   {inferred("CREATE INDEX ON outbox (id) WHERE status = 'k7';"+backlog, "status = $1", ""), "10000 capped=true age=true/2h"},
		"attempts used up":        {inferred(partial+"UPDATE outbox SET attempts = 5 WHERE id = 8007", "status = $1 AND attempts < $2 AND run_at <= now()", "status = 'k7' AND attempts < 5 AND run_at <= now()"), "29 capped=false age=true/1h"},
		"index of other rows":     {inferred("CREATE INDEX ON outbox (id) WHERE status = 'done'", "status = $1", ""), "are not known"},
		"private value":           {inferred("ALTER TABLE outbox ALTER status DROP DEFAULT", "status = $1", "status = 'k7'"), "WHERE status = <value 1>"},
		"cursor":                  {inferred("", "id > $1", "id > 8000"), "It is a log"},
	} {
		t.Run(name, func(t *testing.T) {
			b := c.load(t, pg, dsn)
			b.grant()
			if pause := b.want(c.want); pause > leastPause && !strings.Contains(c.want, "10000") && name != "too many lanes" {
				t.Errorf("a cheap reading is followed by a pause of %s", pause)
			}
		})
	}
}

func TestRunsNoCodeOfTheApplicationEvenAsSuperuser(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	for change, want := range map[string]string{
		"ALTER TABLE outbox ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON outbox USING (trap(attempts) = 1)":                                                          "has row security",
		"CREATE INDEX ON outbox ((attempts + trap(1)))":                                                                                                               "could run the function public.trap",
		"CREATE INDEX ON outbox (id) WHERE attempts = trap(1)":                                                                                                        "could run the function public.trap",
		"CREATE FUNCTION f(a int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT a + public.trap(1)'; CREATE INDEX ON outbox (f(attempts))":                            "could run the function public.f",
		"CREATE OPERATOR !!! (RIGHTARG = int, FUNCTION = trap); CREATE INDEX ON outbox ((attempts + !!! 1))":                                                          "could run the function public.trap",
		"CREATE INDEX ON outbox (trap(attempts))":                                                                                                                     "30 capped",
		"CREATE TABLE child (CHECK (attempts < trap(1))) INHERITS (outbox)":                                                                                           "30 capped",
		"CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far () INHERITS (outbox) SERVER s":                               "foreign table",
		"ALTER TABLE outbox RENAME TO moved; CREATE VIEW outbox AS SELECT * FROM moved WHERE trap(attempts) = 1":                                                      "30 capped",
		"CREATE FUNCTION eq(text, text) RETURNS bool LANGUAGE sql AS 'SELECT public.trap(1) = 1'; CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = eq)": "30 capped",
	} {
		t.Run(want, func(t *testing.T) {
			b := declared(partial+trap).load(t, pg, pg.DSN("postgres"))
			b.want("30 capped")
			b.exec(change)
			b.want(want)
		})
	}
}

func TestSaysWhatItLacksAndThatWorks(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	b := declared("").load(t, pg, pg.MonitorDSN(t))
	b.want("GRANT SELECT (status, run_at) ON public.outbox TO monitor;")
	b.grant()
	result, _ := b.measure()
	_, index, found := strings.Cut(result.NotMeasured, "This one would: ")
	if !found {
		t.Fatal(describe(result))
	}
	b.exec(strings.SplitAfter(strings.TrimSuffix(index, ";"), ";")...)
	b.want("30 capped")
	b.exec("BEGIN", "LOCK outbox")
	b.want("The table is locked.")
	b.exec("ROLLBACK")
	b.want("30 capped")
}

func TestPausesByItsPagesAndDoesNotRepeatAWastefulReading(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	b := declared("CREATE INDEX ON outbox (id) WHERE status = 'k7';"+backlog).load(t, pg, pg.DSN("postgres"))
	stat := pg.Connect(t, "postgres")
	pages := func() (n float64) {
		b.must(stat.QueryRow(t.Context(), `SELECT coalesce(sum(shared_blks_hit + shared_blks_read), 0) FROM pg_stat_statements WHERE query ~ '^SELECT count.*FROM public.outbox t'`).Scan(&n))
		return n
	}
	pause := b.want("10000 capped=true")
	first := pages()
	if first < 500 || first/pause.Seconds() >= 50 {
		t.Errorf("%g pages are followed by a pause of %s", first, pause)
	}
	if b.m.round(t.Context(), []monitor.Queue{b.queue}); pages() != first {
		t.Error("it was read during the pause")
	}
	b.exec("UPDATE outbox SET run_at = now() + interval '1 day' WHERE id > 8035")
	b.want("No index makes it cheap")
	second := pages()
	if b.want("No index makes it cheap"); pages() != second || second == first {
		t.Errorf("the pages were %g, %g and %g", first, second, pages())
	}
}
