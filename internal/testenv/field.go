package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const fieldPassword = "field-password"

// standInCollation is for a server built without ICU. The cases need only a collation that the planner does not take for C.
const standInCollation = `DO $$ BEGIN
	IF to_regcollation('"en-x-icu"') IS NULL THEN CREATE COLLATION pg_catalog."en-x-icu" (locale = 'C.UTF-8'); END IF;
END $$`

// FieldCase is one workload of testdata/field, whose README describes the fields.
type FieldCase struct {
	Name  string   `json:"-"`
	Poll  string   `json:"-"`
	Setup []string `json:"-"`
	Hold  []string `json:"-"`
	// Others are the other statements on the poll's tables.
	Others []string `json:"-"`

	Expect        string    `json:"expect"`
	CauseCode     string    `json:"cause_code"`
	Protocol      string    `json:"protocol"`
	Params        []*string `json:"params"`
	Rate          float64   `json:"rate"`
	ReferenceFix  []string  `json:"reference_fix"`
	Pages         float64   `json:"pages"`
	PagesAfter    float64   `json:"pages_after"`
	MustStillWork string    `json:"must_still_work"`

	Rehearsal *Rehearsal `json:"rehearsal"`
}

// FieldCases returns the cases in dir, by name.
func FieldCases(t testing.TB, dir string) []FieldCase {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "meta.json"))
	if len(paths) == 0 {
		t.Fatalf("%s has no field cases", dir)
	}
	var cases []FieldCase
	for _, path := range paths {
		files := readScenario(t, filepath.Dir(path))
		c := FieldCase{Name: files.Name, Poll: files.Poll, Setup: files.Setup, Hold: files.Hold}
		if others, err := os.ReadFile(filepath.Join(filepath.Dir(path), "others.sql")); !errors.Is(err, fs.ErrNotExist) {
			must(t, "read a field case", err)
			c.Others = strings.Split(strings.TrimSpace(string(others)), "\n")
		}
		meta, err := os.ReadFile(path)
		must(t, "read a field case", err)
		must(t, "read "+path, json.Unmarshal(meta, &c))
		if c.Rate <= 0 {
			t.Fatalf("%s: rate must be more than 0", path)
		}
		cases = append(cases, c)
	}
	return cases
}

// Healthy reports whether the poll should be no finding.
func (c FieldCase) Healthy() bool { return c.Expect == "quiet" }

// LoadedCase is a field case on a server.
type LoadedCase struct {
	FieldCase
	Server *Postgres
	// HolderPID is the backend that ran hold.sql, or 0.
	HolderPID uint32
	// Settings are SET statements that each new client runs first.
	Settings []string
}

// Load creates a database and a role of the case's name, and the case's objects, which that role owns.
// A snapshot that the case needs is held until t ends.
func (c FieldCase) Load(t testing.TB, pg *Postgres) LoadedCase {
	t.Helper()
	name := pgx.Identifier{c.Name}.Sanitize()
	// The role is a superuser only for setup.sql, which may create an extension.
	pg.Exec(t, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN SUPERUSER PASSWORD '%s'", name, fieldPassword),
		fmt.Sprintf("CREATE DATABASE %[1]s OWNER %[1]s", name))
	pg.Exec(t, c.Name, standInCollation)
	loaded := LoadedCase{FieldCase: c, Server: pg}
	runAsOwner := func(statements []string) *pgx.Conn {
		conn := loaded.Connect(t)
		for _, statement := range statements {
			_, err := conn.Exec(t.Context(), statement)
			must(t, statement, err)
		}
		return conn
	}
	if c.Hold != nil {
		loaded.HolderPID = runAsOwner(c.Hold).PgConn().PID()
	}
	pg.Disconnect(t, runAsOwner(c.Setup))
	pg.Exec(t, "postgres", "ALTER ROLE "+name+" NOSUPERUSER")
	return loaded
}

// WithPoll returns the case as a client sees it that sends only the statement, as text and with no settings of its own.
func (c LoadedCase) WithPoll(statement string) LoadedCase {
	c.Poll, c.Protocol, c.Params, c.Settings, c.Others = statement, "simple", nil, nil, nil
	return c
}

// Connect opens a connection of the case's role that lasts until the test ends.
func (c LoadedCase) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	return c.Server.ConnectAs(t, c.Name, fieldPassword, c.Name)
}

