package inventory_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// scrapeInterval is by the site's clock. Four of them make stallAfter.
const scrapeInterval, stallAfter = 15 * time.Second, time.Minute

// A site is a server with an exporter whose clock moves only between scrapes.
type site struct {
	t         *testing.T
	pg        *testenv.Postgres
	dsn       string
	elapsed   atomic.Int64
	monitor   *monitor.Monitor
	inventory *inventory.Inventory
	change    func(*monitor.Options)
	sends     int
}

func (s *site) Now() time.Time { return time.Unix(1e9, s.elapsed.Load()) }

func newSite(t *testing.T, setup ...string) *site {
	t.Parallel()
	s := &site{t: t, pg: testenv.StartPostgres(t, "autovacuum=off"), change: func(*monitor.Options) {}}
	s.dsn = s.pg.MonitorDSN(t)
	s.pg.Exec(t, "postgres", "CREATE TABLE sends (n int)")
	s.send(setup...)
	return s
}

// start replaces the exporter with one that knows nothing.
func (s *site) start() {
	options := monitor.DefaultOptions()
	options.Credentials.DSN, options.MinInterval, options.Clock, options.StallAfter = s.dsn, 0, s, stallAfter
	s.change(&options)
	m, err := monitor.New(options)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(m.Close)
	s.monitor, s.inventory = m, inventory.New(m)
	s.scrape()
}

// send runs statements on a new connection, and waits until the tables' counters have them.
func (s *site) send(statements ...string) {
	s.t.Helper()
	conn := s.pg.Connect(s.t, "postgres")
	for _, sql := range append(statements, "INSERT INTO public.sends VALUES (1)") {
		if _, err := conn.Exec(s.t.Context(), sql); err != nil {
			s.t.Fatalf("%.200s: %v", sql, err)
		}
	}
	s.pg.Disconnect(s.t, conn)
	s.sends++
	conn = s.pg.Connect(s.t, "postgres")
	defer conn.Close(s.t.Context())
	testenv.Eventually(s.t, "the counters", func() error {
		var counted int
		if err := conn.QueryRow(s.t.Context(), "SELECT pg_stat_get_tuples_inserted('sends'::regclass)").Scan(&counted); err != nil || counted != s.sends {
			return fmt.Errorf("%d of %d: %w", counted, s.sends, err)
		}
		return nil
	})
}

// scrape lets an interval pass in which each group of statements is sent ten times.
func (s *site) scrape(statements ...string) *monitor.Snapshot {
	s.t.Helper()
	if len(statements) > 0 {
		s.send(slices.Repeat(statements, 10)...)
	}
	s.elapsed.Add(int64(scrapeInterval))
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	snapshot := s.monitor.Collect(ctx)
	for _, source := range snapshot.Sources {
		if source.Err != nil {
			s.t.Fatalf("%s: %v", source.Name, source.Err)
		}
	}
	// A round is bounded by the system's clock.
	for range 10 {
		s.inventory.Update(s.t.Context(), snapshot)
	}
	return snapshot
}

// run makes so many scrapes, none of which but the last may have a stalled queue, and returns the last.
func (s *site) run(scrapes int, statements ...string) (snapshot *monitor.Snapshot) {
	s.t.Helper()
	for n := range scrapes {
		if snapshot = s.scrape(statements...); n < scrapes-1 && len(stalled(snapshot)) > 0 {
			s.t.Fatalf("scrape %d of %d: stalled: %v", n+1, scrapes, stalled(snapshot))
		}
	}
	return snapshot
}

func (s *site) expectStalled(snapshot *monitor.Snapshot, want ...string) {
	s.t.Helper()
	if got := stalled(snapshot); !slices.Equal(got, want) || (snapshot.Verdict() == detect.AllClear) != (len(want) == 0) {
		s.t.Fatalf("stalled: %v, want %v; verdict %s; queues %+v", got, want, snapshot.Verdict(), snapshot.Queues)
	}
}

func stalled(snapshot *monitor.Snapshot) (tables []string) {
	for _, q := range snapshot.Queues {
		if q.State == detect.Stalled && q.NeedsAttention() {
			tables = append(tables, fmt.Sprintf("%s.%s %s", q.Schema, q.Table, q.Stall.Reason))
		}
	}
	return tables
}

func tablesOf(snapshot *monitor.Snapshot) (tables []string) {
	for _, q := range snapshot.Queues {
		tables = append(tables, q.Table)
	}
	slices.Sort(tables)
	return tables
}

const (
	createOutbox = "CREATE TABLE outbox (id bigserial PRIMARY KEY, body text, sent_at timestamptz, due timestamptz NOT NULL DEFAULT now())"
	produce      = "INSERT INTO outbox (body) VALUES ('a'), ('b')"
	claim        = "UPDATE outbox SET sent_at = now() WHERE id IN (SELECT id FROM outbox WHERE sent_at IS NULL AND due <= now() ORDER BY id LIMIT 100 FOR UPDATE SKIP LOCKED) RETURNING id"
	readFirst    = "SELECT id, body FROM outbox WHERE sent_at IS NULL ORDER BY id LIMIT 100"
	markSent     = "UPDATE outbox SET sent_at = now() WHERE id > (SELECT max(id) - 2 FROM outbox)"
	stopped      = "public.outbox polls_stopped"
)
