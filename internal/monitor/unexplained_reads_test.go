package monitor_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

func unexplainedFor(reason detect.UnexplainedReason) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		if u := snapshot.Unexplained; len(u) != 1 || u[0].Table != "queue" || u[0].Reason != reason {
			return fmt.Errorf("want the queue's reads, for the reason %s", reason)
		}
		return nil
	}
}

func TestReadsThatNoStatementExplains(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"a cursor, until it stops": func(t *testing.T) {
			s := newSite(t, createQueue)
			stop := s.send(s.connect(), 10, always("BEGIN; DECLARE c CURSOR FOR "+poll+"; FETCH 100 FROM c; COMMIT"))
			s.settles(unexplainedFor(detect.ReadByCursor))
			stop()
			s.settles(func(snapshot *monitor.Snapshot) error {
				if snapshot.NeedsAttention() {
					return fmt.Errorf("not cleared")
				}
				return nil
			})
		},
		"a cursor with a new name each time": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, func(n int) string {
				return fmt.Sprintf("BEGIN; DECLARE c%d CURSOR FOR %s; FETCH 100 FROM c%[1]d; COMMIT", n, poll)
			})
			s.settles(unexplainedFor(detect.ReadByCursor))
		},
		"a time-out, beside look-ups": func(t *testing.T) {
			s := newSite(t, createQueue)
			conn := s.connect()
			repeat(t, conn, 1, "SET statement_timeout = '80ms'")
			s.every(conn, 10, func(int) error {
				_, _ = conn.Exec(context.Background(), "SELECT pg_sleep(1 + count(*)) FROM queue WHERE status = 'pending'")
				return nil
			})
			s.send(s.connect(), 100, always("SELECT body FROM queue WHERE id = 7"))
			s.settles(unexplainedFor(detect.ReadAndFailed))
		},
		"a cursor over small partitions": func(t *testing.T) {
			setup := []string{"CREATE TABLE queue (id int, status text, body text) PARTITION BY HASH (id)"}
			for n := range 8 {
				setup = append(setup, fmt.Sprintf("CREATE TABLE queue_%d PARTITION OF queue FOR VALUES WITH (MODULUS 8, REMAINDER %[1]d)", n))
			}
			s := newSite(t, append(setup, createQueue[1:]...))
			s.send(s.connect(), 10, always("BEGIN; DECLARE c CURSOR FOR "+poll+"; FETCH 100 FROM c; COMMIT"))
			s.settles(unexplainedFor(detect.ReadByCursor))
		},
		"a cursor, beside many writes": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, always("BEGIN; DECLARE c CURSOR FOR "+poll+"; FETCH 100 FROM c; COMMIT"))
			s.send(s.connect(), 50, func(n int) string {
				return fmt.Sprintf("UPDATE queue SET body = 'y' WHERE id BETWEEN %d AND %[1]d + 9", n*10%9000)
			})
			s.settles(unexplainedFor(detect.ReadByCursor))
		},
		"a cursor with hold": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, func(n int) string {
				return []string{"DECLARE c CURSOR WITH HOLD FOR " + poll, "CLOSE c"}[n%2]
			})
			s.settles(unexplainedFor(detect.ReadUnknown))
		},
		"a failing walk of the index that look-ups use": func(t *testing.T) {
			s := newSite(t, createQueue, "enable_seqscan=off", "enable_sort=off")
			conn := s.connect()
			s.every(conn, 10, func(int) error {
				_, _ = conn.Exec(context.Background(), "SELECT id FROM queue WHERE 1 / (10000 - id) = 5 AND status = 'done' ORDER BY id LIMIT 1")
				return nil
			})
			s.send(s.connect(), 100, always("SELECT body FROM queue WHERE id = 7"))
			s.settles(unexplainedFor(detect.ReadAndFailed))
		},
		"eviction": func(t *testing.T) {
			s := newSite(t, createQueue, "pg_stat_statements.max=100")
			// The poll is evicted by the statements that follow it, which are each called more often.
			var crowd string
			for _, sql := range distinct(130, "1") {
				crowd += strings.Repeat(sql+";", 3)
			}
			s.send(s.connect(), 5, always(poll+";"+crowd))
			s.settles(unexplainedFor(detect.ReadAndEvicted))
		},
		"a procedure under track_utility = off": func(t *testing.T) {
			s := newSite(t, append(createQueue, "CREATE PROCEDURE take() LANGUAGE plpgsql AS $$ BEGIN PERFORM FROM queue WHERE status = 'pending'; END $$"),
				"pg_stat_statements.track_utility=off")
			s.send(s.connect(), 10, always("CALL take()"))
			if s.Major < 17 {
				s.settles(oneFinding(inQueue)) // the statement inside is recorded as if it were top-level
			} else {
				s.settles(unexplainedFor(detect.ReadInProcedure))
			}
		},
	})
}

func TestReadsThatNeedNoExplanation(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"a role that is filtered out": func(t *testing.T) {
			s := newSite(t, append(createQueue, "CREATE ROLE app"))
			s.watch(func(o *monitor.Options) { o.Filters.Roles.Include = []*regexp.Regexp{regexp.MustCompile("^app$")} })
			s.send(s.connect(), 10, always(poll+"; BEGIN; DECLARE c CURSOR FOR "+poll+"; FETCH 100 FROM c; COMMIT"))
			s.staysQuiet()
		},
		"vacuum and index builds that are not recorded, beside look-ups": func(t *testing.T) {
			s := newSite(t, createQueue, "pg_stat_statements.track_utility=off")
			s.send(s.connect(), 4, func(n int) string {
				return []string{"VACUUM (DISABLE_PAGE_SKIPPING, ANALYZE) queue", "DROP INDEX IF EXISTS built", "CREATE INDEX CONCURRENTLY built ON queue (status)"}[n%3]
			})
			s.send(s.connect(), 5, always("SELECT body FROM queue WHERE id = 7"))
			s.staysQuiet()
		},
		"look-ups and writes that are rolled back": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 200, func(n int) string {
				return fmt.Sprintf("BEGIN; SELECT body FROM queue WHERE id IN (%d, 7, 5000); UPDATE queue SET body = 'y' WHERE id = %[1]d; ROLLBACK", n%9000)
			})
			s.staysQuiet()
		},
		"backups, and a cursor that returns what it reads": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 3, always("COPY queue TO STDOUT"))
			s.send(s.connect(), 3, always("BEGIN; DECLARE c CURSOR FOR SELECT body FROM queue;"+strings.Repeat("FETCH 1000 FROM c;", 11)+"COMMIT"))
			s.staysQuiet()
		},
	})
}
