package sandbox_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

const jobRows = 6000

type database struct {
	server *postgres.Server
	conn   *pgx.Conn
}

// TestOnAServer shares one server, which no case changes.
func TestOnAServer(t *testing.T) {
	pg := testenv.StartPostgres(t, "autovacuum=off", "max_parallel_workers_per_gather=0")
	pg.Exec(t, "postgres",
		`CREATE TABLE jobs (id int PRIMARY KEY, stand int NOT NULL, lane int NOT NULL, owner int NOT NULL, note text, padding text)`,
		`INSERT INTO jobs SELECT n, 2, n % 7, n, repeat('n', n % 40), repeat('p', 250) FROM generate_series(1, 6000) n`,
		`CREATE INDEX "Jobs by owner" ON jobs (owner) WHERE stand = 2`,
		`VACUUM ANALYZE jobs`)
	server, err := postgres.NewServer(postgres.Credentials{DSN: pg.DSN("postgres")})
	must(t, err)
	t.Cleanup(server.Close)
	d := database{server, pg.Connect(t, "postgres")}

	t.Run("a copy reads as the real table does", d.copyReadsAlike)
	t.Run("a copy leaves nothing behind", d.copyLeavesNothing)
	t.Run("a large table is sampled", d.copyIsSampled)
	t.Run("unknown values are found", d.reproduceFindsValues)
	t.Run("a profile has its own catalog", d.profileHasItsOwnCatalog)
	t.Run("search in one situation", d.searchInOneSituation)
	t.Run("search with an addition", d.searchWithAnAddition)
	t.Run("search in several situations", d.searchInSeveralSituations)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d database) subject(t *testing.T, sql string) *diagnose.Subject {
	t.Helper()
	s, err := diagnose.FromFile(t.Context(), d.server, monitor.Options{}, input.SQLFile{SQL: sql}, nil)
	must(t, err)
	return s
}

func (d database) text(t *testing.T, sql string) (text string) {
	t.Helper()
	must(t, d.conn.QueryRow(t.Context(), sql).Scan(&text))
	return text
}

func onCopy(t *testing.T, s *diagnose.Subject, use func(context.Context, *sandbox.Copy)) {
	t.Helper()
	must(t, s.Sandbox(t.Context(), sandbox.DefaultLimits(), func(ctx context.Context, box *sandbox.Sandbox) error {
		c, err := box.Copy(ctx)
		if err == nil {
			use(ctx, c)
		}
		return err
	}))
}

// read parses another statement with a subject's catalog.
func read(t *testing.T, s *diagnose.Subject, sql string) *query.Query {
	t.Helper()
	statement, err := query.Read(query.Source{SQL: sql}, s.Catalog())
	must(t, err)
	return statement.Queries[0]
}

// situationOf has the query's call at the cost that it has on the real table.
func situationOf(ctx context.Context, t *testing.T, c *sandbox.Copy, q *query.Query) *sandbox.Situation {
	t.Helper()
	m, err := c.Sandbox.Measure(ctx, q)
	must(t, err)
	b, err := c.Reproduce(ctx, q, sandbox.Observed{Pages: m.Pages, Rows: m.Rows})
	must(t, err)
	if !b.Reproduced() {
		t.Fatalf("%s costs %v pages, but %v on the copy", q.Text, m.Pages, b.Pages)
	}
	return c.Situation(b)
}

func index(t *testing.T, s *diagnose.Subject, definition string) fix.Candidate {
	t.Helper()
	table := s.Catalog().Roots()[0]
	i, err := query.ReadIndex("CREATE INDEX ON jobs "+definition, table, s.Catalog())
	must(t, err)
	return fix.Candidate{Indexes: []fix.NewIndex{{Table: table, Index: i}}}
}
