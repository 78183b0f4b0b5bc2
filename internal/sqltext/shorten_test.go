package sqltext

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheSelectListIsShortenedFirst(t *testing.T) {
	columns := strings.Repeat("t.column, ", 200) + "t.last"
	for _, c := range []struct{ sql, want string }{
		{"SELECT * FROM t WHERE a = 'x'", "SELECT t.column, t.column, t.column, t.column, t.column, … FROM t WHERE a = ?"},
		{"SELECT EXISTS (SELECT * FROM t WHERE a)", "SELECT EXISTS (SELECT t.column, t.column, t.column, … FROM t WHERE a)"},
		{"SELECT * FROM (SELECT * FROM t) t", "SELECT t.column, t.column, … FROM (SELECT t.column, t.column, … FROM t) t"},
		{"SELECT id FROM (SELECT * FROM t) t", "SELECT id FROM (SELECT t.column, t.column, t.column, t.column, … FROM t) t"},
		{"SELECT (SELECT * FROM u), a FROM t", "SELECT … FROM t"},
		{"SELECT f(*) FROM t", "SELECT … FROM t"},
		{"SELECT a IS DISTINCT FROM b, t.from, c AS from, extract(day FROM d), * FROM t", "SELECT a IS DISTINCT FROM b, t.from, c AS from, extract(day FROM d), … FROM t"},
		{"SELECT * FROM t WHERE a IN (*)", "SELECT t.column, … FROM t WHERE a IN (t.column, t.column, t.column, t.colum…"},
		{"SELECT *", "SELECT t.column, t.column, t.column, t.column, t.column, t.column, t.column, …"},
	} {
		if got := Redact(strings.ReplaceAll(c.sql, "*", columns), 80); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func TestTextBeyondTheLookAheadIsMarkedAsLeftOut(t *testing.T) {
	sql := "SELECT " + strings.Repeat("a, ", lookAheadBytes/3-10) + "a FROM t WHERE " + strings.Repeat("b AND ", 10) + "c"
	if got := Redact(sql, 200); !strings.Contains(got, "… FROM t WHERE b") || !strings.HasSuffix(got, ellipsis) {
		t.Error(got)
	}
}

func TestWhatFollowsASelectListIsKeptIfItFits(t *testing.T) {
	const rest = " FROM jobs WHERE state = $1 ORDER BY id"
	column := rapid.SampledFrom([]string{"a", `"größe, FROM"`, "f(b, c) AS d", "(SELECT e, f FROM g)", "'text'", "h IS NOT DISTINCT FROM i"})
	rapid.Check(t, func(t *rapid.T) {
		sql := "SELECT " + strings.Join(rapid.SliceOfN(column, 1, 300).Draw(t, "columns"), ", ") + rest
		maxBytes := rapid.IntRange(len("SELECT")+minListBytes+len(rest), 1024).Draw(t, "maxBytes")
		if got := Redact(sql, maxBytes); len(got) > maxBytes || !strings.HasSuffix(got, rest) {
			t.Fatalf("Redact(%q, %d) = %q", sql, maxBytes, got)
		}
	})
}
