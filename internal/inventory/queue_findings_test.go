package inventory_test

import (
	"maps"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

func TestAFindingSaysWhetherItPollsAQueueListedOrNot(t *testing.T) {
	var setup []string
	for _, table := range []string{"mail", "outbox", "orders"} {
		setup = append(setup, "CREATE TABLE "+table+" (id int, status text, body text) WITH (autovacuum_enabled = off)",
			"INSERT INTO "+table+" SELECT n, CASE WHEN n <= 2 THEN 'new' ELSE 'done' END, repeat('x', 280) FROM generate_series(1, 10000) n", "ANALYZE "+table)
	}
	s := newSite(t, setup...)
	s.change = func(o *monitor.Options) { o.Limits.Queues, o.Thresholds.PagesPerSecond = 1, 10 }
	s.start()
	snapshot := s.run(4, "SELECT id FROM mail WHERE status = 'new' ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED",
		"SELECT id FROM outbox WHERE status = 'new' ORDER BY id LIMIT 10 FOR UPDATE SKIP LOCKED", "SELECT status, sum(id) FROM orders GROUP BY status")
	got := map[string]bool{}
	for _, f := range snapshot.Found {
		got[f.Source.Table+" "+string(f.Class)] = f.PollsQueue
	}
	if want := (map[string]bool{"mail sparse": true, "outbox sparse": true, "orders sparse": false}); !maps.Equal(got, want) || snapshot.OmittedQueues != 1 {
		t.Errorf("got %v, with %d queues left out", got, snapshot.OmittedQueues)
	}
}
