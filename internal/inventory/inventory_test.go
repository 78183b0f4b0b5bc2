package inventory_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestQueuesAreToldFromOtherTables(t *testing.T) {
	// Each table has 200 finished rows, or rows of 20 customers.
	cases := []struct {
		name       string
		statements []string
	}{
		{"q_claimed", []string{"SELECT id FROM @ WHERE kind = 'x' LIMIT 1 FOR UPDATE SKIP LOCKED"}},
		{"q_null", []string{"SELECT id FROM @ WHERE gesendet IS NULL ORDER BY id LIMIT 10"}},
		{"q_number", []string{"SELECT id FROM @ WHERE stand = 0 ORDER BY id LIMIT 10"}},
		{"q_retried", []string{"SELECT id FROM @ WHERE stand = 0 OR (stand = 7 AND made <= now()) ORDER BY id LIMIT 10"}},
		{"q_lane", []string{
			"INSERT INTO @ (kind) VALUES ('new')", "SELECT id FROM @ WHERE kind = 'new' AND gesendet IS NULL ORDER BY id LIMIT 10",
			"UPDATE @ SET gesendet = now() WHERE id = currval('@_id_seq')",
		}},
		{"q_deleted", []string{"INSERT INTO @ (kind) VALUES ('new')", "SELECT id FROM @ ORDER BY id LIMIT 1", "DELETE FROM @ WHERE id = currval('@_id_seq')"}},
		{"q_cursor", []string{"INSERT INTO @ (kind) VALUES ('new')", "SELECT id FROM @ WHERE id > currval('@_id_seq') - 1 ORDER BY id LIMIT 10"}},
		{"q_function", []string{"SELECT * FROM take()"}},
		{"q_view", []string{"SELECT id FROM waiting ORDER BY id LIMIT 5"}},
		{"by_key", []string{"SELECT * FROM @ WHERE id = -1 AND gesendet IS NULL LIMIT 1"}},
		{"locked_by_key", []string{"SELECT * FROM @ WHERE id = 1 FOR UPDATE SKIP LOCKED"}},
		{"by_name", []string{"SELECT * FROM @ WHERE kind = 'nobody' AND gesendet IS NULL ORDER BY id LIMIT 1"}},
		{"by_code", []string{"SELECT * FROM @ WHERE kind = 'nobody' AND gesendet IS NULL AND made <= now() LIMIT 1"}},
		{"busy_list_page", []string{"SELECT * FROM @ WHERE stand = 1 ORDER BY kind LIMIT 20", "UPDATE @ SET customer = 1 WHERE id < 10"}},
		{"by_customer", []string{"SELECT * FROM @ WHERE customer = -1 ORDER BY id LIMIT 20"}},
		{"list_page", []string{"SELECT * FROM @ WHERE stand = 1 ORDER BY id LIMIT 20", "UPDATE @ SET stand = 1 WHERE id = 3"}},
		{"numbered_page", []string{"SELECT * FROM @ WHERE stand = 0 ORDER BY id LIMIT 20 OFFSET 20"}},
		{"newest_first", []string{"SELECT * FROM @ WHERE gesendet IS NULL ORDER BY made DESC LIMIT 20"}},
		{"keyset_page", []string{"INSERT INTO @ (kind) VALUES ('new')", "SELECT * FROM @ WHERE id > 10 ORDER BY id LIMIT 50"}},
		{"expired", []string{"DELETE FROM @ WHERE id IN (SELECT id FROM @ WHERE made < now() - interval '1 day' LIMIT 100 FOR UPDATE SKIP LOCKED)"}},
		{"counted", []string{"SELECT count(*) FROM @ WHERE gesendet IS NULL"}},
	}
	var setup, work, want []string
	for _, c := range cases {
		setup = append(setup,
			"CREATE TABLE "+c.name+" (id bigserial PRIMARY KEY, kind text, customer int, stand int DEFAULT 0, gesendet timestamptz, made timestamptz DEFAULT now())",
			"INSERT INTO "+c.name+" (kind, customer, stand, gesendet) SELECT 'old', n % 20, 1, now() FROM generate_series(1, 200) n")
		for _, sql := range c.statements {
			work = append(work, strings.ReplaceAll(sql, "@", c.name))
		}
		if strings.HasPrefix(c.name, "q_") {
			want = append(want, c.name)
		}
	}
	s := newSite(t, append(setup, "CREATE VIEW waiting AS SELECT * FROM q_view WHERE gesendet IS NULL",
		`CREATE FUNCTION take() RETURNS SETOF bigint LANGUAGE plpgsql AS $$BEGIN
			RETURN QUERY SELECT id FROM q_function WHERE stand = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED; END$$`)...)
	s.start()
	slices.Sort(want)
	if got := tablesOf(s.run(4, work...)); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestAPartitionedQueueHasTheRatesOfAllItsPartitions(t *testing.T) {
	s := newSite(t, createOutbox+" PARTITION BY HASH (id)",
		"CREATE TABLE outbox_0 PARTITION OF outbox FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
		"CREATE TABLE outbox_1 PARTITION OF outbox FOR VALUES WITH (MODULUS 2, REMAINDER 1)")
	s.start()
	queues := s.run(5, produce, claim, strings.ReplaceAll(claim, "outbox", "outbox_1")).Queues
	if len(queues) != 1 || queues[0].Table != "outbox" {
		t.Fatalf("%+v", queues)
	}
	q := queues[0]
	for name, perSecond := range map[string]float64{"polls": q.Work.PerSecond(q.Work.Calls), "inserts": q.InsertsPerSecond, "taken": q.TakenPerSecond, "growth": q.GrowthPerSecond} {
		if want := 20 / scrapeInterval.Seconds(); math.Abs(perSecond-want) > 0.001 {
			t.Errorf("%s: %v a second, want %v", name, perSecond, want)
		}
	}
	if q.LiveRows != 100 || q.DeadRows == 0 {
		t.Errorf("%d live and %d dead rows", q.LiveRows, q.DeadRows)
	}
}

func TestDeclaredAndLibraryTablesNeedNoPoll(t *testing.T) {
	s := newSite(t, createOutbox, "CREATE TABLE mail (id int)",
		`CREATE TABLE events ("offset" serial, uuid text, metadata json, created_at timestamp, acked bool)`)
	declarations := &atomic.Pointer[[]queue.Declaration]{}
	s.change = func(o *monitor.Options) { o.Queues = declarations }
	s.start()
	if got := tablesOf(s.run(4, claim)); !slices.Equal(got, []string{"events", "outbox"}) {
		t.Errorf("without declarations: %v", got)
	}
	declarations.Store(&[]queue.Declaration{{Table: sqltext.Name{Name: "mail"}}, {Table: sqltext.Name{Name: "outbox"}, NotQueue: true}})
	if got := tablesOf(s.run(4, claim)); !slices.Equal(got, []string{"events", "mail"}) {
		t.Errorf("after a reload: %v", got)
	}
	s.send("DROP TABLE mail")
	if got := tablesOf(s.run(2)); !slices.Equal(got, []string{"events"}) {
		t.Errorf("after DROP TABLE: %v", got)
	}
}

func TestTenantsStallAloneAndCrowdNothingOut(t *testing.T) {
	setup := []string{strings.ReplaceAll(createOutbox, "outbox", "mail")}
	work := []string{strings.ReplaceAll(claim, "outbox", "public.mail")}
	for n := range 5 {
		setup = append(setup, fmt.Sprintf("CREATE SCHEMA t%d", n), fmt.Sprintf("SET search_path = t%d", n), createOutbox)
		work = append(work, fmt.Sprintf("SET search_path = t%d", n), produce, claim)
	}
	s := newSite(t, setup...)
	s.change = func(o *monitor.Options) { o.Limits.Queues = 3 }
	s.start()
	s.run(5, work...)
	snapshot := s.run(4, work[:len(work)-1]...)
	s.expectStalled(snapshot, "t4.outbox polls_stopped")
	if got := tablesOf(snapshot); !slices.Equal(got, []string{"mail", "outbox", "outbox"}) || snapshot.OmittedQueues != 3 {
		t.Errorf("listed %v, and omitted %d", got, snapshot.OmittedQueues)
	}
}

func TestIdlePollingIsCounted(t *testing.T) {
	s := newSite(t, createOutbox)
	s.start()
	if idle := s.run(3, readFirst).Queues[0].IdlePolling; idle != nil {
		t.Errorf("a slow poll: %+v", idle)
	}
	idle := s.run(2, slices.Repeat([]string{readFirst}, 300)...).Queues[0].IdlePolling
	if idle == nil || idle.CallsPerSecond != 200 || idle.SavedCallsPerSecond != 199 || idle.ShareOfCalls < 0.5 {
		t.Errorf("200 empty polls a second: %+v", idle)
	}
}

func TestAPollWhoseTextWasFetchedBeforeItRepeatedIsFound(t *testing.T) {
	const poll, other = "SELECT id FROM jobs WHERE sent IS NULL ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED", "SELECT sent FROM jobs WHERE id = 1"
	s := newSite(t, "CREATE TABLE jobs (id bigserial PRIMARY KEY, sent timestamptz)")
	s.start()
	s.scrape()
	s.send(poll)
	if tables := tablesOf(s.run(5, other)); len(tables) > 0 {
		t.Fatalf("one call made a queue of %v", tables)
	}
	if tables := tablesOf(s.run(8, poll)); !slices.Equal(tables, []string{"jobs"}) {
		t.Errorf("the queues are %v", tables)
	}
}
