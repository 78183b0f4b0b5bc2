package monitor_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAKeptConnectionGivesWay(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	if pg.Major < 14 {
		t.Skip("no connection is kept without idle_session_timeout")
	}
	pg.Exec(t, "postgres", "CREATE DATABASE shop")
	pg.Exec(t, "shop", createQueue...)
	admin, w := pg.Connect(t, "postgres"), watch(t, pg.MonitorDSN(t))
	backend := func() (pid int) {
		const sql = "SELECT coalesce(max(pid), 0) FROM pg_stat_activity WHERE usename = 'monitor' AND datname = 'shop'"
		if err := admin.QueryRow(t.Context(), sql).Scan(&pid); err != nil {
			t.Fatal(err)
		}
		return pid
	}
	keep := func() {
		last := 0
		testenv.Eventually(t, "two collections to use one backend", func() error {
			pg.Exec(t, "shop", "SELECT id FROM queue WHERE id = 1")
			w.healthy()
			before := last
			if last = backend(); last == 0 || last != before {
				return errors.New("a new backend, or none")
			}
			return nil
		})
	}
	for _, sql := range []string{
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'monitor' AND datname = 'shop'",
		"CREATE DATABASE copied TEMPLATE shop", "DROP DATABASE shop",
	} {
		keep()
		repeat(t, admin, 1, sql)
	}

	repeat(t, admin, 1, "CREATE ROLE owner IN ROLE pg_signal_backend", "ALTER DATABASE copied RENAME TO shop", "ALTER DATABASE shop OWNER TO owner")
	keep()
	repeat(t, admin, 1, "REVOKE pg_signal_backend FROM owner")
	pg.Exec(t, "shop", "SELECT id FROM queue WHERE id = 1")
	w.healthy()
	// A kept connection would last for over a minute.
	for deadline := time.Now().Add(30 * time.Second); backend() != 0; {
		if time.Now().After(deadline) {
			t.Fatal("a connection is kept that the database's owner cannot end")
		}
	}
}
