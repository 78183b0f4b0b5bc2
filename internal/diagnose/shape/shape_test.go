package shape

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

var jobs = Table{
	Name:    sqltext.Name{Schema: "app", Name: "jobs"},
	Columns: map[string]Type{"id": Number, "a": Number, "b": Number, "status": Text, "done": Boolean, "due": Time, "phase": Enum},
}

func fixedPart(c Condition) string { return c.Weakened(func(t *Test) bool { return t.Fixed }).SQL() }

func TestWhatCanGoIntoAnIndex(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT * FROM jobs WHERE status = 'a' OR (status = 'b' AND due <= now()) ORDER BY id DESC":       "status = 'a' OR status = 'b' [{id  DESC}]",
		"SELECT j.id FROM app.jobs AS j WHERE j.a BETWEEN 1 AND 2 AND NOT j.done ORDER BY 1, random()":    "a BETWEEN 1 AND 2 AND NOT done [{id }]",
		"SELECT 1 FROM jobs WHERE due < '2026-01-01' AND status = $1 AND a = (SELECT 1) AND b = f(2)":     " []",
		"SELECT 1 FROM jobs WHERE phase::text = 'x' AND due::date IS NULL AND (status)::text = 'y'::text": "(status)::text = 'y'::text []",
		"SELECT 1 FROM jobs WHERE a = 1 OR due < now()":                                                   " []",
		"SELECT 1 FROM o LEFT JOIN jobs j ON j.a = o.a AND j.done WHERE j.id IS NULL":                     "done []",
		"SELECT 1 FROM jobs j LEFT JOIN o ON j.done JOIN p ON j.a = 1 WHERE o.id IS NULL AND j.b = o.b":   "a = 1 []",
		"UPDATE jobs SET done = true, a = 1 WHERE CASE WHEN a = 1 AND b = 2 THEN done END RETURNING id":   "CASE WHEN a = 1 AND b = 2 THEN done END []",
		"SELECT max(due) FROM o, jobs WHERE 'x' = status UNION SELECT 1 WHERE done":                       "'x' = status [{due }]",
		"BEGIN IF x THEN PERFORM 1 FROM jobs WHERE done; END IF; END":                                     "done []",
	} {
		scans := Scans(Source{SQL: sql}, jobs)
		if len(scans) != 1 {
			t.Errorf("%s: %d scans", sql, len(scans))
		} else if got := fmt.Sprint(fixedPart(scans[0].Where), " ", scans[0].Order); got != want {
			t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
		}
	}
	for _, sql := range []string{"SELECT a, jobs FROM o", "SELECT 1 FROM other.jobs", "SELECT 1 FROM o ORDER BY a, jobs", "SELECT 1 FROM jobs(1)"} {
		if scans := Scans(Source{SQL: sql}, jobs); len(scans) > 0 {
			t.Errorf("%s: %+v", sql, scans)
		}
	}
}

func TestImplication(t *testing.T) {
	for _, c := range []struct {
		query, predicate string
		want             bool
	}{
		{"status = 'a' OR status = 'b' AND a = 1", "(status <> 'z'::text)", true},
		{"status IN ('a', 'b')", "((status)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))", true},
		{"status = ANY ('{a,b}')", "(status = 'a'::text)", false},
		{"done = 'f'", "(NOT done)", true},
		{"a < b AND done", "(a < b)", true},
		{"status <> 'a'", "(status = 'b'::text)", false},
		{"status = $1", "(status <> 'z'::text)", false},
		{"due < now()", "(due IS NOT NULL)", true},
	} {
		if got := Predicate(c.query, jobs).Implies(Predicate(c.predicate, jobs)); got != c.want {
			t.Errorf("%s implies %s: got %v", c.query, c.predicate, got)
		}
	}
}

// A formula is a condition that can also be evaluated, on rows of two small numbers.
type formula struct {
	sql   string
	holds func(a, b int) bool
}

func drawFormula(t *rapid.T, depth int) formula {
	if kind := rapid.IntRange(0, 3).Draw(t, "kind"); depth > 0 && kind < 2 {
		l, r := drawFormula(t, depth-1), drawFormula(t, depth-1)
		if kind == 0 {
			return formula{"(" + l.sql + " AND " + r.sql + ")", func(a, b int) bool { return l.holds(a, b) && r.holds(a, b) }}
		}
		return formula{"(" + l.sql + " OR " + r.sql + ")", func(a, b int) bool { return l.holds(a, b) || r.holds(a, b) }}
	}
	onA, negated := rapid.Bool().Draw(t, "column"), rapid.Bool().Draw(t, "negated")
	values := rapid.SliceOfN(rapid.IntRange(-1, 1), 1, 2).Draw(t, "values")
	sql := map[bool]string{true: "a", false: "b"}[onA] + map[bool]string{true: " NOT IN (", false: " IN ("}[negated] +
		strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ") + ")"
	return formula{sql, func(a, b int) bool { return slices.Contains(values, map[bool]int{true: a, false: b}[onA]) != negated }}
}

func TestImplicationIsSoundAndAWeakenedConditionIsImplied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		query, predicate := drawFormula(t, 2), drawFormula(t, 2)
		c := Predicate(query.sql, jobs)
		for n := range 16 {
			if a, b := n/4-1, n%4-1; c.Implies(Predicate(predicate.sql, jobs)) && query.holds(a, b) && !predicate.holds(a, b) {
				t.Fatalf("%s does not imply %s at a=%d, b=%d", query.sql, predicate.sql, a, b)
			}
		}
		if weak := c.Weakened(func(t *Test) bool { return t.Subject == "a" }); !weak.IsTrue() && !c.Implies(Predicate(weak.SQL(), jobs)) {
			t.Fatalf("%s does not imply %s", query.sql, weak.SQL())
		}
	})
}

func FuzzScans(f *testing.F) {
	f.Add("WITH d AS (SELECT id FROM app.jobs j JOIN o ON o.a = j.a WHERE CAST(phase AS text) IN ('a', $1) OR NOT done ORDER BY 1 FOR UPDATE) DELETE FROM jobs USING d")
	f.Add("SELECT min(a::numeric(1,2)[]) FROM jobs WHERE a BETWEEN (1 AND ] CASE")
	f.Fuzz(func(t *testing.T, sql string) {
		source := Source{SQL: sql, Parameters: map[string]string{"$1": "'x'"}}
		for _, scan := range Scans(source, jobs) {
			scan.Where.Implies(scan.Where)
			for _, test := range scan.Where.Tests() {
				if test.Start > test.End || test.End > len(sql) || (test.Fixed && slices.ContainsFunc(sqltext.Tokens(test.SQL), func(t sqltext.Token) bool { return t.Is(";") })) {
					t.Errorf("%+v", test)
				}
			}
		}
		source.Arguments("f")
		Unqualified(source.Inlined(), []sqltext.Name{jobs.Name})
	})
}
