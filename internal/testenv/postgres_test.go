package testenv

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
)

func queryValue[T any](t *testing.T, pg *Postgres, sql string) (value T) {
	t.Helper()
	must(t, sql, pg.Connect(t, "postgres").QueryRow(t.Context(), sql).Scan(&value))
	return value
}

func TestServersStartEmptyAndApart(t *testing.T) {
	first, second := StartPostgres(t, "work_mem=7MB"), StartPostgres(t)
	if n := queryValue[int](t, second, "SELECT count(*) FROM pg_stat_statements"); n != 0 {
		t.Errorf("a new server has %d statements", n)
	}
	first.Exec(t, "postgres", "CREATE TABLE only_here ()")
	if queryValue[bool](t, second, "SELECT to_regclass('only_here') IS NOT NULL") {
		t.Error("one server sees the other's table")
	}
	if got := queryValue[string](t, first, "SHOW work_mem"); got != "7MB" {
		t.Errorf("work_mem = %s, want 7MB", got)
	}
	if want := queryValue[int](t, first, "SELECT current_setting('server_version_num')::int / 10000"); first.Major != want {
		t.Errorf("Major = %d, want %d", first.Major, want)
	}
}

func TestRestartKeepsStatisticsAndCrashLosesThem(t *testing.T) {
	const recorded = "SELECT count(*) FROM pg_stat_statements WHERE query LIKE 'CREATE TABLE kept%'"
	pg := StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE kept ()")
	before := pg.PID()
	pg.Restart(t)
	if n := queryValue[int](t, pg, recorded); n != 1 || pg.PID() == before {
		t.Errorf("after a restart: %d entries, postmaster %d then %d", n, before, pg.PID())
	}
	pg.Crash(t)
	if n := queryValue[int](t, pg, recorded); n != 0 {
		t.Errorf("after a crash: %d entries, want 0", n)
	}
	pg.Exec(t, "postgres", "SELECT FROM kept")
}

func TestStandbyFollowsUntilPromoted(t *testing.T) {
	primary := StartPostgres(t, "max_connections=120")
	standby := primary.StartStandby(t)
	primary.Exec(t, "postgres", "CREATE TABLE replicated ()")
	conn := standby.Connect(t, "postgres")
	Eventually(t, "the table on the standby", func() error {
		_, err := conn.Exec(t.Context(), "SELECT FROM replicated")
		return err
	})

	var got string
	must(t, "connect as the monitor", withConnection(t.Context(), standby.MonitorDSN(t), func(conn *pgx.Conn) error {
		return conn.QueryRow(t.Context(), `SELECT format('standby=%s super=%s monitor=%s', pg_is_in_recovery(),
			current_setting('is_superuser'), pg_has_role('pg_monitor', 'USAGE'))`).Scan(&got)
	}))
	if want := "standby=t super=off monitor=t"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	standby.Promote(t)
	standby.Exec(t, "postgres", "INSERT INTO replicated DEFAULT VALUES")
}

func TestScenarios(t *testing.T) {
	scenarios := Scenarios(t)
	flagged := map[int]int{}
	for _, scenario := range scenarios {
		if scenario.Poll == "" || scenario.Rate <= 0 || scenario.Cause == "" {
			t.Errorf("incomplete: %+v", scenario)
		}
		for _, major := range []int{17, 18} {
			if scenario.Flagged(major) {
				flagged[major]++
			}
		}
	}
	last := scenarios[len(scenarios)-1]
	got := fmt.Sprintln(len(scenarios), flagged[17], flagged[18], last.Name)
	if want := "27 16 14 dead_old_snapshot\n"; got != want {
		t.Fatalf("count, flagged on 17, flagged on 18 and last are %s, want %s", got, want)
	}

	pg := StartPostgres(t)
	last.Load(t, pg, "postgres")
	pg.Exec(t, "postgres", "VACUUM dead_old_snapshot", last.Poll)
	if size := queryValue[int](t, pg, "SELECT pg_relation_size('dead_old_snapshot')"); size == 0 {
		t.Error("VACUUM removed the dead rows, so no snapshot is held")
	}
}

func TestExecWaitsForItsBackendToExit(t *testing.T) {
	pg := StartPostgres(t)
	conn := pg.Connect(t, "postgres")
	// The backend drops these as it exits, which takes a while.
	pg.Exec(t, "postgres", "DO $$ BEGIN FOR n IN 1..300 LOOP EXECUTE format('CREATE TEMP TABLE t%s ()', n); END LOOP; END $$")
	var left int
	must(t, "count tables", conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_class WHERE relpersistence = 't'").Scan(&left))
	if left != 0 {
		t.Errorf("%d temporary tables are left", left)
	}
}
