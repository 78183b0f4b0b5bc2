package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

func TestReferences(t *testing.T) {
	for _, c := range []struct{ sql, relations, functions string }{
		{`SELECT count(*), s.F(a) FROM A x, ONLY db.s."B" AS y JOIN c ON g(x.a, y.b), a WHERE z IN (1) ORDER BY p, q`, "a s.B c", "count s.f g"},
		{"SELECT * FROM (a JOIN b USING (id, k)), LATERAL f(a.x) u(v), (SELECT p, q FROM c) w(p, q), d", "a b c d", "f"},
		{"SELECT * FROM (VALUES (1), (x)) v, ROWS FROM (f(1), g(2)) r, unnest(ARRAY[p, q]) WITH ORDINALITY o(a, n), t", "t", "f g unnest"},
		{"SELECT extract(epoch FROM a), substring(b FROM c), d IS NOT DISTINCT FROM e, x::vector(3) FROM t", "t", "substring"},
		{"SELECT sum(a) FILTER (WHERE b) OVER (ORDER BY c), coalesce(d), t.from FROM t WHERE EXISTS (TABLE u)", "t u", "sum"},
		{"SELECT 1 FROM t, u FOR NO KEY UPDATE OF t, x SKIP LOCKED; SELECT 1 FROM v FOR UPDATE SKIP LOCKED", "t u v", ""},
		{"WITH c (a) AS MATERIALIZED (SELECT 1 FROM t), d AS (TABLE c) UPDATE ONLY u SET a = 1, b = 2 FROM c, d, s.c", "t u s.c", ""},
		{"WITH t AS (SELECT * FROM t) SELECT * FROM t", "t", ""},
		{"WITH RECURSIVE r AS (SELECT 1 FROM t, r) SELECT * FROM r", "t", ""},
		{"SELECT * FROM (WITH c AS (SELECT 1) TABLE c) x, c", "c", ""},
		{"INSERT INTO t (a, b) VALUES (f(), 1), (2, 3) ON CONFLICT (a) DO UPDATE SET b = 1, c = 2 RETURNING a, b", "t", "f"},
		{"DELETE FROM t USING u, v JOIN w USING (id) RETURNING a, b", "t u v w", ""},
		{"MERGE INTO t USING u ON a = b WHEN MATCHED THEN UPDATE SET a = 1, b = 2 WHEN NOT MATCHED THEN INSERT (a) VALUES (1)", "t u", ""},
		{"SELECT * FROM update, copy, values JOIN delete ON true", "update copy values delete", ""},
		{"TRUNCATE TABLE t, u; COPY v (a) FROM stdin", "t u v", ""},
		{"CALL s.p('FROM x') -- FROM y", "", "s.p"},
		{`DECLARE n numeric(9,2); BEGIN SELECT a, b INTO STRICT x, y FROM t; FETCH NEXT FROM cur INTO x;
			FOR r IN SELECT * FROM u LOOP PERFORM f(r), z FROM v; END LOOP;
			IF (g()) THEN UPDATE w SET a = 1; END IF; EXECUTE q USING x, y; RETURN QUERY (SELECT 1); END`, "t u v w", "f g"},
		{"DO LANGUAGE 'plpgsql' $$ BEGIN DELETE FROM t WHERE a = 'FROM x'; END $$", "t", ""},
		{"DO 'BEGIN PERFORM f(''FROM x'') FROM t; END'", "t", "f"},
		{`DO E'BEGIN PERFORM f(\'FROM x\')\nFROM t; END'`, "t", "f"},
	} {
		relations, functions := References(c.sql)
		if spell(relations) != c.relations || spell(functions) != c.functions {
			t.Errorf("%s\n got %q and %q\nwant %q and %q", c.sql, spell(relations), spell(functions), c.relations, c.functions)
		}
	}
}

func TestReferencesAreBounded(t *testing.T) {
	var sql strings.Builder
	for i := range 200 {
		fmt.Fprintf(&sql, "SELECT f%d() FROM t%d;", i, i)
	}
	if relations, functions := References(sql.String()); len(relations) != 64 || len(functions) != 64 {
		t.Errorf("%d relations and %d functions, want 64 of each", len(relations), len(functions))
	}
}

func spell(names []Name) string {
	var spelt []string
	for _, name := range names {
		spelt = append(spelt, strings.TrimPrefix(name.Schema+"."+name.Name, "."))
	}
	return strings.Join(spelt, " ")
}
