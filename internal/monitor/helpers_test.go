package monitor_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// poll reads all of the table that createQueue makes, about 400 pages, and returns nothing.
const poll = "SELECT id FROM queue WHERE status = 'pending'"

var createQueue = []string{
	"CREATE TABLE queue (id int PRIMARY KEY, status text, body text) WITH (autovacuum_enabled = off)",
	"INSERT INTO queue SELECT n, 'done', repeat('x', 280) FROM generate_series(1, 10000) n",
	"VACUUM ANALYZE queue",
}

type watcher struct {
	*monitor.Monitor
	t *testing.T
	// step is how far the clock moves before each collection.
	step time.Duration
}

// A clock stands still until it is advanced.
type clock struct{ nanoseconds atomic.Int64 }

func clockAt(start time.Time) *clock {
	c := &clock{}
	c.nanoseconds.Store(start.UnixNano())
	return c
}

func (c *clock) Now() time.Time          { return time.Unix(0, c.nanoseconds.Load()) }
func (c *clock) advance(d time.Duration) { c.nanoseconds.Add(int64(d)) }

// watch returns a monitor that collects whenever it is asked to. By its clock, collections are a moment apart however busy the machine is.
func watch(t *testing.T, dsn string, change ...func(*monitor.Options)) watcher {
	t.Helper()
	options := monitor.DefaultOptions()
	options.Credentials.DSN, options.MinInterval, options.Clock = dsn, 0, clockAt(time.Now())
	for _, apply := range change {
		apply(&options)
	}
	m, err := monitor.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return watcher{Monitor: m, t: t, step: 50 * time.Millisecond}
}

func limits(statements, indexes, tables int) func(*monitor.Options) {
	return func(o *monitor.Options) {
		o.Limits = monitor.Limits{Statements: statements, Indexes: indexes, Tables: tables}
	}
}

func (w watcher) within(timeout time.Duration) *monitor.Snapshot {
	ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
	defer cancel()
	w.advance(w.step)
	return w.Collect(ctx)
}

// advance does nothing to the system's clock.
func (w watcher) advance(d time.Duration) {
	if c, ok := w.Options().Clock.(*clock); ok {
		c.advance(d)
	}
}

func (w watcher) snapshot() *monitor.Snapshot { return w.within(time.Minute) }

// healthy collects, and requires every source to have succeeded.
func (w watcher) healthy() *monitor.Snapshot {
	w.t.Helper()
	snapshot := w.snapshot()
	if failed := failedSources(snapshot); len(failed) > 0 {
		w.t.Fatalf("failed sources: %+v; blind: %+v", snapshot.Sources, snapshot.Blind)
	}
	return snapshot
}

// until collects until check is content, and returns that snapshot.
func (w watcher) until(what string, check func(*monitor.Snapshot) error) (snapshot *monitor.Snapshot) {
	w.t.Helper()
	testenv.Eventually(w.t, what, func() error {
		snapshot = w.snapshot()
		return check(snapshot)
	})
	return snapshot
}

func failedSources(snapshot *monitor.Snapshot) []string {
	var names []string
	for _, source := range snapshot.Sources {
		if source.Err != nil {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return names
}

func reasons(snapshot *monitor.Snapshot) []detect.BlindReason {
	var all []detect.BlindReason
	for _, condition := range snapshot.Blind {
		all = append(all, condition.Reason)
	}
	return all
}

// statementWith returns the exported top-level statement whose text has fragment, or nil.
func statementWith(snapshot *monitor.Snapshot, fragment string) *monitor.Statement {
	if snapshot.Statements == nil {
		return nil
	}
	for i, s := range snapshot.Statements.Exported {
		if s.TopLevel && strings.Contains(s.Text.Redacted, fragment) {
			return &snapshot.Statements.Exported[i]
		}
	}
	return nil
}

func indexNamed(snapshot *monitor.Snapshot, name string) *monitor.Index {
	if at := slices.IndexFunc(snapshot.Indexes, func(i monitor.Index) bool { return i.Name == name }); at >= 0 {
		return &snapshot.Indexes[at]
	}
	return nil
}

func tableNamed(snapshot *monitor.Snapshot, name string) *monitor.Table {
	if at := slices.IndexFunc(snapshot.Tables, func(t monitor.Table) bool { return t.Name == name }); at >= 0 {
		return &snapshot.Tables[at]
	}
	return nil
}

func repeat(t *testing.T, conn *pgx.Conn, times int, statements ...string) {
	t.Helper()
	for range times {
		for _, sql := range statements {
			if _, err := conn.Exec(t.Context(), sql); err != nil {
				t.Fatalf("%.200s: %v", sql, err)
			}
		}
	}
}

func number(t *testing.T, conn *pgx.Conn, sql string) (n int64) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), sql).Scan(&n); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return n
}

// distinct returns count statements that each get an entry of their own, by the shape of their select list.
func distinct(count int, rest string) []string {
	statements := make([]string, count)
	for n := range statements {
		bits := strings.NewReplacer("0", "1::int2, ", "1", "1::int8, ").Replace(fmt.Sprintf("%b", n))
		statements[n] = "SELECT " + bits + rest
	}
	return statements
}

// expectFinding polls between two collections and returns the finding that the second must have.
func expectFinding(t *testing.T, w watcher, app *pgx.Conn) monitor.Statement {
	t.Helper()
	w.snapshot()
	repeat(t, app, 100, poll)
	snapshot := w.snapshot()
	for _, finding := range snapshot.Findings() {
		if strings.Contains(finding.Text.Redacted, "FROM queue WHERE status") {
			return finding.Statement
		}
	}
	t.Fatalf("the poll is not a finding: %+v\nsources: %+v\nblind: %+v", statementWith(snapshot, "FROM queue WHERE"), snapshot.Sources, snapshot.Blind)
	return monitor.Statement{}
}

// inBackground starts a statement that is expected to wait. The channel closes when it ends, however it does.
func inBackground(t *testing.T, conn *pgx.Conn, sql string) <-chan struct{} {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		_, _ = conn.Exec(t.Context(), sql)
	}()
	return done
}

const monitorBackends = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'monitor'"

func expectBackends(t *testing.T, admin *pgx.Conn, want int64) {
	t.Helper()
	expectNumber(t, admin, monitorBackends, want)
}

func expectNumber(t *testing.T, conn *pgx.Conn, sql string, want int64) {
	t.Helper()
	testenv.Eventually(t, sql, func() error {
		if got := number(t, conn, sql); got != want {
			return fmt.Errorf("got %d, want %d", got, want)
		}
		return nil
	})
}

func serverLog(t *testing.T, pg *testenv.Postgres) string {
	t.Helper()
	log, err := os.ReadFile(pg.LogPath)
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

func byFingerprint(t *testing.T, snapshot *monitor.Snapshot, sql string) monitor.Statement {
	t.Helper()
	for _, s := range snapshot.Statements.Exported {
		if s.Text.Fingerprint == sqltext.FingerprintOf(sql) {
			return s
		}
	}
	t.Fatalf("no exported statement has the fingerprint of %s", sql)
	return monitor.Statement{}
}
