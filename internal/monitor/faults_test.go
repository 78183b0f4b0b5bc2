package monitor_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// short is the deadline of a collection that is expected to hang.
const short = 2 * time.Second

// answered requires the collection itself to have ended by its deadline: had it not, its caller would have been told so.
func (w watcher) answered() *monitor.Snapshot {
	w.t.Helper()
	snapshot := w.within(short)
	if snapshot != w.Latest() {
		w.t.Fatalf("the collection outlived its deadline: %+v", snapshot.Sources)
	}
	return snapshot
}

func TestLocksOnUserTablesAreNeverWaitedFor(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createQueue, "CREATE TABLE queued (id int PRIMARY KEY)", "CREATE INDEX ON queue (id) WHERE status = 'x'")...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	admin := pg.Connect(t, "postgres")
	repeat(t, admin, 100, poll)
	repeat(t, pg.Connect(t, "postgres"), 1, "BEGIN", "LOCK queue", "SELECT FROM queued")
	inBackground(t, pg.Connect(t, "postgres"), "TRUNCATE queued")
	expectNumber(t, admin, "SELECT count(*) FROM pg_locks WHERE NOT granted", 1)

	if snapshot := w.healthy(); len(snapshot.Findings()) != 1 || len(snapshot.Tables) != 2 || len(snapshot.Indexes) != 3 {
		t.Errorf("findings %+v, tables %+v", snapshot.Findings(), snapshot.Tables)
	}
	if log := serverLog(t, pg); strings.Contains(log, "timeout") {
		t.Errorf("a query waited:\n%s", log)
	}
}

func TestAClosedOrStuckDatabaseCostsOnlyItself(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w := watch(t, pg.MonitorDSN(t))
	for _, database := range []string{"closed", "locked1", "locked2", "shut", "stuck", "well"} {
		pg.Exec(t, "postgres", "CREATE DATABASE "+database)
		pg.Exec(t, database, "CREATE TABLE in_"+database+" ()")
	}
	pg.Exec(t, "postgres", "REVOKE CONNECT ON DATABASE closed FROM PUBLIC", "ALTER DATABASE shut ALLOW_CONNECTIONS false")
	admin, locker := pg.Connect(t, "postgres"), pg.Connect(t, "postgres")
	// A new backend there waits on this lock before it can be cancelled, and before it takes any setting.
	repeat(t, locker, 1, "BEGIN", "ALTER DATABASE stuck RENAME TO stuck2")
	for _, database := range []string{"locked1", "locked2"} {
		repeat(t, pg.Connect(t, database), 1, "BEGIN", "LOCK pg_class")
	}

	for range 3 {
		snapshot := w.within(3 * short)
		var failed []string
		for _, db := range snapshot.Databases {
			if db.Err != nil {
				failed = append(failed, db.Name)
			}
		}
		if !slices.Equal(failed, []string{"closed", "locked1", "locked2", "stuck"}) || !slices.Equal(failedSources(snapshot), []string{monitor.SourceRelations}) || tableNamed(snapshot, "in_well") == nil {
			t.Fatalf("databases %+v, sources %+v", snapshot.Databases, snapshot.Sources)
		}
	}
	if waiting := number(t, admin, "SELECT count(*) FROM pg_locks WHERE NOT granted"); waiting > 1 {
		t.Errorf("%d backends have piled up", waiting)
	}
	repeat(t, locker, 1, "ROLLBACK")
	w.until("the database to be read again", func(snapshot *monitor.Snapshot) error {
		if tableNamed(snapshot, "in_stuck") == nil {
			return fmt.Errorf("%+v", snapshot.Databases)
		}
		return nil
	})
}

func TestNoBackendsPileUpBehindALockInTheDSNsDatabase(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE DATABASE locked")
	admin := pg.Connect(t, "postgres")
	repeat(t, pg.Connect(t, "locked"), 1, "BEGIN", "LOCK pg_class")
	w := watch(t, fmt.Sprintf("host=%s port=%d user=postgres dbname=locked", pg.SocketDir, pg.Port))
	for range postgres.MaxConnections + 1 {
		if snapshot := w.snapshot(); postgres.SQLState(snapshot.Sources[0].Err) != "55P03" {
			t.Fatalf("%+v", snapshot.Sources)
		}
	}
	expectNumber(t, admin, "SELECT count(*) FROM pg_locks WHERE NOT granted", 0)
}

func TestAHurriedCallerGetsWhatHasBeenReadSoFar(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w, admin, locker := watch(t, pg.MonitorDSN(t)), pg.Connect(t, "postgres"), pg.Connect(t, "postgres")
	repeat(t, locker, 1, "CREATE DATABASE stuck", "BEGIN", "ALTER DATABASE stuck RENAME TO stuck2")
	patient := make(chan *monitor.Snapshot)
	go func() { patient <- w.snapshot() }()
	expectNumber(t, admin, "SELECT count(*) FROM pg_locks WHERE NOT granted", 1)
	if snapshot := w.within(time.Millisecond); !snapshot.Up() || snapshot.Statements == nil || !slices.Equal(failedSources(snapshot), []string{monitor.SourceRelations}) {
		t.Errorf("the hurried caller got %+v", snapshot)
	}
	repeat(t, locker, 1, "ROLLBACK")
	if snapshot := <-patient; len(failedSources(snapshot)) > 0 {
		t.Errorf("the patient caller got %+v", snapshot.Sources)
	}
}

