//go:build libraries

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const libraryDatabase = "app"

// A libraryQueue is a real library's queue, with a worker and a producer that are processes of their own.
type libraryQueue struct {
	name, library, schema, table string
	// due is plain SQL for the time at which each row that is due became so.
	due string

	command, env []string
	processes    map[string]*testenv.Process
}

// startLibraries starts the named queues, or all, in one database. `make test-queues` installs the libraries.
func startLibraries(t *testing.T, pg *testenv.Postgres, only ...string) []*libraryQueue {
	dir, program := filepath.Join(testenv.RepoRoot(t), "internal/queue/libraries/check"), filepath.Join(t.TempDir(), "check")
	if output, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	node, script := testenv.Tool(t, "node"), filepath.Join(dir, "live.js")
	queues := []*libraryQueue{
		{name: "river", library: "river", schema: "public", table: "river_job", command: []string{program, "river"},
			due: "SELECT scheduled_at FROM river_job WHERE state IN ('available', 'retryable', 'scheduled') AND scheduled_at <= now()"},
		{name: "pg-boss", library: "pg-boss", schema: "pgboss", table: "job", command: []string{node, script, "pg-boss"},
			due: "SELECT start_after FROM pgboss.job WHERE state IN ('created', 'retry') AND start_after <= now()"},
		{name: "graphile-worker", library: "graphile-worker", schema: "graphile_worker", table: "_private_jobs", command: []string{node, script, "graphile-worker"},
			due: "SELECT run_at FROM graphile_worker.jobs WHERE locked_at IS NULL AND attempts < max_attempts AND run_at <= now()"},
		{name: "watermill-queue", library: "watermill-sql", schema: "public", table: "watermill_queue", command: []string{program, "watermill-queue"},
			due: "SELECT created_at FROM watermill_queue WHERE NOT acked"},
		{name: "watermill-log", library: "watermill-sql", schema: "public", table: "watermill_log", command: []string{program, "watermill-log"},
			due: `SELECT created_at::timestamptz FROM watermill_log, watermill_offsets_log
				WHERE (transaction_id, "offset") > (last_processed_transaction_id, offset_acked)`},
	}
	queues = slices.DeleteFunc(queues, func(q *libraryQueue) bool { return len(only) > 0 && !slices.Contains(only, q.name) })
	pg.Exec(t, "postgres", "CREATE ROLE app LOGIN PASSWORD 'app'", "CREATE DATABASE "+libraryDatabase+" OWNER app")
	server := pg.Connect(t, "postgres").Config()
	for _, q := range queues {
		q.processes = map[string]*testenv.Process{}
		q.env = []string{"PGHOST=" + server.Host, fmt.Sprint("PGPORT=", server.Port), "PGUSER=app", "PGPASSWORD=app", "PGDATABASE=" + libraryDatabase}
		q.start(t, "worker")
		q.start(t, "producer")
	}
	return queues
}

// client is the application_name of the "worker" or the "producer".
func (q *libraryQueue) client(role string) string { return q.name + "-" + role }

// start does nothing if that process runs, so that a subtest can be run alone.
func (q *libraryQueue) start(t *testing.T, role string) {
	t.Helper()
	if q.processes[role] != nil {
		return
	}
	q.processes[role] = testenv.StartProcess(t, append([]string{"PGAPPNAME=" + q.client(role)}, q.env...), q.command[0], append(q.command[1:], role)...)
	expectOutput(t, q.processes[role], "ready\n")
}

// kill returns once the server has no session of that process.
func (q *libraryQueue) kill(t *testing.T, conn *pgx.Conn, role string) {
	t.Helper()
	q.processes[role].Signal(syscall.SIGKILL)
	delete(q.processes, role)
	testenv.Eventually(t, "the sessions of "+q.client(role)+" to end", func() error {
		var sessions int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE application_name = $1", q.client(role)).Scan(&sessions); err != nil || sessions == 0 {
			return err
		}
		return fmt.Errorf("%d are left", sessions)
	})
}
