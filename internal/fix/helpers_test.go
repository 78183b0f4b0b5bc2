package fix_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A database has a connection that runs the steps, one that makes them wait, and one that reads the catalogs.
type database struct {
	server                    *postgres.Server
	runner, blocker, observer *pgx.Conn
	// ran has the kinds that the server has accepted.
	ran map[fix.Kind]bool
}

func startDatabase(t *testing.T, setup ...string) *database {
	pg := testenv.StartPostgres(t, "autovacuum=off")
	pg.Exec(t, "postgres", setup...)
	server, err := postgres.NewServer(postgres.Credentials{DSN: pg.DSN("postgres")})
	must(t, err)
	t.Cleanup(server.Close)
	return &database{server, pg.Connect(t, "postgres"), pg.Connect(t, "postgres"), pg.Connect(t, "postgres"), map[fix.Kind]bool{}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(context.Background(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func (d *database) texts(t *testing.T, sql string, args ...any) []string {
	t.Helper()
	rows, _ := d.observer.Query(t.Context(), sql, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	return texts
}

func (d *database) target(t *testing.T, sql string) fix.Target {
	t.Helper()
	s, err := diagnose.FromFile(t.Context(), d.server, monitor.Options{}, input.SQLFile{SQL: sql}, nil)
	must(t, err)
	return fix.Target{
		Catalog: s.Catalog(), Indexes: query.NewIndexes(s.Catalog()), Scan: s.Statement.Scans()[0],
		Values: fix.ValuesOf(s.Statement.Source, s.Catalog(), true),
		Client: fix.Client{Role: `Zähler "1"`, Database: "postgres", SendsNothingElse: true},
	}
}

// definitions lists all that a step can change in the catalogs.
func (d *database) definitions(t *testing.T) []string {
	t.Helper()
	return d.texts(t, `
		SELECT concat_ws(' ', pg_get_indexdef(indexrelid), CASE WHEN NOT indisvalid THEN 'INVALID' END,
			(SELECT 'ATTACHED TO ' || inhparent::regclass FROM pg_inherits WHERE inhrelid = indexrelid)) FROM pg_index WHERE indexrelid >= 16384
		UNION ALL SELECT pg_get_statisticsobjdef(oid) FROM pg_statistic_ext
		UNION ALL SELECT oid::regclass || ' ' || unnest(reloptions) FROM pg_class WHERE oid >= 16384
		UNION ALL SELECT setrole::regrole || ' in ' || coalesce(datname, 'all') || ' ' || unnest(setconfig) FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase
		UNION ALL SELECT oid::regprocedure || ' ' || unnest(proconfig) FROM pg_proc WHERE oid >= 16384
		ORDER BY 1`)
}

// lockModes rounds a mode up to the next that a step can declare. The three weakest block neither reads nor writes.
var lockModes = map[string]fix.LockMode{
	"AccessShareLock": fix.NoLock, "RowShareLock": fix.NoLock, "RowExclusiveLock": fix.NoLock,
	"ShareUpdateExclusiveLock": fix.ShareUpdateExclusive, "ShareLock": fix.Share,
	"ShareRowExclusiveLock": fix.AccessExclusive, "ExclusiveLock": fix.AccessExclusive, "AccessExclusiveLock": fix.AccessExclusive,
}

// strongestLock leaves out a relation that is not yet committed, since no other session can wait for it.
func (d *database) strongestLock(t *testing.T) (strongest fix.LockMode) {
	t.Helper()
	for _, mode := range d.texts(t, "SELECT mode FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE pid = $1 AND c.oid >= 16384", d.runner.PgConn().PID()) {
		strongest = max(strongest, lockModes[mode])
	}
	return strongest
}

// run applies a step, and compares what it declares with what the server does.
func (d *database) run(t *testing.T, step fix.Step) {
	t.Helper()
	const activeSQLTransaction = "25001"
	execute(t, d.runner, "BEGIN")
	_, err := d.runner.Exec(t.Context(), step.SQL())
	lock := d.strongestLock(t)
	execute(t, d.runner, "COMMIT")
	inTransaction := err == nil
	if postgres.SQLState(err) == activeSQLTransaction {
		lock, err = d.runBlocked(t, step)
	}
	if err != nil {
		t.Fatalf("%s: %v", step.SQL(), err)
	}
	if step.InTransaction() != inTransaction {
		t.Errorf("%s: InTransaction is %t, but on the server it is %t", step.SQL(), step.InTransaction(), inTransaction)
	}
	if step.Lock() != lock {
		t.Errorf("%s: declares lock %d, but takes %d", step.SQL(), step.Lock(), lock)
	}
	d.ran[step.Kind] = true
}

// runBlocked reads the locks of a step that commits by itself, while it waits for another transaction.
// It cannot see those of the last phase, in which DROP INDEX CONCURRENTLY locks an index that no query uses any more.
func (d *database) runBlocked(t *testing.T, step fix.Step) (fix.LockMode, error) {
	t.Helper()
	mode := "ROW EXCLUSIVE"
	if step.Kind == fix.Vacuum { // it waits for no writer
		mode = "SHARE UPDATE EXCLUSIVE"
	}
	execute(t, d.blocker, "BEGIN; LOCK "+step.Table.String()+" IN "+mode+" MODE")
	done := make(chan error, 1)
	go func() {
		_, err := d.runner.Exec(t.Context(), step.SQL())
		done <- err
	}()
	testenv.Eventually(t, "the step to wait", func() error {
		if len(done) == 0 && len(d.texts(t, "SELECT mode FROM pg_locks WHERE pid = $1 AND NOT granted", d.runner.PgConn().PID())) == 0 {
			return errors.New("it is running")
		}
		return nil
	})
	lock := d.strongestLock(t)
	execute(t, d.blocker, "ROLLBACK")
	return lock, <-done
}
