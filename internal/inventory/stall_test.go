package inventory_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestADeadRelayStallsItsQueueUntilItIsBack(t *testing.T) {
	// None of these takes a row.
	others := []string{
		produce, "SELECT due FROM outbox WHERE sent_at IS NULL ORDER BY id LIMIT 1", "UPDATE outbox SET body = 'c' WHERE id < 3",
		"DELETE FROM outbox WHERE id IN (SELECT id FROM outbox WHERE sent_at < now() LIMIT 1)",
		"UPDATE outbox SET sent_at = NULL WHERE id IN (SELECT id FROM outbox WHERE sent_at < now() - interval '1 day' LIMIT 9 FOR UPDATE SKIP LOCKED)",
		"DELETE FROM outbox WHERE id IN (SELECT id FROM outbox WHERE body = 'spam' LIMIT 9 FOR UPDATE SKIP LOCKED)",
	}
	for name, relay := range map[string][]string{"claim": {claim}, "plain read": {readFirst, markSent}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, createOutbox)
			s.start()
			s.expectStalled(s.run(6, slices.Concat(others, relay)...))
			s.expectStalled(s.run(4, others...), stopped)
			s.expectStalled(s.scrape(), stopped)
			s.expectStalled(s.scrape(slices.Concat(others, relay)...))
		})
	}
}

func TestAPollThatGetsRowsAndTakesNoneFails(t *testing.T) {
	const lock = readFirst + " FOR UPDATE SKIP LOCKED"
	s := newSite(t, createOutbox)
	s.start()
	s.run(5, produce, lock, markSent, lock)
	s.expectStalled(s.run(4, produce, lock), "public.outbox polls_fail")
}

func TestAWorkerThatDiesWhileCatchingUpIsNoBatch(t *testing.T) {
	s := newSite(t, createOutbox, "INSERT INTO outbox (body) SELECT 'a' FROM generate_series(1, 7000)")
	s.start()
	s.run(5, produce, claim)
	s.expectStalled(s.run(4, produce), stopped)
}

func TestAnExporterThatStartsLaterSeesTheStall(t *testing.T) {
	s := newSite(t, createOutbox)
	s.send(slices.Repeat([]string{produce, claim, claim, claim}, 20)...)
	s.start()
	s.expectStalled(s.run(5, produce), stopped)
}

func TestADeclaredQueueStallsThoughNoPollWasEverCounted(t *testing.T) {
	s := newSite(t, createOutbox)
	s.change = func(o *monitor.Options) {
		o.Queues = &atomic.Pointer[[]queue.Declaration]{}
		o.Queues.Store(&[]queue.Declaration{{Table: sqltext.Name{Name: "outbox"}}})
	}
	s.start()
	s.expectStalled(s.run(5, produce), stopped)
}

func TestAStallCanBeAcceptedByTable(t *testing.T) {
	s := newSite(t, createOutbox)
	s.change = func(o *monitor.Options) {
		o.Accepted = &monitor.AcceptList{}
		o.Accepted.Store(&[]detect.Acceptance{{Table: "public.outbox"}})
	}
	s.start()
	s.run(5, produce, claim)
	snapshot := s.run(5, produce)
	if s.expectStalled(snapshot); snapshot.Queues[0].State != detect.Stalled {
		t.Errorf("%+v", snapshot.Queues[0])
	}
}

