package monitor_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// fullLooks counts our looks at every relation of a database.
func fullLooks(t *testing.T, admin *pgx.Conn, database string) int64 {
	t.Helper()
	return number(t, admin, `SELECT coalesce(sum(calls), 0)::int8 FROM pg_stat_statements WHERE userid = 'monitor'::regrole
		AND dbid = (SELECT oid FROM pg_database WHERE datname = '`+database+`') AND strpos(query, 'array_agg(xmin)') > 0`)
}

// untilQuiet collects until three collections in a row have not moved count.
func untilQuiet(w watcher, what string, count func() int64) {
	w.t.Helper()
	testenv.Eventually(w.t, what, func() error {
		before := count()
		for range 3 {
			w.healthy()
		}
		if after := count(); after != before || before == 0 {
			return fmt.Errorf("from %d to %d", before, after)
		}
		return nil
	})
}

func startWithIdleShop(t *testing.T) (*testenv.Postgres, *pgx.Conn) {
	t.Helper()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	admin := pg.Connect(t, "postgres")
	repeat(t, admin, 1, "CREATE DATABASE shop")
	pg.Exec(t, "shop", createQueue...)
	return pg, admin
}

func TestAnIdleDatabaseIsLeftAloneUntilItWorks(t *testing.T) {
	t.Parallel()
	pg, admin := startWithIdleShop(t)
	w := watch(t, pg.MonitorDSN(t))
	untilQuiet(w, "no visit to the idle database", func() int64 { return fullLooks(t, admin, "shop") })
	before := tableNamed(w.healthy(), "queue")
	if before == nil {
		t.Fatal("the idle database's table is no longer exported")
	}

	// One read that pg_stat_statements does not see is far below the rule, but a series has it.
	pg.Exec(t, "shop", "SET pg_stat_statements.track = none", "SELECT body FROM queue WHERE id = 1")
	w.until("the table's new count", func(s *monitor.Snapshot) error {
		if got := tableNamed(s, "queue").Heap.Pages(); got <= before.Heap.Pages() {
			return fmt.Errorf("still %d pages", got)
		}
		return nil
	})
	if finding := expectFinding(t, w, pg.Connect(t, "shop")); finding.DatabaseName != "shop" || len(finding.Tables) != 1 {
		t.Errorf("%+v", finding)
	}
}

const coldTables = 60

// startWithColdTables creates more tables than limits of 4 make a monitor follow.
func startWithColdTables(t *testing.T) (*testenv.Postgres, *pgx.Conn) {
	t.Helper()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	admin := pg.Connect(t, "postgres")
	var setUp []string
	for n := range coldTables - 3 {
		setUp = append(setUp, fmt.Sprintf("CREATE TABLE t%d AS SELECT 1 AS id; CREATE INDEX ON t%[1]d (id)", n))
	}
	setUp = append(append(setUp, createQueue...), "CREATE TABLE hidden AS SELECT * FROM queue", "CREATE TABLE report AS TABLE queue", "VACUUM ANALYZE hidden, report")
	pg.Exec(t, "postgres", setUp...)
	// Before 15, counters pass through the statistics collector, and are published later.
	expectNumber(t, admin, "SELECT count(*) FROM pg_stat_user_tables WHERE n_tup_ins > 0", coldTables)
	expectNumber(t, admin, "SELECT count(*) FROM pg_stat_user_tables WHERE relname LIKE 't%' AND seq_scan = 0", 0)
	return pg, admin
}