func TestAnExtensionOutOfReachIsNotCalledMissing(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE DATABASE home")
	w := watch(t, strings.Replace(pg.MonitorDSN(t), "/postgres?", "/home?", 1))
	w.healthy()
	pg.Exec(t, "postgres", "REVOKE CONNECT ON DATABASE postgres FROM PUBLIC")
	for range 2 {
		if snapshot := w.snapshot(); !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.StatementsUnreadable}) {
			t.Errorf("%+v", snapshot.Blind)
		}
	}
	pg.Exec(t, "home", "CREATE EXTENSION pg_stat_statements")
	if snapshot := w.snapshot(); len(snapshot.Blind) > 0 {
		t.Errorf("%+v", snapshot.Blind)
	}
}

func TestOneFailingSourceCostsOnlyItsOwnSeries(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	locker := pg.Connect(t, "postgres")
	repeat(t, locker, 1, "BEGIN", "LOCK pg_extension")
	snapshot := w.snapshot()
	if !slices.Equal(failedSources(snapshot), []string{monitor.SourceStatements}) || tableNamed(snapshot, "queue") == nil ||
		!slices.Equal(reasons(snapshot), []detect.BlindReason{detect.StatementsUnreadable}) {
		t.Errorf("sources %+v, blind %+v", snapshot.Sources, snapshot.Blind)
	}
	repeat(t, locker, 1, "ROLLBACK")
	w.healthy()
}

func freeze(t *testing.T, pid int) (thaw func()) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	thaw = sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
	t.Cleanup(thaw)
	return thaw
}

func TestFrozenBackendsAreReplacedUpToTheLimit(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w, admin := watch(t, pg.MonitorDSN(t)), pg.Connect(t, "postgres")
	w.healthy()
	var thaws []func()
	for frozen := 1; frozen <= postgres.MaxConnections; frozen++ {
		thaws = append(thaws, freeze(t, int(number(t, admin, "SELECT pid FROM pg_stat_activity WHERE usename = 'monitor' ORDER BY backend_start DESC LIMIT 1"))))
		if snapshot := w.answered(); snapshot.Up() != (frozen < postgres.MaxConnections) {
			t.Fatalf("with %d frozen: %+v", frozen, snapshot.Sources)
		}
	}
	w.answered()
	expectBackends(t, admin, postgres.MaxConnections)
	for _, thaw := range thaws {
		thaw()
	}
	w.healthy()
	expectBackends(t, admin, 1)
}

func TestAListenerThatNeverAnswers(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w := watch(t, pg.MonitorDSN(t))
	if err := pg.Stop(); err != nil {
		t.Fatal(err)
	}
	mute, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", pg.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for range 2 {
		if snapshot := w.answered(); snapshot.Up() || !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.Unreachable}) {
			t.Errorf("%+v", snapshot)
		}
	}
	mute.Close()
	if err := pg.Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.healthy()
}

func TestTooManyConnectionsIsDownWithTheReason(t *testing.T) {
	pg := testenv.StartPostgres(t, "max_connections=5", "superuser_reserved_connections=3")
	w := watch(t, pg.MonitorDSN(t))
	hog, admin := pg.Connect(t, "postgres"), pg.Connect(t, "postgres")
	if snapshot := w.snapshot(); snapshot.Up() || postgres.SQLState(snapshot.Sources[0].Err) != "53300" {
		t.Errorf("%+v", snapshot.Sources)
	}
	hog.Close(t.Context())
	expectNumber(t, admin, "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'", 1)
	w.until("recovery", func(snapshot *monitor.Snapshot) error { return snapshot.Sources[0].Err })
}

func TestFiftyCallersShareOneCollectionThatOutlivesThoseWhoLeave(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w, admin := watch(t, pg.MonitorDSN(t)), pg.Connect(t, "postgres")
	w.healthy()
	thaw := freeze(t, int(number(t, admin, "SELECT pid FROM pg_stat_activity WHERE usename = 'monitor'")))

	gone, hangUp := context.WithTimeout(t.Context(), time.Minute)
	hangUp()
	if snapshot := w.Collect(gone); !snapshot.Interrupted {
		t.Errorf("a caller that left got %+v", snapshot)
	}
	views := make([]*monitor.Snapshot, 50)
	var started, finished sync.WaitGroup
	for i := range views {
		started.Add(1)
		finished.Go(func() {
			started.Done()
			views[i] = w.snapshot()
		})
	}
	started.Wait()
	expectBackends(t, admin, 1)
	thaw()
	finished.Wait()
	collections := map[*monitor.Snapshot]bool{}
	for _, snapshot := range views {
		if collections[snapshot] = true; len(failedSources(snapshot)) > 0 {
			t.Fatalf("%+v", snapshot.Sources)
		}
	}
	// A caller that was slow to start may have missed the first.
	if len(collections) > 2 {
		t.Errorf("%d collections for 50 callers", len(collections))
	}
}

func TestScrapesWithinTheMinimumIntervalShareAView(t *testing.T) {
	pg := testenv.StartPostgres(t)
	w := watch(t, pg.MonitorDSN(t), func(o *monitor.Options) { o.MinInterval = time.Hour })
	if first, second := w.healthy(), w.healthy(); first != second {
		t.Error("a second collection ran")
	}
}