func TestQueuesThatMustStayQuiet(t *testing.T) {
	const later = "INSERT INTO outbox (due) VALUES (now() + interval '1 day')"
	batch := slices.Concat([]string{"INSERT INTO outbox (body) SELECT 'a' FROM generate_series(1, 1950)"}, slices.Repeat([]string{claim}, 21))
	for name, story := range map[string]func(*site){
		"idle":              func(s *site) { s.run(5, produce, claim); s.run(6) },
		"short restart":     func(s *site) { s.run(5, produce, claim); s.run(3, produce); s.run(2, produce, claim) },
		"scheduled":         func(s *site) { s.run(9, later, claim) },
		"new text":          func(s *site) { s.run(5, later, claim); s.run(6, later, claim+", body") },
		"new, unknown text": func(s *site) { s.run(5, produce, claim); s.run(6, produce, markSent) },
		"scaled to zero":    func(s *site) { s.run(5, produce, claim); s.run(6); s.run(2, produce); s.run(1, claim) },
		"batch": func(s *site) {
			s.send(batch...)
			s.run(3)
			s.send(batch[0])
			s.scrape()
			s.send(batch[1:]...)
			s.run(7, produce)
		},
		"batch before the exporter": func(s *site) { s.send(batch...); s.start(); s.run(7, produce) },
		"small batch before the exporter": func(s *site) {
			s.send(slices.Concat([]string{"INSERT INTO outbox (body) SELECT 'a' FROM generate_series(1, 500)"}, slices.Repeat([]string{strings.Replace(claim, "100", "5", 1)}, 101))...)
			s.start()
			s.run(7, produce)
		},
		"restart of the server": func(s *site) {
			s.run(5, produce, claim)
			s.run(3, produce)
			s.pg.Restart(s.t)
			s.run(3, produce)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, createOutbox)
			s.start()
			story(s)
			snapshot := s.scrape()
			if s.expectStalled(snapshot); len(snapshot.Queues) != 1 {
				t.Errorf("%+v", snapshot.Queues)
			}
		})
	}
}

func TestAReaderBehindALongTransactionIsStalled(t *testing.T) {
	const follow = "SELECT id FROM log WHERE id > currval('log_id_seq') - 1 AND tx < pg_snapshot_xmin(pg_current_snapshot()) ORDER BY id LIMIT 10"
	work := []string{"INSERT INTO log DEFAULT VALUES", follow}
	s := newSite(t, "CREATE TABLE log (id bigserial PRIMARY KEY, topic text, tx xid8 DEFAULT pg_current_xact_id())",
		"CREATE TABLE topics (LIKE log INCLUDING ALL)")
	// This one's topic has no rows.
	work = append(work, "INSERT INTO topics DEFAULT VALUES", "SELECT id FROM topics WHERE topic = 'x' AND id > 5 ORDER BY id LIMIT 10")
	s.start()
	s.expectStalled(s.run(8, work...))

	holder := s.pg.Connect(t, "postgres")
	if _, err := holder.Exec(t.Context(), "BEGIN; SELECT pg_current_xact_id()"); err != nil {
		t.Fatal(err)
	}
	s.expectStalled(s.run(4, work...), "public.log reader_gets_nothing")
	if _, err := holder.Exec(t.Context(), "COMMIT"); err != nil {
		t.Fatal(err)
	}
	s.expectStalled(s.scrape(work...))
}

func TestAStallNamesTheClientThatLeft(t *testing.T) {
	s := newSite(t, createOutbox)
	s.start()
	// Both use one role, and show only COMMIT.
	inTransaction := func(name, sql string) (send, leave func()) {
		conn := s.pg.Connect(t, "postgres")
		return func() {
			for _, sql := range slices.Concat([]string{"SET application_name = " + name, "BEGIN"}, slices.Repeat([]string{sql}, 5), []string{"COMMIT"}) {
				if _, err := conn.Exec(t.Context(), sql); err != nil {
					t.Fatal(err)
				}
			}
		}, func() { s.pg.Disconnect(t, conn) }
	}
	shop, _ := inTransaction("shop", "SELECT 1")
	relay, leave := inTransaction("relay", claim)
	for range 6 {
		shop()
		relay()
		s.scrape()
	}
	leave()
	var snapshot *monitor.Snapshot
	for range 4 {
		shop()
		snapshot = s.scrape(produce)
	}
	if s.expectStalled(snapshot, stopped); strings.Join(snapshot.Queues[0].Clients, " ") != "relay" {
		t.Errorf("clients: %v", snapshot.Queues[0].Clients)
	}
}

func TestAStandbyHasNoStalls(t *testing.T) {
	s := newSite(t, `CREATE TABLE events ("offset" serial, uuid text, metadata json, created_at timestamp, acked bool)`)
	s.dsn = s.pg.StartStandby(t).MonitorDSN(t)
	s.start()
	snapshot := s.run(7, "INSERT INTO events DEFAULT VALUES")
	if s.expectStalled(snapshot); len(snapshot.Queues) != 1 || snapshot.Queues[0].CountsRows {
		t.Errorf("%+v", snapshot.Queues)
	}
}