func TestColdTablesAreReadOnlyWhenTheyMatter(t *testing.T) {
	t.Parallel()
	pg, admin := startWithColdTables(t)
	w := watch(t, pg.MonitorDSN(t), limits(100, 4, 4))
	looksAtAll := func() int64 { return fullLooks(t, admin, "postgres") }
	untilQuiet(w, "no look at every relation", looksAtAll)

	looks, before := looksAtAll(), w.healthy()
	if got := len(before.Tables) + before.OmittedTables.Count; got != coldTables || len(before.Indexes)+before.OmittedIndexes.Count != coldTables-2 {
		t.Errorf("%d tables, and %d and %d indexes", got, len(before.Indexes), before.OmittedIndexes.Count)
	}
	exported := before.Tables[0]
	pg.Exec(t, "postgres", "SELECT * FROM t50", "SELECT * FROM "+exported.Name)
	w.until("an exported table's new count", func(s *monitor.Snapshot) error {
		if got := tableNamed(s, exported.Name); got.SeqScans != exported.SeqScans+1 {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
	if got := looksAtAll(); got != looks {
		t.Errorf("two pages caused %d looks at every relation", got-looks)
	}

	t.Log("a new offender names its table at once")
	app := pg.Connect(t, "postgres")
	if finding := expectFinding(t, w, app); len(finding.Tables) != 1 || tableNamed(w.healthy(), "queue") == nil {
		t.Errorf("%+v", finding)
	}
	if got := w.healthy().OmittedTables.Work.Pages() - before.OmittedTables.Work.Pages(); got < 1 {
		t.Errorf("the page of the cold table is in no total: %v", got)
	}

	// The poller's counters arrive after its statements. Let them, and let that be forgotten.
	pg.Disconnect(t, app)
	w.until("the late counters to be forgotten", func(s *monitor.Snapshot) error {
		if w.advance(time.Minute); len(s.Found) > 0 || s.Pending || tableNamed(s, "queue").SeqScans < 100 {
			return errors.New("not yet")
		}
		return nil
	})

	t.Log("pages that add up over many collections are not set against one collection's statements")
	untilQuiet(w, "no look at every relation", looksAtAll)
	for looks := looksAtAll(); looksAtAll() == looks; {
		pg.Exec(t, "postgres", "SELECT id FROM report WHERE id > 0")
		if s := w.healthy(); s.Pending {
			t.Fatal("a healthy query's pages were suspected")
		}
	}

	t.Log("pages that no statement explains are traced to their table")
	untilQuiet(w, "no look at every relation", looksAtAll)
	pg.Exec(t, "postgres", "SET pg_stat_statements.track = none", strings.Repeat("SELECT count(*) FROM hidden;", 30))
	w.until("the hidden reader's table", func(s *monitor.Snapshot) error {
		if got := tableNamed(s, "hidden"); got == nil || got.Window.Pages() < 30*400 {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})

	t.Log("an index that fails to build on a cold table is shown")
	untilQuiet(w, "no look at every relation", looksAtAll)
	pg.Exec(t, "postgres", "INSERT INTO t55 VALUES (1)")
	builder := pg.Connect(t, "postgres")
	if _, err := builder.Exec(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY broken ON t55 (id)"); err == nil {
		t.Fatal("the index was built")
	}
	_ = builder.Close(t.Context())
	w.until("the invalid index", func(s *monitor.Snapshot) error {
		if index := indexNamed(s, "broken"); index == nil || index.Valid {
			return errors.New("not there")
		}
		return nil
	})
}

func TestAColdTableIsFoundThoughItsCountersArriveAfterTheFinding(t *testing.T) {
	t.Parallel()
	pg, admin := startWithColdTables(t)
	pg.Exec(t, "postgres", `CREATE FUNCTION next_job() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT FROM que' || 'ue WHERE status IS NULL'; END $$`)
	w := watch(t, pg.MonitorDSN(t), limits(100, 4, 4))
	untilQuiet(w, "no look at every relation", func() int64 { return fullLooks(t, admin, "postgres") })

	// A transaction holds back its tables' counters, but not its statements'. Its pages are too few to force a full reading.
	app := pg.Connect(t, "postgres")
	repeat(t, app, 1, "BEGIN")
	repeat(t, app, 15, "SELECT next_job()")
	if s := w.healthy(); len(s.Findings()) != 1 || tableNamed(s, "queue") != nil {
		t.Fatalf("findings %+v, table %+v", s.Findings(), tableNamed(s, "queue"))
	}
	repeat(t, app, 1, "COMMIT")
	_ = app.Close(t.Context())
	expectNumber(t, admin, "SELECT count(*) FROM pg_stat_user_tables WHERE relname = 'queue' AND seq_scan > 15", 1)
	if tableNamed(w.healthy(), "queue") == nil {
		t.Error("the table is not exported")
	}
}

func TestAnIdleDatabaseIsReadForAnIndexBuildAndOnAStandby(t *testing.T) {
	t.Parallel()
	pg, admin := startWithIdleShop(t)
	standby := pg.StartStandby(t)
	onStandby, w := watch(t, standby.MonitorDSN(t)), watch(t, pg.MonitorDSN(t))
	holder, builder := pg.Connect(t, "shop"), pg.Connect(t, "shop")
	repeat(t, holder, 1, "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	untilQuiet(w, "no visit to the idle database", func() int64 { onStandby.healthy(); return fullLooks(t, admin, "shop") })

	built := make(chan error, 1)
	go func() {
		_, err := builder.Exec(t.Context(), "CREATE INDEX CONCURRENTLY waiting ON queue (status)")
		built <- err
	}()
	expectNumber(t, admin, "SELECT count(*) FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'", 1)
	if indexNamed(w.healthy(), "waiting") == nil {
		t.Error("the index that is being built is not exported")
	}
	repeat(t, holder, 1, "COMMIT")
	if err := <-built; err != nil {
		t.Fatal(err)
	}
	// Asked in another database, so that shop stays idle there.
	replayed := fmt.Sprintf("SELECT count(*) WHERE pg_last_wal_replay_lsn() - '0/0' >= %d", number(t, admin, "SELECT (pg_current_wal_lsn() - '0/0')::int8"))
	expectNumber(t, standby.Connect(t, "postgres"), replayed, 1)
	if indexNamed(onStandby.healthy(), "waiting") == nil {
		t.Error("the replayed index is not exported")
	}
}