// ConnectAs is Connect for another role.
func (pg *Postgres) ConnectAs(t testing.TB, role, password, database string) *pgx.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, pg.DSNAs(role, password, database))
	must(t, "connect as "+role, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// FieldClient sends a case's poll as its application does, on one connection. It is for one goroutine at a time.
type FieldClient struct {
	loaded LoadedCase
	conn   *pgx.Conn
	poll   func(context.Context) error
}

// NewClient connects a client of the case's protocol.
func (c LoadedCase) NewClient(t testing.TB) *FieldClient {
	t.Helper()
	conn := c.Connect(t)
	for _, setting := range c.Settings {
		_, err := conn.Exec(t.Context(), setting)
		must(t, setting, err)
	}
	client := &FieldClient{loaded: c, conn: conn}
	values, args := make([][]byte, len(c.Params)), []any{pgx.QueryExecModeSimpleProtocol}
	for i, param := range c.Params {
		if param != nil {
			values[i] = []byte(*param)
		}
		args = append(args, param)
	}
	switch c.Protocol {
	case "simple":
		client.poll = func(ctx context.Context) error {
			_, err := conn.Exec(ctx, c.Poll, args...)
			return err
		}
	case "extended":
		client.poll = func(ctx context.Context) error {
			return conn.PgConn().ExecParams(ctx, c.Poll, values, nil, nil, nil).Read().Err
		}
	case "prepared":
		_, err := conn.PgConn().Prepare(t.Context(), "poll", c.Poll, nil)
		must(t, "prepare the poll", err)
		client.poll = func(ctx context.Context) error {
			return conn.PgConn().ExecPrepared(ctx, "poll", values, nil, nil).Read().Err
		}
	default:
		t.Fatalf("%s: protocol %q is not simple, extended or prepared", c.Name, c.Protocol)
	}
	return client
}

// PagesPerCall polls ten times, so that the server settles on a plan, and returns the mean pages of the next calls.
// No other client of the case may be running, so the pages are this statement's alone.
func (c *FieldClient) PagesPerCall(t testing.TB) float64 {
	t.Helper()
	const warmUpCalls, measuredCalls = 10, 3
	admin := c.loaded.Server.Connect(t, "postgres")
	defer admin.Close(t.Context())
	totalAfter := func(calls int) (pages float64) {
		for range calls {
			must(t, "poll", c.poll(t.Context()))
		}
		const totalSQL = `SELECT sum(shared_blks_hit + shared_blks_read) FROM pg_stat_statements(false)
			WHERE toplevel AND userid = (SELECT oid FROM pg_roles WHERE rolname = $1)`
		must(t, "read pg_stat_statements", admin.QueryRow(t.Context(), totalSQL, c.loaded.Name).Scan(&pages))
		return pages
	}
	warm := totalAfter(warmUpCalls)
	return (totalAfter(measuredCalls) - warm) / measuredCalls
}

// Poll makes calls at once. The tables' counters then have all but the last, which pg_stat_activity shows.
func (c *FieldClient) Poll(t testing.TB, calls int) {
	t.Helper()
	for n := range calls {
		if n == calls-1 {
			c.flush(t)
		}
		must(t, "poll", c.poll(t.Context()))
	}
}

// PollDuring polls at the case's rate, and sends each of its other statements once a second, while watch runs.
// It returns the share of the rate that the poll reached, which is less than 1 on a machine that cannot keep up.
func (c *FieldClient) PollDuring(t testing.TB, watch func()) (shareOfRate float64) {
	t.Helper()
	for _, statement := range c.loaded.Others {
		other := c.loaded.WithPoll(statement).NewClient(t)
		defer other.Close(t)
		defer other.start(t, 1)()
	}
	// Otherwise the tables' counters would get the pages of earlier calls while they are watched.
	c.flush(t)
	stop := sync.OnceValue(c.start(t, c.loaded.Rate))
	defer stop()
	watch()
	return stop()
}

// start makes calls at a rate until stop, which returns the share of them that there was time for.
func (c *FieldClient) start(t testing.TB, rate float64) (stop func() float64) {
	var polling sync.WaitGroup
	started, stopped, calls := time.Now(), make(chan struct{}), 0.0
	polling.Go(func() {
		// A pause after each call would lower the rate by as much as the machine is slow.
		for ticks := time.Tick(time.Duration(float64(time.Second) / rate)); ; {
			if err := c.poll(t.Context()); err != nil {
				t.Errorf("%s: %v", c.loaded.Poll, err)
				return
			}
			calls++
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	})
	return func() float64 {
		due := time.Since(started).Seconds() * rate
		close(stopped)
		polling.Wait()
		if calls < 0.9*due {
			t.Logf("%s: there was time for only %.0f of %.0f calls", c.loaded.Name, calls, due)
		}
		return min(calls/due, 1)
	}
}

func (c *FieldClient) flush(t testing.TB) {
	_, err := c.conn.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
	must(t, "flush the statistics", err)
}

// Close ends the connection, and with it the plans and advisory locks that it holds.
func (c *FieldClient) Close(t testing.TB) {
	t.Helper()
	c.loaded.Server.Disconnect(t, c.conn)
}
