package sqltext

import "testing"

func TestTraitsOf(t *testing.T) {
	for sql, want := range map[string]Traits{
		"SELECT a FROM t ORDER BY a":     {Selects: true, Unfiltered: true},
		"SELECT count(*) FROM t":         {Selects: true},
		"SELECT a FROM ONLY s.t WHERE b": {Selects: true},
		"SELECT a FROM t, u":             {Selects: true},
		"WITH u AS (UPDATE t SET a = 1 RETURNING a) INSERT INTO v SELECT a FROM u": {Selects: true},
		"INSERT INTO t SELECT a FROM t":                                            {Selects: true},
		"INSERT INTO t SELECT a FROM unnest($1) a":                                 {},
		"INSERT INTO t VALUES (extract(epoch FROM now()), 1)":                      {},
		"FETCH 10 FROM c": {Cursor: true},
		"":                {},
	} {
		relations, _ := References(sql)
		got := TraitsOf(sql, relations)
		if got.Names = ""; got != want {
			t.Errorf("%s: got %+v, want %+v", sql, got, want)
		}
	}
}

func TestMoveSchema(t *testing.T) {
	const sql = `SELECT A.t.x, 'a.t', b.a.c FROM "a".t /* a.t */`
	for to, want := range map[string]string{
		"":    `SELECT t.x, 'a.t', b.a.c FROM t /* a.t */`,
		`T "`: `SELECT "T """.t.x, 'a.t', b.a.c FROM "T """.t /* a.t */`,
	} {
		if got := MoveSchema(sql, "a", to); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzTraitsAndSchemas(f *testing.F) {
	f.Add(`INSERT INTO a.t SELECT "x" FROM ONLY a.u -- a.b`)
	f.Fuzz(func(t *testing.T, sql string) {
		relations, _ := References(sql)
		TraitsOf(sql, relations)
		if got := ReplaceSchemas(sql, func(name Name) string { return name.Schema }); got != sql {
			t.Errorf("keeping every schema gave %q", got)
		}
	})
}
