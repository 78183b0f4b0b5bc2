package query

import (
	"slices"
	"strings"
	"testing"
)

func TestAConstantThatVariesIsNoConstant(t *testing.T) {
	const poll = "SELECT FROM jobs WHERE status = 'a' AND "
	for _, c := range [][3]string{
		{"a <> 34", "a <> 34", "status = 'a' AND a <> 34"},
		{"a <> 34", "a   <>   34 -- again", "status = 'a' AND a <> 34"},
		{"a <> 34", "a <> (", "status = 'a' AND a <> 34"}, // cut short by the server
		{"a <> 34", "a <> 35", "status = 'a'"},
		{"id NOT IN (1, 2)", "id NOT IN (1, 2, 3)", "status = 'a'"},
		{"id = ANY ('{1}')", "id = ANY ('{1,2}')", "status = 'a'"},
		{"id = 1", "(id = 1 OR id = 2)", ""},
	} {
		all := mustRead(t, Source{SQL: poll + c[0], OtherCalls: []string{poll + c[1]}}, testCatalog()).Scans()[0].Where
		if got := all.KeepOnly(func(t *Predicate) bool { return t.Immutable || t.Operand == Constant || t.Values != nil }).SQL(); got != c[2] {
			t.Errorf("%s, then %s: the constants are %q", c[0], c[1], got)
		}
	}
}

func TestAKeyWhoseConstantVariesIsNoKey(t *testing.T) {
	for other, keys := range map[string]int{"id % 4 = 2": 1, "id % 8 = 1": 0} {
		source := Source{SQL: "SELECT FROM jobs WHERE id % 4 = 1", OtherCalls: []string{"SELECT FROM jobs WHERE " + other}}
		if got := mustRead(t, source, testCatalog()).Scans()[0].Where.Predicate.Keys; len(got) != keys {
			t.Errorf("beside %s: keys %v", other, got)
		}
	}
}

func TestNestedTextsStandInForWhatCannotBeRead(t *testing.T) {
	nested := []string{"SET x = 1", "SELECT FROM jobs WHERE done"}
	for sql, want := range map[string]string{"SELECT hidden()": "jobs: done", "SELECT FROM owners": "owners:"} {
		if got := describe(mustRead(t, Source{SQL: sql, Nested: nested}, testCatalog())); got != want {
			t.Errorf("%s: %s", sql, got)
		}
	}
}

func TestErrorsShowNoLiteral(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1 's3cr3t'":   "syntax error",
		"SELECT 's3cr3t":      "unterminated",
		"SELECT 1; SELECT 2":  "2 statements",
		"SET x = 's3cr3t'":    "not a SELECT",
		"SELECT $70000":       "65535 parameters",
		"SELECT 1 $$s3cr3t$$": "syntax error",
	} {
		if _, err := Read(Source{SQL: sql}, testCatalog()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestParams(t *testing.T) {
	const sql = "SELECT FROM jobs WHERE phase = ANY ($1) AND (due, id) > (now() - $2, $3) LIMIT $5"
	q := mustRead(t, Source{SQL: sql, Values: []Value{{Text: "{new}"}}}, testCatalog()).Queries[0]
	if got := q.ParamTypes(true); !slices.Equal(got, []string{"app.phase[]", "interval", "int4", "text", "unknown"}) {
		t.Errorf("types %q", got)
	}
	if q.UnknownValues() != 3 || q.Params[2].Key.SQL != "id" || !q.Params[4].Limit {
		t.Errorf("%d unknown, $3 %+v, $5 %+v", q.UnknownValues(), q.Params[2], q.Params[4])
	}
}

func TestOnlyTheQueryOfAUtilityStatementIsRead(t *testing.T) {
	const poll = "SELECT id FROM jobs WHERE status = $1"
	for _, sql := range []string{
		"CREATE TEMP TABLE batch AS " + poll, "CREATE MATERIALIZED VIEW v AS " + poll + " WITH DATA",
		"COPY (" + poll + ") TO PROGRAM 'cat'", "SELECT id INTO TEMP batch FROM jobs WHERE status = $1",
	} {
		s := mustRead(t, Source{SQL: sql}, testCatalog())
		if s.Source.SQL != poll || len(s.Queries) != 1 || s.Queries[0].Text != poll || len(s.Scans()) != 1 {
			t.Errorf("%s was read as %s", sql, s.Source.SQL)
		}
	}
	for _, sql := range []string{"COPY jobs TO STDOUT", "REFRESH MATERIALIZED VIEW v", "CREATE TABLE t AS EXECUTE p"} {
		if s := mustRead(t, Source{SQL: sql}, testCatalog()); len(s.Queries) > 0 || len(s.Gaps) != 1 {
			t.Errorf("%s has the queries %v and the gaps %q", sql, s.Queries, s.Gaps)
		}
	}
}
