package monitor_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func unexplainedFor(reason detect.UnexplainedReason) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		if u := snapshot.Unexplained; len(u) != 1 || u[0].Table != "queue" || u[0].Reason != reason {
			return fmt.Errorf("want the queue's reads, for the reason %s, and got %+v", reason, u)
		}
		return nil
	}
}

// failing reads all of the queue ten times a second, and then fails, as a poll that times out does.
func failing(s *site, conn *pgx.Conn) {
	s.every(conn, 10, func(int) error {
		_, _ = conn.Exec(context.Background(), "SELECT 1 / count(*) FROM queue WHERE body = 'none' OR id % 7 = 9")
		return nil
	})
}

func TestPagesInADatabaseThatCannotBeRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, []string{"CREATE DATABASE shop", "REVOKE CONNECT ON DATABASE shop FROM PUBLIC"})
	s.Exec(t, "shop", createQueue...)
	expect := func(want ...detect.BlindReason) {
		t.Helper()
		for scrapes, inARow := 0, 0; inARow < 5; scrapes++ {
			s.passSecond()
			if got := reasons(s.snapshot()); slices.Equal(got, want) {
				inARow++
			} else if inARow = 0; scrapes > 40 {
				t.Fatalf("blind for %v, want %v", got, want)
			}
		}
	}
	s.send(s.Connect(t, "shop"), 5, always("SELECT id FROM queue WHERE id % 10 = 3"))
	expect()
	failing(s, s.Connect(t, "shop"))
	expect(detect.DatabaseUnreadable)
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
		"a poll that fails, beside 500 inserts a second": func(t *testing.T) {
			s := newSite(t, append(createQueue, "CREATE TABLE orders (id serial)", "CREATE INDEX ON queue (body)", "CREATE INDEX ON queue (status)",
				"CREATE FUNCTION enqueue() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO queue VALUES (-NEW.id, 'new'); RETURN NEW; END$$",
				"CREATE TRIGGER enqueue AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION enqueue()"))
			failing(s, s.connect())
			s.send(s.connect(), 25, always(strings.Repeat("INSERT INTO orders DEFAULT VALUES;", 10)))
			s.send(s.connect(), 25, func(n int) string {
				return fmt.Sprintf("INSERT INTO queue SELECT 20000 + 10 * %d + n, 'new' FROM generate_series(1, 10) n", n)
			})
			s.settles(unexplainedFor(detect.ReadAndFailed))
		},
		"a poll that fails, beside heavier scans that are known": func(t *testing.T) {
			s := newSite(t, createQueue)
			failing(s, s.connect())
			s.send(s.connect(), 15, always("SELECT id FROM queue WHERE id % 10 = 3"))
			s.settles(unexplainedFor(detect.ReadAndFailed))
		},
		"a poll that fails, spread thinly over tenants": func(t *testing.T) {
			var setup []string
			for n := range 16 {
				setup = append(setup, queueIn(fmt.Sprint("t", n))...)
				setup = append(setup, fmt.Sprintf("DELETE FROM t%d.queue WHERE id > 3000", n), fmt.Sprintf("VACUUM t%d.queue", n))
			}
			s := newSite(t, setup)
			conn := s.connect()
			s.every(conn, 16, func(n int) error {
				_, _ = conn.Exec(context.Background(), fmt.Sprintf("SELECT 1 / count(*) FROM t%d.queue WHERE body = 'none'", n%16))
				return nil
			})
			s.settles(unexplainedFor(detect.ReadAndFailed))
		},
		"a subscriber's table without an index": func(t *testing.T) {
			setup := []string{"CREATE TABLE queue (id int, status text, body text)", "ALTER TABLE queue REPLICA IDENTITY FULL", createQueue[1]}
			publisher, s := testenv.StartPostgres(t, "wal_level=logical"), newSite(t, setup, "synchronize_seqscans=off")
			publisher.Exec(t, "postgres", append(setup, "CREATE PUBLICATION p FOR TABLE queue")...)
			s.Exec(t, "postgres", fmt.Sprintf("CREATE SUBSCRIPTION s CONNECTION '%s' PUBLICATION p WITH (copy_data = false)", publisher.DSN("postgres")))
			writer := publisher.Connect(t, "postgres")
			// The worker sends its counters by the system's clock.
			s.ticks = time.Tick(time.Second)
			s.watch()
			s.send(writer, 5, func(n int) string { return fmt.Sprintf("UPDATE queue SET status = 's%d' WHERE id > 9995", n) })
			s.settles(unexplainedFor(detect.ReadByReplication))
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
		"writes that are not recorded, beside a report": func(t *testing.T) {
			s := newSite(t, createQueue)
			conn := s.connect()
			repeat(t, conn, 1, "SET pg_stat_statements.track = none")
			s.send(conn, 10, func(n int) string {
				return fmt.Sprintf("INSERT INTO queue SELECT 20000 + 100 * %d + n, 'new' FROM generate_series(1, 100) n; SELECT FROM queue WHERE id = 7", n)
			})
			s.send(s.connect(), 2, always("SELECT id FROM queue WHERE id % 10 = 3"))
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
