package query

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func nest(before, inside, after string, n int) string {
	return strings.Repeat(before, n) + inside + strings.Repeat(after, n)
}

// series repeats an item, with its number for # and the one before for ^.
func series(item, separator string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.NewReplacer("#", strconv.Itoa(i+1), "^", strconv.Itoa(i)).Replace(item)
	}
	return strings.Join(items, separator)
}

const (
	tooDeep    = "nested too deeply"
	tooComplex = "too complex"
	tooLong    = "more than"
	poll       = "SELECT FROM jobs WHERE "
)

// growing has statements that cost more with n: a size that a real one may have, one that must be refused, and why.
var growing = map[string]struct {
	sql            func(n int) string
	usual, refused int
	reason         string
}{
	"parentheses":     {func(n int) string { return poll + nest("(", "(SELECT 1)", " + 1)", n) }, 30, 101, tooDeep},
	"subqueries":      {func(n int) string { return poll + nest("((SELECT ", "1", ") + 1)", n) }, 8, 20, tooDeep},
	"end as a label":  {func(n int) string { return poll + nest("((SELECT 1 end, 2 end, ", "1", ") + 1)", n) }, 8, 20, tooDeep},
	"wide subqueries": {func(n int) string { return poll + nest("((SELECT ", series("#", ",", 2000), ") + 1)", n) }, 2, 9, tooDeep},
	"after a literal": {func(n int) string {
		return poll + "'" + strings.Repeat("é", 100_000) + "' = " + nest("((SELECT ", "1", ") + 1)", n)
	}, 2, 12, tooDeep},
	"nested joins": {func(n int) string { return nest("SELECT * FROM ((", "SELECT 1", ") x JOIN y ON true)", n) }, 8, 20, tooDeep},
	"substring":    {func(n int) string { return poll + nest("substring(", "status", ", 1)", n) }, 8, 20, tooDeep},
	"overlay":      {func(n int) string { return poll + nest("@overlay(", "status", ", 'a', 1)", n) }, 8, 20, tooDeep},
	"json_object":  {func(n int) string { return poll + nest("json_object(", "status", ")", n) }, 8, 20, tooDeep},
	"case":         {func(n int) string { return poll + nest("CASE WHEN done THEN ", "true", " END", n) }, 30, 101, tooDeep},
	"calls":        {func(n int) string { return poll + "a = " + nest("lower(", series("#", ",", 2000), ")", n) }, 30, 101, tooDeep},
	"and or":       {func(n int) string { return poll + nest("a = $1 AND b > 1 AND (b = 2 OR ", "done", ")", n) }, 30, 101, tooDeep},
	"sum":          {func(n int) string { return poll + series("a", " + ", n) + " > 0" }, 100, 5000, tooDeep},
	"casts":        {func(n int) string { return poll + series("a = $1"+strings.Repeat("::t", n), " AND ", 10) }, 10, 900, tooDeep},
	"joins":        {func(n int) string { return "SELECT * FROM jobs " + series("JOIN jobs j# USING (a)", " ", n) }, 30, 2000, tooDeep},
	"unions":       {func(n int) string { return series("SELECT * FROM jobs WHERE a = #", " UNION ", n) }, 100, 2000, tooDeep},
	"literal":      {func(n int) string { return poll + "status = '" + strings.Repeat("x", n) + "'" }, 100_000, maxBytes, tooLong},
	"list":         {func(n int) string { return poll + "id IN (" + series("#", ",", n) + ")" }, 5000, maxTokens, tooLong},
	"params":       {func(n int) string { return poll + "lower(status) IN (" + series("$#", ",", n) + ")" }, 5000, maxTokens, tooLong},
	"tests":        {func(n int) string { return poll + series("a <> #", " AND ", n) }, 500, maxTokens, tooLong},
	"rewrites":     {func(n int) string { return poll + series("(phase)::text = 'new'", " OR ", n) }, 50, 2000, tooComplex},
	"names":        {func(n int) string { return "SELECT " + series("j.c#", ",", n) + " FROM jobs j" }, 1600, maxTokens, tooLong},
	"wide table":   {func(n int) string { return "SELECT FROM wide WHERE 1 IN (" + series("c1600", ",", n) + ")" }, 100, 9000, tooComplex},
	"ctes": {func(n int) string {
		return "WITH c0 AS (TABLE jobs), " + series("c# AS (TABLE c^)", ",", n) + fmt.Sprint(" TABLE c", n)
	}, 500, maxTokens, tooLong},
	"writing ctes": {func(n int) string { return "WITH " + series("c# AS (DELETE FROM jobs)", ",", n) + " SELECT" }, 100, maxTokens, tooLong},
	"nested ctes":  {func(n int) string { return nest("WITH c AS (", "SELECT "+series("#", ",", 1000), ") TABLE c", n) }, 5, 90, tooComplex},
	"stars":        {func(n int) string { return nest("SELECT *, * FROM (", "TABLE jobs", ") x", n) }, 5, 40, tooComplex},
	"assignments": {func(n int) string {
		return "UPDATE jobs SET (" + series("c#", ",", n) + ") = (" + series("#", ",", n) + ")"
	}, 50, 4000, tooComplex},
	"list over a union": {func(n int) string {
		return "SELECT FROM (" + series("TABLE jobs", " UNION ", 100) + ") u WHERE a IN (" + series("#", ",", n) + ")"
	}, 20, 5000, tooComplex},
	"order over a union": {func(n int) string {
		return series("TABLE jobs", " UNION ", 100) + " ORDER BY " + series("a", ",", n)
	}, 5, 5000, tooComplex},
	"doubled fences": {func(n int) string {
		return "WITH c0 AS (TABLE jobs), " + series("c# AS (TABLE c^ UNION TABLE c^)", ",", n) + fmt.Sprint(" TABLE c", n)
	}, 100, maxTokens, tooLong},
	"doubled columns": {func(n int) string {
		return "SELECT FROM " + nest("(SELECT a + a AS a FROM ", "jobs", ") x", 6) + " WHERE " + series("a > #", " OR ", n)
	}, 5, 2000, tooComplex},
	"views": {func(n int) string { return "SELECT FROM " + series("big v#", ",", n) }, 2, 50, tooComplex},
	"inlining": {func(n int) string {
		return "SELECT FROM " + series("small(#) f#", ",", 10) + ", small(" + series("#", "+", n) + ")"
	}, 5, 400, tooComplex},
	"block":     {func(n int) string { return "DO $$ BEGIN " + series("PERFORM #;", " ", n) + " END $$" }, 500, 6000, tooComplex},
	"variables": {func(n int) string { return "DO $$ DECLARE " + series("v# int := v^;", " ", n) + " BEGIN END $$" }, 200, 3000, tooComplex},
	"ifs":       {func(n int) string { return "DO $$ BEGIN " + nest("IF a THEN ", "", " END IF;", n) + " END $$" }, 50, 3000, tooComplex},
}

