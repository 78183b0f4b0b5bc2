package monitor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

var aroundQueue = slices.Concat(createQueue, []string{
	"INSERT INTO queue SELECT n, 'done', repeat('x', 280) FROM generate_series(10001, 35000) n", "VACUUM ANALYZE queue",
	"CREATE TABLE log (n bigint)", "CREATE TABLE orders (n int)",
	"CREATE FUNCTION backlog() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM queue WHERE status = ''new''); END'",
	"CREATE FUNCTION throttle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM backlog(); RETURN NEW; END'",
	"CREATE TRIGGER throttle BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION throttle()",
	"CREATE TRIGGER throttle BEFORE INSERT ON queue FOR EACH ROW EXECUTE FUNCTION throttle()",
	"CREATE MATERIALIZED VIEW waiting AS SELECT id FROM queue WHERE status = 'new'",
})

func TestAPollIsFoundInAnyKindOfStatement(t *testing.T) {
	t.Parallel()
	polls := map[string]string{
		"INSERT INTO orders VALUES (1)":                                                       "insert",
		"INSERT INTO log VALUES (backlog())":                                                  "insert",
		"INSERT INTO queue VALUES (1) ON CONFLICT DO NOTHING":                                 "insert",
		"CREATE TEMP TABLE batch ON COMMIT DROP AS SELECT id FROM queue WHERE status = 'new'": "utility",
		"COPY (SELECT id FROM queue WHERE status = 'new') TO STDOUT":                          "utility",
		"REFRESH MATERIALIZED VIEW waiting":                                                   "utility",
	}
	s := newSite(t, aroundQueue)
	for sql := range polls {
		s.send(s.connect(), 4, always(sql))
	}
	s.settles(func(snapshot *monitor.Snapshot) error {
		for sql, label := range polls {
			if !slices.ContainsFunc(snapshot.Found, func(f monitor.Finding) bool {
				return strings.HasPrefix(f.Text.Redacted, sql[:15]) && f.Source.Table == "queue" && f.Text.Kind.Label() == label
			}) {
				return fmt.Errorf("no finding on the queue for %s", sql)
			}
		}
		if len(snapshot.Found) > len(polls) || len(snapshot.Unexplained) > 0 {
			return fmt.Errorf("more than the %d findings", len(polls))
		}
		return nil
	})
}

func TestMovingRowsIsNoFinding(t *testing.T) {
	t.Parallel()
	s := newSite(t, slices.Concat(createQueue, []string{"CREATE TABLE log (n int PRIMARY KEY)", "CREATE TABLE seen (n int PRIMARY KEY)", "CREATE TABLE loaded (n int)", "CREATE INDEX ON loaded (n)"}))
	for _, sql := range []string{
		"COPY queue TO STDOUT",
		"CREATE TEMP TABLE whole ON COMMIT DROP AS SELECT id FROM queue WHERE status = 'done'",
		"INSERT INTO seen SELECT generate_series(1, 500) ON CONFLICT DO NOTHING",
		"REINDEX TABLE queue",
	} {
		s.send(s.connect(), 2, always(sql))
	}
	s.send(s.connect(), 2, func(n int) string { return fmt.Sprintf("INSERT INTO log SELECT %d + generate_series(1, 500)", 500*n) })
	s.send(s.connect(), 10, always("CREATE TEMP TABLE one ON COMMIT DROP AS SELECT * FROM queue WHERE id = 0"))
	loader := s.connect()
	s.every(loader, 2, func(int) error {
		_, err := loader.PgConn().CopyFrom(context.Background(), strings.NewReader(strings.Repeat("1\n", 500)), "COPY loaded FROM STDIN")
		return err
	})
	s.staysQuiet()
}

func TestASlowPollIsFoundAtAnyPageRate(t *testing.T) {
	t.Parallel()
	s := newSite(t, createQueue)
	s.watch(func(o *monitor.Options) { o.Thresholds.PagesPerSecond = 1e6 })
	s.send(s.connect(), 1, always("SELECT pg_sleep(0.2) FROM queue WHERE id = 1"))
	s.send(s.connect(), 1, always("SELECT pg_sleep(0.2), count(*) FROM queue WHERE status = 'new'"))
	s.settles(oneFinding(func(f monitor.Finding) bool { return strings.Contains(f.Text.Redacted, "count") }))
}

// loopForEver has a procedure poll the queue until the test ends, and returns a site whose window is soon outlasted.
func loopForEver(t *testing.T, settings ...string) *site {
	s := newSite(t, slices.Concat(aroundQueue, []string{`CREATE PROCEDURE work() LANGUAGE plpgsql AS
		'BEGIN LOOP PERFORM id FROM queue WHERE status = ''ready''; COMMIT; PERFORM pg_sleep(0.1); END LOOP; END'`}), settings...)
	conn, done := s.connect(), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = conn.Exec(t.Context(), "CALL work()")
	}()
	t.Cleanup(func() { <-done })
	s.ticks = time.Tick(time.Second)
	s.watch()
	return s
}

func TestAProcedureThatNeverReturns(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"cannot be seen": func(t *testing.T) {
			s := loopForEver(t)
			blindFor := func(want ...detect.BlindReason) {
				s.settles(func(snapshot *monitor.Snapshot) error {
					if got := reasons(snapshot); !slices.Equal(got, want) {
						return fmt.Errorf("blind for %v, want %v", got, want)
					}
					return nil
				})
			}
			blindFor(detect.ProcedureRunning)
			s.Exec(t, "postgres", "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query = 'CALL work()'")
			blindFor()
		},
		"is judged by its statements": func(t *testing.T) {
			s := loopForEver(t, "pg_stat_statements.track=all")
			s.settles(func(snapshot *monitor.Snapshot) error {
				if len(snapshot.Blind) > 0 {
					return fmt.Errorf("blind: %v", snapshot.Blind)
				}
				return oneFinding(func(f monitor.Finding) bool { return f.Source.Table == "queue" && f.Class == detect.Empty })(snapshot)
			})
		},
		"beside a caller that returns": func(t *testing.T) {
			s := loopForEver(t, "pg_stat_statements.track=all")
			if s.Major < 14 {
				t.Skip("nested statements are not told from the others")
			}
			s.send(s.connect(), 2, always("SELECT backlog()"))
			s.settles(func(snapshot *monitor.Snapshot) error {
				if f := snapshot.Found; len(f) != 2 || f[0].TopLevel == f[1].TopLevel {
					return fmt.Errorf("want the caller, and the procedure's poll")
				}
				return nil
			})
		},
	})
}
