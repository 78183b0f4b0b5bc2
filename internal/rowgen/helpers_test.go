package rowgen

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

const finishedRows, waitingRows = 3000, 300

// A database is a Server on a real one.
type database struct {
	t      *testing.T
	conn   *pgx.Conn
	server *postgres.Server
}

func startDatabase(t *testing.T) *database {
	pg := testenv.StartPostgres(t)
	server, err := postgres.NewServer(postgres.Credentials{DSN: pg.DSN("postgres")})
	must(t, err)
	t.Cleanup(server.Close)
	return &database{t, pg.Connect(t, "postgres"), server}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d *database) Value(sql string) (text string, ok bool) {
	var value *string
	if err := d.conn.QueryRow(d.t.Context(), "SELECT ("+sql+")::text", pgx.QueryExecModeSimpleProtocol).Scan(&value); err != nil || value == nil {
		return "", err == nil
	}
	return *value, true
}

func (*database) Safe(string) bool { return true }

func (d *database) exec(t *testing.T, sql string) {
	t.Helper()
	if _, err := d.conn.Exec(d.t.Context(), sql); err != nil {
		t.Fatal(sql, err)
	}
}

func (d *database) count(t *testing.T, sql string) (n int) {
	t.Helper()
	must(t, d.conn.QueryRow(d.t.Context(), "SELECT count(*) FROM ("+sql+") counted", pgx.QueryExecModeSimpleProtocol).Scan(&n))
	return n
}

func (d *database) insert(t *testing.T, inserts []Insert) {
	t.Helper()
	for _, i := range inserts {
		d.exec(t, "INSERT INTO "+i.Table.SQLName()+" "+i.SQL)
	}
}

// load replaces the schema, and completes the options for a poll on it.
func (d *database) load(t *testing.T, setup, poll string, options Options) Options {
	t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	d.exec(t, "DISCARD TEMP; DROP SCHEMA public CASCADE; CREATE SCHEMA public; "+setup)
	var tables []stats.OID
	must(t, d.conn.QueryRow(ctx, "SELECT array_agg(oid::int8 ORDER BY oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')", pgx.QueryExecModeExec).Scan(&tables))
	catalog := &stats.Catalog{SearchPath: []string{"public"}}
	must(t, d.server.WithConn(ctx, func(session *postgres.Session) (err error) {
		catalog.Relations, err = session.Relations(ctx, tables)
		return err
	}))
	options.Catalog, options.Finished, options.Waiting, options.Existing = catalog, finishedRows, waitingRows, map[*stats.Relation]Existing{}
	for n, root := range catalog.Roots() {
		name := fmt.Sprint("pg_temp.existing_", n)
		d.exec(t, fmt.Sprintf("CREATE TABLE %s AS SELECT row_number() OVER () - 1 AS %s, * FROM %s", name, RowNumber, root.SQLName()))
		options.Existing[root] = Existing{name, d.count(t, "TABLE "+name)}
	}
	statement, err := query.Read(query.Source{SQL: poll}, catalog)
	must(t, err)
	call := Call{Query: statement.Queries[0]}
	for _, p := range call.Params {
		call.Values, call.Types = append(call.Values, query.Value{Text: "1"}), append(call.Types, p.LikelyType)
	}
	must(t, call.Infer(options, "2020-01-01"))
	options.Calls = []Call{call}
	return options
}

func (d *database) plan(t *testing.T, options Options) *Plan {
	t.Helper()
	plan, err := New(d, options)
	must(t, err)
	return plan
}
