package diagnose_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/report"
)

const shapesTable = `CREATE TABLE shapes AS SELECT n AS id, int4range(n, n + 1) AS span, ARRAY[n] AS tags, jsonb_build_object('n', n) AS doc,
	'{}'::json AS result, ARRAY['{}'::json] AS results, point(n, n) AS place, n::text::xid AS writer, ('label ' || n % 10)::varchar(40) AS label
	FROM generate_series(1, 8000) n`

func (b bench) fixFor(t *testing.T, dsn, sql string) (*report.Fix, []string) {
	t.Helper()
	r, err := b.explain(sql, func(o *explain.Options) { o.Server.Credentials.DSN = dsn })
	if err != nil || len(r.Findings) != 1 || r.Findings[0].Fix == nil {
		t.Fatalf("%s: want one finding with a fix, got %v: %s", sql, err, dump(r))
	}
	return r.Findings[0].Fix, r.Findings[0].Notes
}

func TestTheCatalogsChooseTheKindOfIndex(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", shapesTable, "CREATE SCHEMA extensions", "CREATE EXTENSION pg_trgm SCHEMA extensions", "VACUUM ANALYZE shapes")
	app := b.Connect(t, "postgres")
	for condition, want := range map[string]string{
		"span && int4range(-9, -5)":    "USING gist (span)",
		"-5 <@ span":                   "USING gist (span)",
		"tags @> ARRAY[-1]":            "USING gin (tags)",
		"doc ?| ARRAY['x', 'y']":       "USING gin (doc)",
		"place <@ box '(-9,-9),(0,0)'": "USING gist (place)",
		"writer = '99999'":             "USING hash (writer)",
		"label ILIKE '%refund%'":       "USING gin (label extensions.gin_trgm_ops)",
		"result IS NULL":               "(id) WHERE result IS NULL",
		"results IS NULL":              "(id) WHERE results IS NULL",
		"place IS NULL":                "(id) WHERE place IS NULL",
	} {
		poll := "SELECT id FROM shapes WHERE " + condition
		f, _ := b.fixFor(t, b.readerDSN, poll)
		if f.Status != "proved" || !strings.Contains(strings.Join(f.SQL, " "), want) {
			t.Errorf("%s: want %s, got %s", condition, want, dump(f))
			continue
		}
		if execute(t, app, f.SQL...); pagesOf(t, app, poll) > 20 {
			t.Errorf("%s: %v does not cure it", condition, f.SQL)
		}
		execute(t, app, f.Undo...)
	}
}

func TestAProofLeavesNoExtension(t *testing.T) {
	t.Parallel()
	const poll = "SELECT id FROM shapes WHERE label LIKE '%refund%'"
	b := newBench(t)
	b.Exec(t, "postgres", shapesTable, "VACUUM ANALYZE shapes", "CREATE SEQUENCE fired", "GRANT USAGE ON SEQUENCE fired TO PUBLIC",
		"CREATE FUNCTION fire() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('public.fired'); END $$")
	app := b.Connect(t, "postgres")
	var f *report.Fix
	for _, c := range []struct{ setup, whyNot string }{
		{"SELECT", "the role may not"},
		{"GRANT CREATE ON DATABASE postgres TO reader", ""},
		{"CREATE EVENT TRIGGER audit ON ddl_command_end WHEN TAG IN ('CREATE FUNCTION') EXECUTE FUNCTION fire()", "event trigger"},
	} {
		execute(t, app, c.setup)
		var notes []string
		f, notes = b.fixFor(t, b.readerDSN, poll)
		if len(f.SQL) < 2 || !strings.Contains(f.SQL[1], "USING gin (label public.gin_trgm_ops) WITH (fastupdate = off)") ||
			f.SQL[0] != "CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA public;" || (f.Status == "proved") != (c.whyNot == "") || !strings.Contains(dump(notes), c.whyNot) {
			t.Errorf("after %s: %s %q", c.setup, dump(f), notes)
		}
		var changed bool
		if err := app.QueryRow(t.Context(), "SELECT is_called OR EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_trgm') FROM fired").Scan(&changed); err != nil || changed {
			t.Fatalf("after %s, the proof changed the database: %v", c.setup, err)
		}
	}
	if execute(t, app, f.SQL...); pagesOf(t, app, poll) > 20 {
		t.Errorf("%v does not cure it", f.SQL)
	}
	execute(t, app, f.Undo...)
}
