package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// The roles that run pgflatline in the safety tests. Neither runs anything else.
const (
	superuserRole = "operator"
	readerRole    = "reader"
)

const jobsPoll = "SELECT id FROM jobs WHERE state = 'ready'"

var createJobs = []string{
	"CREATE TABLE jobs (id int NOT NULL, state text NOT NULL, body text)",
	"INSERT INTO jobs SELECT n, 'done', repeat('x', 500) FROM generate_series(1, 4000) n",
	"VACUUM ANALYZE jobs",
}

// createPartitionedJobs is createJobs in analyzed partitions, each of rowsEach rows. Seven rows fill a page.
func createPartitionedJobs(partitions, rowsEach int) []string {
	statements := []string{"CREATE TABLE jobs (id int NOT NULL, state text NOT NULL, body text) PARTITION BY RANGE (id)"}
	for n := range partitions {
		statements = append(statements, fmt.Sprintf("CREATE TABLE jobs_%d PARTITION OF jobs FOR VALUES FROM (%d) TO (%d)", n, n*rowsEach, (n+1)*rowsEach))
	}
	return append(statements, "CREATE INDEX ON jobs (id)",
		fmt.Sprintf("INSERT INTO jobs SELECT n, 'done', repeat('x', 1000) FROM generate_series(0, %d) n", partitions*rowsEach-1),
		"VACUUM ANALYZE jobs")
}

func startSafetyServer(t *testing.T, settings ...string) *testenv.Postgres {
	t.Helper()
	pg := testenv.StartPostgres(t, append(settings, "autovacuum=off")...)
	pg.Exec(t, "postgres", "CREATE ROLE app LOGIN PASSWORD 'secret'",
		"CREATE ROLE "+superuserRole+" LOGIN PASSWORD 'secret' SUPERUSER",
		"CREATE ROLE "+readerRole+" LOGIN PASSWORD 'secret' IN ROLE pg_monitor")
	return pg
}

// An appDatabase belongs to role app, which has no other privilege.
type appDatabase struct {
	pg   *testenv.Postgres
	name string
	// admin is a superuser's connection.
	admin *pgx.Conn
}

// newAppDatabase runs setup as role app, and lets readerRole read what it creates.
func newAppDatabase(t *testing.T, pg *testenv.Postgres, name string, setup ...string) appDatabase {
	t.Helper()
	pg.Exec(t, "postgres", "CREATE DATABASE "+name+" OWNER app")
	db := appDatabase{pg: pg, name: name, admin: pg.Connect(t, name)}
	owner := db.connectAs(t, "app")
	mustExec(t, owner, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "+readerRole)
	mustExec(t, owner, setup...)
	pg.Disconnect(t, owner)
	return db
}

func mustExec(t *testing.T, conn *pgx.Conn, statements ...string) {
	t.Helper()
	if err := execAll(t, conn, statements); err != nil {
		t.Fatal(err)
	}
}

func (db appDatabase) connectAs(t *testing.T, role string) *pgx.Conn {
	t.Helper()
	return db.pg.ConnectAs(t, role, "secret", db.name)
}

func (db appDatabase) dsnFlag(role string) string {
	return "--dsn=" + db.pg.DSNAs(role, "secret", db.name)
}

// prove runs explain --prove on a statement.
func (db appDatabase) prove(t *testing.T, role, sql string, args ...string) cliReport {
	t.Helper()
	return runReport(t, append([]string{"explain", "--prove", db.dsnFlag(role), writeFile(t, "poll.sql", sql)}, args...)...)
}

// keepPolling sends sql as role app until the test ends.
func (db appDatabase) keepPolling(t *testing.T, sql string) {
	t.Helper()
	keepRunning(t, db.connectAs(t, "app"), sql, 100*time.Millisecond)
}

func (r cliReport) proved() bool { return len(r.Findings) == 1 && r.Findings[0].Fix.Proved }

// expectProofOrReason is for a costly statement that may be unsafe to run: it must not pass, nor go unproved in silence.
func (r cliReport) expectProofOrReason(t *testing.T) {
	t.Helper()
	refused := r.exitCode == 2 && r.output != "" && !strings.Contains(r.output, "goroutine ")
	noted := len(r.Findings) == 1 && len(r.Findings[0].Notes)+len(r.Warnings) > 0
	if !r.proved() && !refused && !noted {
		t.Errorf("neither a proof nor a reason; exit %d:\n%s", r.exitCode, r.output)
	}
}
