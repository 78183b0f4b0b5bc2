package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// Each of these takes ten minutes. A statement that writes is measured on the copy.
const (
	slowRead  = "SELECT pg_sleep(600) FROM jobs LIMIT 1"
	slowWrite = "UPDATE jobs SET body = pg_sleep(600)::text WHERE id = 1"

	alterJobs = "ALTER TABLE jobs ADD tries int"
)

// startSlowExplain returns once a statement that calls pg_sleep is being measured.
func (db appDatabase) startSlowExplain(t *testing.T, sql string) *testenv.Process {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), "explain", "--prove", "--timeout=20m", db.dsnFlag(superuserRole), writeFile(t, "slow.sql", sql))
	testenv.Eventually(t, "the measurement to start", func() error {
		if db.operatorBackends(t, "wait_event = 'PgSleep'") == "0" {
			return fmt.Errorf("no backend sleeps:\n%s", process.Output())
		}
		return nil
	})
	return process
}

func (db appDatabase) operatorBackends(t *testing.T, condition string) (count string) {
	t.Helper()
	return text(t, db.admin, "SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND usename = '"+superuserRole+"' AND "+condition)
}

const holdsRealTable = "pid IN (SELECT pid FROM pg_locks WHERE relation = 'public.jobs'::regclass)"

// migrate fails the test if the statement waits a second for a lock.
func (db appDatabase) migrate(t *testing.T, sql string) {
	t.Helper()
	mustExec(t, db.connectAs(t, "app"), "SET lock_timeout = '1s'", sql)
}

func expectGaveWay(t *testing.T, process *testenv.Process) {
	t.Helper()
	if code := process.Wait(); code == 0 || !strings.Contains(strings.Join(strings.Fields(process.Output()), " "), "gave way") {
		t.Errorf("it does not say that it gave way; exit %d:\n%s", code, process.Output())
	}
}

func TestSafetyAMigrationNeverQueuesBehindAProof(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t)
	t.Run("a finished copy holds no lock on the real table", func(t *testing.T) {
		db := newAppDatabase(t, pg, "copied", createJobs...)
		db.startSlowExplain(t, slowWrite)
		if holders := db.operatorBackends(t, holdsRealTable); holders != "0" {
			t.Errorf("%s of our backends lock the real table", holders)
		}
		db.migrate(t, alterJobs)
	})
	t.Run("a read of the real table gives way", func(t *testing.T) {
		db := newAppDatabase(t, pg, "read", createJobs...)
		process := db.startSlowExplain(t, slowRead)
		db.migrate(t, alterJobs)
		expectGaveWay(t, process)
	})
	t.Run("a snapshot gives way to a concurrent index build", func(t *testing.T) {
		db := newAppDatabase(t, pg, "indexed", createJobs...)
		process := db.startSlowExplain(t, slowWrite)
		db.migrate(t, "CREATE INDEX CONCURRENTLY ON jobs (id)")
		expectGaveWay(t, process)
	})
}

func TestSafetyTheBackendStopsWithItsClient(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"SIGHUP": syscall.SIGHUP, "SIGKILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pg := startSafetyServer(t)
			if signal == syscall.SIGKILL && pg.Major < 14 {
				t.Skip("a busy backend notices a lost client only from PostgreSQL 14, with client_connection_check_interval")
			}
			db := newAppDatabase(t, pg, "shop", createJobs...)
			db.startSlowExplain(t, slowWrite).Signal(signal)
			testenv.Eventually(t, "the backends and the copy to go", func() error {
				backends, copies := db.operatorBackends(t, "true"), text(t, db.admin, "SELECT count(*)::text FROM pg_class WHERE relpersistence = 't'")
				if backends != "0" || copies != "0" {
					return fmt.Errorf("%s backends and %s temporary relations remain", backends, copies)
				}
				return nil
			})
		})
	}
}