func growingCatalog() *stats.Catalog {
	catalog := testCatalog(
		inlinable(function("FUNCTION app.small(p int) RETURNS SETOF int LANGUAGE sql AS 'SELECT "+series("p", ",", 100)+"'", "integer")),
		inlinable(function("FUNCTION app.doubles(p int) RETURNS SETOF int LANGUAGE sql AS 'SELECT * FROM doubles(p + p)'", "integer")),
		function("FUNCTION app.fans() RETURNS int LANGUAGE sql AS 'SELECT "+series("fans()", ",", 1000)+"'"),
	)
	wide := &stats.Relation{Name: appName("wide"), Kind: "r"}
	for name := range strings.FieldsSeq(series("c#", " ", 1600)) {
		wide.Columns = append(wide.Columns, &stats.Column{Name: name})
	}
	catalog.Relations = append(catalog.Relations, wide)
	return withView(catalog, "big", "SELECT "+series("a AS c#", ",", 1000)+" FROM app.jobs")
}

func TestWhatWouldTakeLongIsRefused(t *testing.T) {
	catalog := growingCatalog()
	for name, c := range growing {
		t.Run(name, func(t *testing.T) {
			if s, err := Read(Source{SQL: c.sql(c.usual)}, catalog); err != nil || len(s.Gaps) > 0 {
				t.Errorf("a size of %d is not read whole: %v", c.usual, err)
			}
			if _, err := Read(Source{SQL: c.sql(c.refused)}, catalog); err == nil || !strings.Contains(err.Error(), c.reason) {
				t.Errorf("a size of %d: %v, want %q", c.refused, err, c.reason)
			}
		})
	}
}

func TestFunctionsThatMultiplyAreCutShort(t *testing.T) {
	catalog := growingCatalog()
	if _, err := Read(Source{SQL: "SELECT FROM doubles(1)"}, catalog); err == nil || !strings.Contains(err.Error(), tooComplex) {
		t.Errorf("an argument that doubles: %v", err)
	}
	s := mustRead(t, Source{SQL: "SELECT fans() FROM jobs WHERE done"}, catalog)
	if describe(s) != "jobs: done" || !strings.Contains(strings.Join(s.Gaps, "\n"), tooComplex) {
		t.Errorf("calls that fan out: %s, with the gaps %q", describe(s), s.Gaps)
	}
}

func TestABodyIsBoundedAsAStatementIs(t *testing.T) {
	deep := "SELECT " + nest("((SELECT ", "1", ") + 1)", 20)
	for _, definition := range []string{plpgsql("BEGIN " + deep + "; END"), "FUNCTION app.f() RETURNS int LANGUAGE sql AS '" + deep + "'"} {
		if _, err := UsesOfFunction(function(definition)); err == nil || !strings.Contains(err.Error(), tooDeep) {
			t.Errorf("%.60s: %v", definition, err)
		}
	}
}

// BenchmarkWorstInputs finds the largest statement of each kind that is read, and times all that a diagnosis does with it.
func BenchmarkWorstInputs(b *testing.B) {
	catalog := growingCatalog()
	for _, name := range slices.Sorted(maps.Keys(growing)) {
		b.Run(name, func(b *testing.B) {
			c := growing[name]
			read, refused := c.usual, c.refused
			for refused-read > 1+read/20 {
				n := min((read+refused)/2, 2*read)
				if s, err := Read(Source{SQL: c.sql(n)}, catalog); err == nil && len(s.Gaps) == 0 {
					read = n
				} else {
					refused = n
				}
			}
			for source := (Source{SQL: c.sql(read)}); b.Loop(); {
				if err := exercise(b, source, catalog); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(read), "n")
		})
	}
}
