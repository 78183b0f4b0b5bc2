package query

import (
	"slices"
	"strings"
	"testing"
)

func TestConditionsInSQLFunctions(t *testing.T) {
	checkScans(t, testCatalog(
		function("FUNCTION app.named(s text, n int DEFAULT 7) RETURNS int LANGUAGE sql AS $$ SELECT 1; SELECT id FROM jobs WHERE status = s AND a = $2 $$", "text", "integer"),
		function("FUNCTION app.shadowed(a int) RETURNS int LANGUAGE sql AS $$ SELECT id FROM jobs WHERE a = shadowed.a $$", "integer"),
		function("FUNCTION app.atomic(s text) RETURNS int LANGUAGE sql BEGIN ATOMIC DELETE FROM app.jobs WHERE done; SELECT a FROM app.owners WHERE name = atomic.s; END", "text"),
		function("FUNCTION app.returned() RETURNS int LANGUAGE sql RETURN (SELECT id FROM app.jobs WHERE done)"),
		function("FUNCTION app.outer() RETURNS int LANGUAGE sql AS $$ SELECT named('deep') $$"),
		inlinable(function("FUNCTION app.waiting(s text) RETURNS TABLE(n int) LANGUAGE sql AS $$ SELECT id FROM jobs WHERE status = s $$", "text"), "n"),
	), [][2]string{
		{"SELECT named('x', 1)", "jobs: status = 'x' AND a = '1'"},
		{"SELECT named('x')", "jobs: status = 'x' AND a = '7'"},
		{"SELECT named(n => 2, s => 'y')", "jobs: status = 'y' AND a = '2'"},
		{"SELECT named(lower($1), NULL)", "jobs: status = $1 AND a = $2"},
		{"SELECT shadowed(3)", "jobs: a = '3'"},
		{"SELECT atomic('x')", "jobs: done; owners: name = 'x'"},
		{"SELECT returned()", "jobs: done"},
		{"SELECT app.outer()", "jobs: status = 'deep' AND a = '7'"},
		{"SELECT other.named('x')", ""},
		{"SELECT FROM waiting('x') w WHERE w.n > 5 ORDER BY n LIMIT 1", "jobs: status = 'x' AND id > 5 by id [limited]"},
		{"SELECT FROM waiting('x') WITH ORDINALITY w WHERE w.n > 5", "jobs: status = 'x'"},
	})
}

func TestConditionsInPLpgSQL(t *testing.T) {
	checkScans(t, testCatalog(
		function(`FUNCTION app.typed(p app.phase, VARIADIC more app.phase[]) RETURNS SETOF app.jobs LANGUAGE plpgsql AS $$
			DECLARE job app.jobs%ROWTYPE; n jobs.id%TYPE := 0; wanted CONSTANT app.phase NOT NULL DEFAULT 'new'; ids bigint[];
			BEGIN
				SELECT * INTO job FROM jobs WHERE phase = p AND id > n ORDER BY due LIMIT 1;
				ids[1] := job.id;
				RETURN QUERY UPDATE jobs SET phase = wanted WHERE id = job.id RETURNING *;
			END $$`, "app.phase", "app.phase[]"),
		function(`FUNCTION app.looped(text, OUT total int) RETURNS int LANGUAGE plpgsql AS $$
			DECLARE r record; who ALIAS FOR $1; c CURSOR FOR SELECT FROM jobs WHERE done;
			BEGIN
				FOR r IN SELECT a FROM owners WHERE name = who LOOP total := (SELECT count(*) FROM jobs WHERE a = r.a); END LOOP;
			END $$`, "text"),
		function("FUNCTION app.listed() RETURNS TABLE(n bigint) LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT id FROM jobs WHERE done; END $$"),
		function("FUNCTION app.paired() RETURNS TABLE(n bigint, p app.phase) LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT id, phase FROM jobs WHERE done; END $$"),
		function("PROCEDURE app.drain(OUT n int, IN s text) LANGUAGE plpgsql AS $$ BEGIN DELETE FROM jobs WHERE status = s; COMMIT; END $$", "text"),
	), [][2]string{
		{"SELECT typed('retry', 'new')", "jobs: phase = 'retry' AND id > $2 by due [limited]; jobs: id = $2"},
		{"SELECT looped('x')", "jobs: a = $1 [aggregated]; owners: name = $1; jobs: done"},
		{"SELECT listed(), paired()", "jobs: done; jobs: done"},
		{"CALL drain(NULL, 'x')", "jobs: status = 'x'"},
		{"DO $$ BEGIN IF x THEN PERFORM 1 FROM jobs WHERE done; END IF; END $$", "jobs: done"},
		{"DO $$ BEGIN FOR i IN 1..3 LOOP PERFORM FROM jobs WHERE a = i; END LOOP; CALL drain(n, 'y'); END $$", "jobs: a = $1; jobs: status = 'y'"},
	})
}

func TestAFunctionsVariablesBecomeParams(t *testing.T) {
	f := function("FUNCTION app.f(s text) RETURNS void LANGUAGE plpgsql AS $$ DECLARE p app.phase; BEGIN DELETE FROM jobs WHERE status = s AND phase = p; END $$", "text")
	s := mustRead(t, Source{SQL: "SELECT f($1)", Values: []Value{{Text: "x"}}}, testCatalog(f))
	inner := s.Queries[1]
	if !s.Queries[0].CallsQueries || inner.Function != f || inner.Params[0].Value.Text != "x" || !slices.Equal(inner.ParamTypes(false), []string{"text", "app.phase"}) {
		t.Errorf("%+v has the types %q", inner, inner.ParamTypes(false))
	}
}

func TestWhatCannotBeReadIsAGap(t *testing.T) {
	catalog := testCatalog(
		function("FUNCTION app.dynamic() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT 1'; END $$"),
		function("FUNCTION app.broken() RETURNS void LANGUAGE sql AS $$ SELECT 1 's3cr3t' $$"),
		function("FUNCTION app.endless() RETURNS int LANGUAGE sql AS $$ SELECT endless() + endless() $$"),
	)
	for sql, want := range map[string]string{
		"SELECT dynamic(), dynamic()":        "app.dynamic runs dynamic SQL",
		"SELECT broken()":                    "app.broken could not be parsed",
		"SELECT endless()":                   "through too many others",
		"DO LANGUAGE plperl $$ BEGIN END $$": "not written in PL/pgSQL",
		"DO $$ BEGIN " + strings.Repeat("PERFORM FROM jobs;", maxQueries+1) + " END $$": "too many queries",
	} {
		if gaps := mustRead(t, Source{SQL: sql}, catalog).Gaps; len(gaps) != 1 || !strings.Contains(gaps[0], want) || strings.Contains(gaps[0], "s3cr3t") {
			t.Errorf("%s: gaps %q", sql, gaps)
		}
	}
}
