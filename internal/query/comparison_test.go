package query

import (
	"slices"
	"strings"
	"testing"
)

func TestOperatorsAndOperands(t *testing.T) {
	for _, c := range []struct {
		sql         string
		operator    Operator
		operand     Operand
		key, values string
	}{
		{"status IN ('a', 'b')", Equal, Constant, "status", "a b"},
		{"status = ANY ('{a,b}')", Equal, Constant, "status", "a b"},
		{"status <> ALL (ARRAY['a', 'b'])", NotEqual, Constant, "status", "a b"},
		{"NOT status = ANY (ARRAY['a', 'b'])", NotEqual, Constant, "status", "a b"},
		{"status = ALL (ARRAY['a', 'b'])", Other, Constant, "status", "a b"},
		{"status <> ANY (ARRAY['a', 'b'])", Other, Constant, "status", "a b"},
		{"NOT status = ALL (ARRAY['a', 'b'])", Other, Constant, "status", "a b"},
		{"NOT status <> ANY (ARRAY['a', 'b'])", Other, Constant, "status", "a b"},
		{"NOT a IS DISTINCT FROM 1", Other, Constant, "a", "1"},
		{"a IN (1, NULL)", Equal, Constant, "a", ""},
		{"a = 1.5::int", Equal, Constant, "a", ""},
		{"status = 'abc'::varchar(2)", Equal, Constant, "status", ""},
		{"NOT done", Equal, Constant, "done", "f"},
		{"done = ANY ('{true}')", Equal, Constant, "done", "t"},
		{"NOT due IS NULL", NotNull, Constant, "due", ""},
		{"5 > a", Range, Constant, "a", "5"},
		{"a < b", Other, Constant, "", ""},
		{"status LIKE 'a%'", Prefix, Constant, "status", "a%"},
		{"status LIKE '%a'", Other, Constant, "status", "%a"},
		{"payload @> '{}'", Contains, Constant, "payload", "{}"},
		{"status = $1", Equal, Bound, "status", "x"},
		{"status = $2", Equal, Variable, "status", ""},
		{"status = $3", Equal, Variable, "status", ""},
		{"payload ->> $1 IS NULL", IsNull, Bound, "(payload ->> $1)", ""},
		{"payload ->> $3 IS NULL", IsNull, Variable, "(payload ->> $3)", ""},
		{"due < '2026-01-01'", Range, Variable, "due", ""},
		{"a = f(2)", Equal, Variable, "a", ""},
		{"a = (SELECT 1)", Equal, Joined, "a", ""},
		{"due < clock_timestamp()", Range, Volatile, "due", ""},
		{"(a, b) IS NOT NULL", Other, Constant, "", ""},
		{"(a, b) NOT IN ((1, 2))", Other, Constant, "", ""},
	} {
		got := where(t, c.sql, Value{Text: "x"}, Value{Null: true}).Predicate
		if got.Operator != c.operator || got.Operand != c.operand || got.Key != c.key || strings.Join(got.Values, " ") != c.values {
			t.Errorf("%s: %+v", c.sql, got)
		}
	}
}

func TestWhatAPredicateCanHave(t *testing.T) {
	for sql, want := range map[string]string{
		"status = 'a' OR (status = 'b' AND due <= now())":                        "status = 'a' OR status = 'b'",
		"a = 1 OR due < now()":                                                   "",
		"due < '2026-01-01' AND status = $1 AND a = (SELECT 1) AND b = f(2)":     "",
		"phase::text = 'x' AND due::date IS NULL AND (status)::text = 'y'::text": "status = 'y'",
		"phase = 'new'::app.phase AND lower(status) = 'a'":                       "phase = 'new' AND lower(status) = 'a'",
		"NOT (a = 1 OR NOT (b = 2 OR done))":                                     "NOT a = 1 AND (b = 2 OR done)",
		"(a, b) = (1, $1)":                                                       "a = 1",
		"a = 1.5::int":                                                           "a = (1.5)::int",
	} {
		if got := where(t, sql).KeepOnly(func(t *Predicate) bool { return t.Immutable }).SQL(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestKeys(t *testing.T) {
	for sql, want := range map[string][]string{
		"(due, id) > (now(), 5)":        {"due", "id"},
		"($1, $2) < (due, id)":          {"due", "id"},
		"(a, random()) > (1, 2)":        {"a"},
		"payload ->> 'kind' = 'x'":      {"(payload ->> 'kind')"},
		"coalesce(status, 's3') = 'x'":  {"(COALESCE(status, 's3'))"},
		"due::date = current_date":      nil,
		"due + interval '1 h' <= now()": nil,
	} {
		var got []string
		for _, key := range where(t, sql).Predicate.Keys {
			got = append(got, key.SQL)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: keys %q, want %q", sql, got, want)
		}
	}
}
