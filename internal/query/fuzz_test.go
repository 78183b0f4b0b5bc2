package query

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// exercise does to a statement what a diagnosis does.
func exercise(t testing.TB, source Source, catalog *stats.Catalog) error {
	s, err := Read(source, catalog)
	if err != nil {
		return err
	}
	for _, q := range s.Queries {
		q.Uses()
		q.ParamTypes(true)
		sql, _ := q.ReadOnly(catalog).SQL(StandIns{Relations: map[sqltext.Name]string{appName("jobs"): "t1"}})
		if tree, err := parse(sql); err == nil && (&Query{tree: tree}).WritesOrLocks() {
			t.Errorf("not read-only: %s", sql)
		}
	}
	for _, scan := range s.Scans()[:min(len(s.Scans()), 3)] {
		scan.Where.Implies(scan.Where.KeepOnly(func(t *Predicate) bool { return t.Immutable }))
		rewrites := []*Rewrite{scan.OrderBy(Key{SQL: "id"})}
		for _, test := range scan.Where.Predicates() {
			if rewrites = append(rewrites, test.Rewrite); slices.ContainsFunc(sqltext.Tokens(test.SQL), func(t sqltext.Token) bool { return t.Is(";") }) {
				t.Errorf("more than an expression: %s", test.SQL)
			}
		}
		if rewrites = slices.DeleteFunc(rewrites, func(r *Rewrite) bool { return r == nil }); len(rewrites) > 0 && !scan.Query.Inner {
			_, _ = s.Rewritten(rewrites)
		}
	}
	return nil
}

func FuzzRead(f *testing.F) {
	for _, sql := range placesInSQL {
		f.Add(strings.ReplaceAll(strings.ReplaceAll(sql, "@", "(a)"), " t ", " jobs "))
	}
	f.Add("WITH d AS (SELECT id FROM app.jobs j JOIN owners USING (a) WHERE CAST(phase AS text) IN ('new', $1) OR NOT done ORDER BY 1 FOR UPDATE) DELETE FROM jobs USING d")
	f.Add("SELECT min(a::numeric(1,2)[]) FROM jobs WHERE a BETWEEN (1 AND ] CASE")
	f.Add("SELECT * FROM jobs WHERE phase::text = 'new' AND (a, b) > ($1, $2) AND a + $3 = ANY ('{1}') AND ROW() = ROW() LIMIT 1")
	f.Add("DECLARE r app.jobs%ROWTYPE; x int[]; BEGIN x[1] := p; FOR r IN SELECT * FROM jobs WHERE a = r.a LOOP RETURN NEXT $1; END LOOP; END")
	f.Add("CREATE INDEX i ON jobs (lower(status) DESC) INCLUDE (b) WHERE a = $1 AND NOT done")
	f.Add("CREATE FUNCTION f(p int, OUT q int) BEGIN ATOMIC SELECT FROM jobs WHERE a = p; END")
	f.Add("FOR VALUES FROM (MINVALUE, 1) TO ('2030-01-01', MAXVALUE)")
	f.Add("a IN (1, 2) AND status LIKE 'x%' OR (due, id) IS NULL")
	f.Fuzz(func(t *testing.T, text string) {
		catalog := testCatalog()
		source := Source{SQL: text, Values: []Value{{Text: "x"}, {Null: true}}, OtherCalls: []string{strings.ReplaceAll(text, "1", "2")}}
		_ = exercise(t, source, catalog)
		_ = exercise(t, Source{SQL: "SELECT FROM jobs WHERE " + text}, catalog)
		_ = exercise(t, Source{SQL: "SELECT * FROM v WHERE a = 1"}, withView(testCatalog(), "v", text))
		_, _ = UsesOf(text)
		_, _ = ReadIndex(text, catalog.Relations[0], catalog)
		_, _ = ReadPartitionBound(text)
		_, _ = OnCopy(text, "i", "t")
		ReadCheck(text, catalog.Relations[0], catalog)
		for _, language := range []string{"sql", "plpgsql"} {
			f := inlinable(function("FUNCTION app.f(p int) RETURNS SETOF int LANGUAGE "+language+" AS "+sqltext.QuoteLiteral(text), "integer"))
			for _, f.SQL = range []string{f.SQL, text} {
				_, _ = UsesOfFunction(f)
				_ = exercise(t, Source{SQL: "SELECT f(p => 1) FROM f(2)"}, testCatalog(f))
			}
		}
	})
}
