package testenv

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgflatline/pgflatline/internal/pgserver"
)

const monitorPassword = "monitor-password"

// Postgres is a server that belongs to one test. $PGFLATLINE_PG_BIN chooses its version.
type Postgres struct {
	*pgserver.Server
	// Major is the server's version, such as 17.
	Major int

	settings      map[string]string
	createMonitor *sync.Once
}

// template is a new cluster with the extension in database postgres. Copying it is far cheaper
// than initdb, and in memory it needs no cleaning up.
var template = sync.OnceValues(func() (pgserver.Options, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	server, err := pgserver.Start(ctx, pgserver.Options{Settings: map[string]string{"pg_stat_statements.save": "off"}})
	if err != nil {
		return pgserver.Options{}, err
	}
	defer server.Close()
	if err := withConnection(ctx, server.DSN("postgres"), func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "CREATE EXTENSION pg_stat_statements")
		return err
	}); err != nil {
		return pgserver.Options{}, err
	}
	if err := server.Stop(); err != nil {
		return pgserver.Options{}, err
	}
	files, err := readIntoMemory(os.DirFS(server.DataDir))
	return pgserver.Options{BinDir: server.BinDir, Clone: &pgserver.Clone{Files: files, Password: server.Password}}, err
})

func readIntoMemory(source fs.FS) (fs.FS, error) {
	files := fstest.MapFS{}
	return files, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		files[path] = &fstest.MapFile{Mode: entry.Type()}
		if !entry.IsDir() {
			files[path].Data, err = fs.ReadFile(source, path)
		}
		return err
	})
}

// StartPostgres starts a server with pg_stat_statements created in database postgres.
// Each setting is "name=value"; "shared_preload_libraries=" leaves the extension unloaded.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	options, err := template()
	must(t, "prepare PostgreSQL (`make test` installs it)", err)
	options.Settings = map[string]string{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			t.Fatalf("setting %q is not name=value", setting)
		}
		options.Settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return startPostgres(t, options)
}

func startPostgres(t testing.TB, options pgserver.Options) *Postgres {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	server, err := pgserver.Start(ctx, options)
	must(t, "start a server", err)
	t.Cleanup(func() {
		log, _ := os.ReadFile(server.LogPath)
		logIfFailed(t, "PostgreSQL on port "+strconv.Itoa(server.Port), string(log))
		if err := server.Close(); err != nil {
			t.Errorf("remove PostgreSQL: %v", err)
		}
	})
	version, err := os.ReadFile(filepath.Join(server.DataDir, "PG_VERSION"))
	must(t, "read the server's version", err)
	major, err := strconv.Atoi(strings.TrimSpace(string(version)))
	must(t, "read the server's version", err)
	return &Postgres{Server: server, Major: major, settings: options.Settings, createMonitor: new(sync.Once)}
}

func withConnection(ctx context.Context, dsn string, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}

// Connect opens a superuser's connection that lasts until the test ends.
func (pg *Postgres) Connect(t testing.TB, database string) *pgx.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, pg.DSN(database))
	must(t, "connect to "+database, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Disconnect closes conn and waits until its backend has gone, with its locks, and has sent its counters.
func (pg *Postgres) Disconnect(t testing.TB, conn *pgx.Conn) {
	t.Helper()
	defer conn.Close(context.Background())
	_ = conn.PgConn().Conn().SetDeadline(time.Now().Add(patience)) // fails only if it is closed
	// A backend keeps its socket open until it exits.
	frontend := conn.PgConn().Frontend()
	frontend.Send(&pgproto3.Terminate{})
	err := frontend.Flush()
	for err == nil {
		_, err = frontend.Receive()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("backend %d did not exit", conn.PgConn().PID())
	}
}

// Exec runs statements in order as the superuser, on one new connection that it then disconnects.
func (pg *Postgres) Exec(t testing.TB, database string, statements ...string) {
	t.Helper()
	ctx := context.Background() // t.Context is already cancelled in a Cleanup
	conn := pg.Connect(t, database)
	defer pg.Disconnect(t, conn)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// MonitorDSN returns the URL, in database postgres, of a role "monitor" that has only pg_monitor.
// The first call creates the role. A standby has it from its primary.
func (pg *Postgres) MonitorDSN(t testing.TB) string {
	t.Helper()
	pg.createMonitor.Do(func() {
		pg.Exec(t, "postgres", "CREATE ROLE monitor LOGIN PASSWORD '"+monitorPassword+"' IN ROLE pg_monitor")
	})
	return pg.DSNAs("monitor", monitorPassword, "postgres")
}

// Chown gives a file to the server's user. Keep such a file in DataDir:
// when the tests run as root, that user cannot enter t.TempDir.
func (pg *Postgres) Chown(t testing.TB, path string) {
	t.Helper()
	must(t, "give a file to the server's user", pg.Server.Chown(path))
}

// Restart shuts the server down cleanly, which keeps its statistics, and starts it on the same port.
func (pg *Postgres) Restart(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	must(t, "restart", pg.Stop())
	must(t, "restart", pg.Resume(ctx))
}

// Crash kills a server process, which ends every session and loses the statistics, and waits for recovery.
func (pg *Postgres) Crash(t testing.TB) {
	t.Helper()
	checkpointer := func() (pid int, err error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		err = withConnection(ctx, pg.DSN("postgres"), func(conn *pgx.Conn) error {
			return conn.QueryRow(ctx, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'").Scan(&pid)
		})
		return pid, err
	}
	var victim int
	Eventually(t, "the checkpointer", func() (err error) {
		victim, err = checkpointer()
		return err
	})
	must(t, "kill the checkpointer", syscall.Kill(victim, syscall.SIGKILL))
	Eventually(t, "crash recovery", func() error {
		pid, err := checkpointer()
		if err == nil && pid == victim {
			return errors.New("the server has not noticed the crash")
		}
		return err
	})
}

// StartStandby starts a streaming hot standby with the primary's settings. It first creates
// MonitorDSN's role on the primary, since a standby cannot.
func (pg *Postgres) StartStandby(t testing.TB) *Postgres {
	t.Helper()
	pg.MonitorDSN(t)
	backup := filepath.Join(t.TempDir(), "backup")
	cmd := exec.Command(filepath.Join(pg.BinDir, "pg_basebackup"), "--pgdata", backup,
		"--host", pg.SocketDir, "--port", strconv.Itoa(pg.Port), "--username", pgserver.Superuser,
		"--checkpoint=fast", "--write-recovery-conf", "--no-sync")
	cmd.Env = cleanEnvironment()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	standby := startPostgres(t, pgserver.Options{
		BinDir:   pg.BinDir,
		Settings: pg.settings,
		Clone:    &pgserver.Clone{Files: os.DirFS(backup), Password: pg.Password},
	})
	standby.createMonitor = pg.createMonitor
	return standby
}

// Promote turns a standby into a primary, and returns once it accepts writes.
func (pg *Postgres) Promote(t testing.TB) {
	t.Helper()
	ctx := context.Background()
	var promoted bool
	must(t, "promote", withConnection(ctx, pg.DSN("postgres"), func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_promote(true, $1)", int(patience.Seconds())).Scan(&promoted)
	}))
	if !promoted {
		t.Fatalf("the standby was not promoted within %s", patience)
	}
}
