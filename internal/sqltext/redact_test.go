package sqltext

import (
	"math"
	"testing"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct{ sql, want string }{
		{"\uFEFF SELECT\r\n\ta/* c */FROM t -- d\n WHERE b=$1 AND c='x' ", "SELECT a FROM t WHERE b=$1 AND c=?"},
		{"SELECT -7, a-1, a>=- 7, 0xFF, true, NULL", "SELECT ?, a-?, a>= ?, ?, ?, NULL"},
		{"SELECT a IS NOT TRUE, b IS NULL", "SELECT a IS NOT TRUE, b IS NULL"},
		{"SELECT interval'1 day', j?'k', 'a'||b", "SELECT interval ?, j? ?, ? ||b"},
		{"SELECT a, 5 FROM t GROUP BY 1, f(b, 7), 3 ORDER BY 2 DESC, 4 + a, 123456 LIMIT 9", "SELECT a, ? FROM t GROUP BY 1, f(b, ?), 3 ORDER BY 2 DESC, ? + a, ? LIMIT ?"},
		{"SELECT rank() OVER (ORDER BY 7), 8 ORDER BY 1; SELECT a, 9", "SELECT rank() OVER (ORDER BY ?), ? ORDER BY 1; SELECT a, ?"},
		{"SELECT 1::numeric(10,2), CAST(a AS varchar(20)), text(42)", "SELECT ?::numeric(10,2), CAST(a AS varchar(20)), text(?)"},
		{"DO $b$ BEGIN PERFORM 'x'; END $b$", "DO ?"},
		{"SELECT \"a\nb\", c\u202e, \xff", `SELECT "a\x0ab", c\u202e, \xff`},

		{"ALTER ROLE r PASSWORD 'secret'", "ALTER ROLE r PASSWORD ?"},
		{`create user r with encrypted password "secret" login`, "create user r with encrypted password ? …"},
		{"ALTER USER r PASSWORD se;cr-et", "ALTER USER r PASSWORD ? …"},
		{"ALTER USER r PASSWORD 'it's secret'", "ALTER USER r PASSWORD ? …"},
		{"CREATE USER r IDENTIFIED BY secret", "CREATE USER r IDENTIFIED BY ?"},
		{`CREATE USER MAPPING FOR r SERVER s OPTIONS (password "secret")`, "CREATE USER MAPPING FOR r SERVER s OPTIONS (password ? …"},
		{"SELECT password FROM users", "SELECT password FROM users"},
		{`SET LOCAL app.key = secret, "secret"; SELECT a`, "SET LOCAL app.key = ?; SELECT a"},
		{"ALTER ROLE r SET app.key TO @secret", "ALTER ROLE r SET app.key TO ?"},
		{"SET work_mem = $1", "SET work_mem = $1"},
		{"UPDATE t SET a = b", "UPDATE t SET a = b"},
		{"COPY t FROM stdin;\nsecret\tsecret\n\\.", "COPY t FROM stdin; ? …"},

		{`SELECT 'it\'s secret', a`, "SELECT ? …"},
		{`SET a = b, 'c\'; secret'`, "SET a = ? ? …"},
		{`SELECT 'a\\', E'b\'', c LIKE 'd' ESCAPE '\' secret'`, "SELECT ?, ?, c LIKE ? ESCAPE ? …"},
		{`SELECT "a = 'secret'`, "SELECT ?"},
		{`SELECT 'secr`, "SELECT ?"},
	} {
		if got := Redact(c.sql, math.MaxInt); got != c.want {
			t.Errorf("Redact(%q)\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func TestRedactCutsAtACharacter(t *testing.T) {
	for maxBytes, want := range map[int]string{-1: "", 0: "", 2: "", 3: "…", 11: "SELECT …", 12: "SELECT ä…", 13: "SELECT äöü"} {
		if got := Redact("SELECT äöü", maxBytes); got != want {
			t.Errorf("at %d bytes: %q, want %q", maxBytes, got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"größe \\ \uFFFD": "größe \\ \uFFFD", "a\x1b[2J\x7f\n": `a\x1b[2J\x7f\x0a`, "\xc3(\uFFFD": "\\xc3(\uFFFD",
		"\u0085\u202e\u2066\u2028": `\u0085\u202e\u2066\u2028`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %s, want %s", text, got, want)
		}
	}
}
