package monitor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

var realTime = flag.Bool("real-time", false, "run the sites' clients in the background, and wait for each second to pass")

// A site is a server with clients, and a monitor that judges it over three seconds. To pass a second, the clients
// make that second's calls and the clock moves on. Before PostgreSQL 15 statistics cannot be flushed, so time is real.
type site struct {
	*testenv.Postgres
	watcher
	// ticks is nil unless time is real.
	ticks   <-chan time.Time
	clients []*client
}

type client struct {
	conn             *pgx.Conn
	perSecond, calls int
	call             func(n int) error
	stopped          bool
}

// sideBySide runs tests at once. In real time they mostly wait, so more run than t.Parallel would allow.
func sideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	slots := make(chan struct{}, 5)
	var running sync.WaitGroup
	for name, test := range tests {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	running.Wait()
}

func newSite(t *testing.T, setup []string, settings ...string) *site {
	pg := testenv.StartPostgres(t, append(settings, "autovacuum=off", "jit=off", "max_parallel_workers_per_gather=0")...)
	pg.Exec(t, "postgres", setup...)
	s := &site{Postgres: pg, watcher: watcher{t: t}}
	if *realTime || pg.Major < 15 {
		s.ticks = time.Tick(time.Second)
	}
	s.watch()
	return s
}

func (s *site) watch(change ...func(*monitor.Options)) {
	s.watcher = watch(s.t, s.MonitorDSN(s.t), append(change, func(o *monitor.Options) {
		if o.Window = 3 * time.Second; s.ticks != nil {
			o.Clock = nil
		}
	})...)
	s.step = time.Millisecond
}

// queueIn is createQueue in a schema of its own.
func queueIn(schema string) []string {
	statements := []string{"CREATE SCHEMA " + schema}
	for _, sql := range createQueue {
		statements = append(statements, strings.Replace(sql, "queue", schema+".queue", 1))
	}
	return statements
}

// every calls step, which uses conn, with a count, so many times a second, until the test ends or stop is called.
func (s *site) every(conn *pgx.Conn, perSecond int, step func(n int) error) (stop func()) {
	if s.ticks == nil {
		c := &client{conn: conn, perSecond: perSecond, call: step}
		s.clients = append(s.clients, c)
		return func() { c.stopped = true }
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	running.Go(func() {
		for n, ticks := 0, time.Tick(time.Second/time.Duration(perSecond)); ctx.Err() == nil; n++ {
			if err := step(n); err != nil {
				s.t.Errorf("a client failed: %v", err)
				return
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return stop
}

// send has a connection send a statement that may depend on the count. Each is parsed anew.
func (s *site) send(conn *pgx.Conn, perSecond int, sql func(n int) string) (stop func()) {
	return s.every(conn, perSecond, func(n int) error {
		_, err := conn.PgConn().Exec(context.Background(), sql(n)).ReadAll()
		return err
	})
}

func (s *site) connect() *pgx.Conn { return s.Connect(s.t, "postgres") }

func always(sql string) func(int) string { return func(int) string { return sql } }

// scrape collects once a second, as a hurried Prometheus would.
func (s *site) scrape() *monitor.Snapshot {
	s.passSecond()
	return s.healthy()
}

func (s *site) passSecond() {
	if s.ticks != nil {
		<-s.ticks
		return
	}
	for _, c := range s.clients {
		if c.stopped {
			continue
		}
		for range c.perSecond {
			if err := c.call(c.calls); err != nil {
				s.t.Fatalf("a client failed: %v", err)
			}
			c.calls++
		}
		repeat(s.t, c.conn, 1, "SELECT pg_stat_force_next_flush()")
	}
	s.advance(time.Second)
}

// settles scrapes until check has been content three times in a row.
func (s *site) settles(check func(*monitor.Snapshot) error) {
	s.t.Helper()
	var last error
	for scrapes, inARow := 0, 0; inARow < 3; scrapes++ {
		snapshot := s.scrape()
		if err := check(snapshot); err != nil {
			last, inARow = err, 0
		} else {
			inARow++
		}
		if scrapes == 40 {
			s.t.Fatalf("the verdict did not settle: %v\n%s", last, describe(snapshot))
		}
	}
}

// staysQuiet requires that nothing needs attention for longer than a finding takes to show.
func (s *site) staysQuiet() {
	s.t.Helper()
	for range 7 {
		if snapshot := s.scrape(); snapshot.NeedsAttention() {
			s.t.Fatalf("a false alarm:\n%s", describe(snapshot))
		}
	}
}

// oneFinding is content with a single finding that check is content with.
func oneFinding(check func(monitor.Finding) bool) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		if len(snapshot.Found) != 1 || len(snapshot.Unexplained) > 0 || !check(snapshot.Found[0]) {
			return errors.New("not the one finding that is wanted")
		}
		return nil
	}
}

func describe(snapshot *monitor.Snapshot) (text string) {
	for _, f := range snapshot.Found {
		text += fmt.Sprintf("%s by %s: %s, %d entries, %+v of %+v, %+v, %+v\n", f.Text.Redacted, f.RoleName, f.Class, f.Entries, f.Window, f.RelationsWork, f.Source, f.Change)
	}
	return text + fmt.Sprintf("unexplained: %+v", snapshot.Unexplained)
}

// stream reads a query's rows so many at a time, as JDBC does with a fetch size.
func stream(ctx context.Context, conn *pgconn.PgConn, sql string, fetchSize uint32) error {
	frontend := conn.Frontend()
	frontend.Send(&pgproto3.Parse{Query: sql})
	frontend.Send(&pgproto3.Bind{})
	for next := []pgproto3.FrontendMessage{&pgproto3.Execute{MaxRows: fetchSize}, &pgproto3.Flush{}}; ; {
		for _, message := range next {
			frontend.Send(message)
		}
		if err := frontend.Flush(); err != nil {
			return err
		}
		for waiting := true; waiting; {
			message, err := conn.ReceiveMessage(ctx)
			switch message := message.(type) {
			case nil:
				return err
			case *pgproto3.ErrorResponse:
				return errors.New(message.Message)
			case *pgproto3.ReadyForQuery:
				return nil
			case *pgproto3.CommandComplete:
				next, waiting = []pgproto3.FrontendMessage{&pgproto3.Sync{}}, false
			case *pgproto3.PortalSuspended:
				waiting = false
			}
		}
	}
}
