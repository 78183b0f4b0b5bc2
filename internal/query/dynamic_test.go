package query

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// dynamicCatalog has app.f(t text, n int) with the given body, and helpers for it to call.
func dynamicCatalog(source string) *stats.Catalog {
	catalog := testCatalog(
		function("FUNCTION app.f(t text, n int) RETURNS SETOF int LANGUAGE plpgsql AS "+sqltext.QuoteLiteral(source), "text", "integer"),
		function("FUNCTION app.plural(x text) RETURNS text LANGUAGE sql AS $$ SELECT x || 's' $$", "text"),
		function("FUNCTION app.held(x text) RETURNS text LANGUAGE plpgsql AS $$ DECLARE y text := x || 's'; BEGIN RETURN y; END $$", "text"),
		function("FUNCTION app.either(x text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN IF random() > 0.5 THEN RETURN x; END IF; RETURN x || 's'; END $$", "text"),
	)
	for _, name := range []string{"format", "concat", "quote_ident", "quote_literal"} {
		catalog.Functions = append(catalog.Functions, &stats.Function{Name: sqltext.Name{Schema: "pg_catalog", Name: name}, Builtin: true, Variadic: true})
	}
	return catalog
}

var dynamicBodies = map[string]string{
	`BEGIN EXECUTE 'SELECT FROM jobs WHERE done'; END`:                                                                  "jobs: done",
	`BEGIN EXECUTE 'SELECT FROM ' || quote_ident(t || 's') || ' WHERE status = ' || quote_literal('it''s'); END`:        "jobs: status = 'it''s'",
	`BEGIN EXECUTE format('SELECT FROM %2$I WHERE a %% 2 = %s AND status = %1$L', $1, plural(t), n); END`:               "jobs: (a % 2) = 3 AND status = 'job'",
	`BEGIN RETURN QUERY EXECUTE concat('SELECT id FROM ', held(t), ' WHERE a = $1 AND b = $2') USING n, n + 1; END`:     "jobs: a = '3' AND b = $2",
	`DECLARE s text; q text := t || 's'; BEGIN s := format('DELETE FROM %I WHERE a = %L', q, random()); EXECUTE s; END`: "jobs: a = $1",
	`DECLARE r record; BEGIN FOR r IN EXECUTE 'SELECT FROM jobs; SELECT FROM owners' LOOP END LOOP; END`:                "jobs:; owners:",

	// The text of each of these is not certain.
	`BEGIN t := t || 's'; EXECUTE 'SELECT FROM ' || t; END`:                                                "",
	`DECLARE s text := 'jobs'; BEGIN SELECT 'owners' INTO s; EXECUTE 'SELECT FROM ' || s; END`:             "",
	`DECLARE s text; BEGIN IF n > 1 THEN s := 'WHERE done'; END IF; EXECUTE concat('TABLE jobs ', s); END`: "",
	`DECLARE s text; BEGIN EXECUTE concat('SELECT FROM jobs ', s); s := 'WHERE done'; END`:                 "",
	`DECLARE s text := 'jobs'; BEGIN DECLARE s text; BEGIN EXECUTE 'TABLE ' || s; END; END`:                "",
	`DECLARE s text := 'jobs'; BEGIN CALL p(s); EXECUTE 'TABLE ' || s; END`:                                "",
	`DECLARE s varchar(3) := 'jobs'; BEGIN EXECUTE 'TABLE ' || s; END`:                                     "",
	`BEGIN EXECUTE 'TABLE ' || either(t); END`:                                                             "",
	`BEGIN EXECUTE format('SELECT FROM jobs WHERE a = %s', random()); END`:                                 "",
	`BEGIN EXECUTE format('TABLE %5s', 'jobs'); END`:                                                       "",
	`BEGIN EXECUTE format('TABLE %I'); END`:                                                                "",
	`BEGIN EXECUTE 'TRUNCATE jobs'; END`:                                                                   "",
}

func TestDynamicSQLIsFollowedIfItsTextIsConstant(t *testing.T) {
	for source, want := range dynamicBodies {
		s := mustRead(t, Source{SQL: "SELECT f($1, 3)", Values: []Value{{Text: "job"}}, Deep: true}, dynamicCatalog(source))
		if gap := strings.Contains(strings.Join(s.Gaps, ""), "dynamic SQL"); describe(s) != want || gap != (want == "") {
			t.Errorf("%s\n got %s\nwant %s\ngaps %q", source, describe(s), want, s.Gaps)
		}
	}
	if s := mustRead(t, Source{SQL: "SELECT f($1, 3)", Deep: true}, dynamicCatalog("BEGIN EXECUTE 'TABLE ' || t; END")); len(s.Gaps) != 1 {
		t.Errorf("without the value: gaps %q", s.Gaps)
	}
}

func FuzzDeepRead(f *testing.F) {
	for source := range dynamicBodies {
		f.Add(source)
	}
	f.Add("BEGIN IF TG_OP = 'UPDATE' AND NEW.a <> OLD.a THEN UPDATE owners SET (a, name) = (SELECT id, status FROM changed) WHERE a = NEW.a; END IF; RETURN NEW; END")
	f.Add("BEGIN NEW.status := TG_ARGV[0]; INSERT INTO jobs SELECT NEW.*; DELETE FROM jobs WHERE id = OLD.id; RETURN NULL; END")
	f.Fuzz(func(t *testing.T, source string) {
		catalog := dynamicCatalog(source)
		catalog.Functions = append(catalog.Functions, function("FUNCTION app.t() RETURNS trigger LANGUAGE plpgsql AS "+sqltext.QuoteLiteral(source)))
		catalog.Targets = catalog.Relations
		catalog.Targets[0].Fires = []stats.Trigger{{
			Name: "t", Function: appName("t"),
			SQL: "CREATE TRIGGER t BEFORE UPDATE OR DELETE ON app.jobs REFERENCING NEW TABLE AS changed FOR EACH ROW EXECUTE FUNCTION app.t('x')",
		}}
		for _, sql := range []string{"SELECT f('job', 3)", "UPDATE jobs SET status = 'x' WHERE done"} {
			if err := exercise(t, Source{SQL: sql, Deep: true}, catalog); err != nil {
				t.Errorf("a function's body must be a gap at worst: %v", err)
			}
		}
	})
}
