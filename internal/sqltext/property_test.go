package sqltext

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const canary = "canary"

type failer interface {
	Fatalf(format string, args ...any)
}

// checkAnyText holds for all bytes.
func checkAnyText(t failer, sql string, maxBytes int) {
	end := 0
	for lexer := NewLexer(sql); ; {
		token, ok := lexer.Next()
		if !ok {
			break
		}
		if token.Start != end || token.Text == "" || !strings.HasPrefix(sql[end:], token.Text) {
			t.Fatalf("%+v does not follow offset %d of %q", token, end, sql)
		}
		end += len(token.Text)
		token.Name()
	}
	if end != len(sql) {
		t.Fatalf("the tokens of %q end at %d", sql, end)
	}
	line := Redact(sql, maxBytes)
	if len(line) > max(maxBytes, 0) {
		t.Fatalf("Redact(%q, %d) = %q", sql, maxBytes, line)
	}
	for _, shown := range []string{line, Printable(sql)} {
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
			t.Fatalf("%q is shown as %q", sql, shown)
		}
	}
	KindOf(sql)
	FingerprintOf(sql)
	References(sql)
}

// hidingPlaces writes text in every form of literal and comment.
func hidingPlaces(text string) []string {
	doubled := strings.ReplaceAll(text, "'", "''")
	escaped := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text)
	tag := "$q$"
	for strings.Contains(text, tag[:len(tag)-1]) {
		tag = "$q" + tag[1:]
	}
	return []string{
		"'" + doubled + "'", "N'" + doubled + "'", "U&'" + doubled + "' UESCAPE '!'", "'a' -- b\n'" + doubled + "'",
		"X'" + doubled + "'", "B'" + doubled + "'", "E'" + escaped + "'", "E'a'\n'" + escaped + "'", tag + text + tag,
		"'" + escaped + "'", // with standard_conforming_strings off
		"/* /* a */ " + strings.NewReplacer("*", "* ", "/", "/ ").Replace(text) + " */ 1",
		"--" + strings.NewReplacer("\n", " ", "\r", " ").Replace(text) + "\n1",
	}
}

var statementsWithAValue = []string{
	"SELECT a FROM t WHERE b=%s AND c", "SELECT a[1:%s], j?%[1]s, @%[1]s", "SELECT 1 ORDER BY %s, 2", "SET a = 1, %s; SELECT b",
	"INSERT INTO t VALUES (%s, %[1]s)", "SELECT a LIKE b ESCAPE %s", "ALTER ROLE r PASSWORD %s",
	"SELECT first_column, %s, second_column, third_column, fourth_column FROM t WHERE b=%[1]s",
}

// checkCanaryIsHidden also cuts the text short, as pg_stat_activity and tracers do.
func checkCanaryIsHidden(t failer, before, after string, cut uint) {
	for _, value := range hidingPlaces(before + canary + after) {
		for _, statement := range statementsWithAValue {
			sql := fmt.Sprintf(statement, value)
			for _, text := range []string{sql, sql[:cut%uint(len(sql))]} {
				for _, maxBytes := range []int{math.MaxInt, 60} {
					if line := Redact(text, maxBytes); strings.Contains(line, canary[:3]) {
						t.Fatalf("Redact(%q, %d) = %q", text, maxBytes, line)
					}
				}
			}
		}
	}
}

func sqlLike() *rapid.Generator[string] {
	pieces := append(strings.Fields(`' '' " \ $ $$ $a$ $1 /* */ -- E U& uescape ? % %s %( @ : :: . , ; ( ) [ ] + - = 1 2e a é
		select from with as in values array cast order by set do alter role password escape recursive`), " ", " ", "\n", "\x00", "\xff")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40), func(p []string) string { return strings.Join(p, "") })
}

func TestAnyTextIsHandled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAnyText(t, sqlLike().Draw(t, "sql"), rapid.IntRange(-1, 200).Draw(t, "maxBytes"))
	})
}

func TestNoLiteralOrCommentSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkCanaryIsHidden(t, sqlLike().Draw(t, "before"), sqlLike().Draw(t, "after"), rapid.Uint().Draw(t, "cut"))
	})
}

func TestValuesChangeNeitherFingerprintNorRedaction(t *testing.T) {
	const statement = "SELECT f(%s), a - %[1]s FROM t WHERE b IN (%s) ORDER BY 2 LIMIT %[1]s"
	literal := rapid.OneOf(
		rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
		rapid.Map(rapid.Float64Range(-1e30, 1e30), func(f float64) string { return fmt.Sprint(f) }),
		rapid.Map(sqlLike(), func(s string) string { return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s) + "'" }),
	)
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOfN(literal, 1, 5).Draw(t, "list")
		sql := fmt.Sprintf(statement, literal.Draw(t, "value"), strings.Join(list, ", "))
		if FingerprintOf(sql) != FingerprintOf(fmt.Sprintf(statement, "$1", "$2")) {
			t.Fatalf("%q has its own fingerprint", sql)
		}
		if got, want := Redact(sql, math.MaxInt), fmt.Sprintf(statement, "?", "?"+strings.Repeat(", ?", len(list)-1)); got != want {
			t.Fatalf("Redact(%q) = %q, want %q", sql, got, want)
		}
	})
}

func TestDeepNestingIsHandled(t *testing.T) {
	for _, piece := range []string{"(", "cast(", "array[", "values(", "in (select 1 order by 2, ", "with a as ("} {
		checkAnyText(t, strings.Repeat(piece, 2*maxScopes), 100)
	}
}

func FuzzAnyText(f *testing.F) {
	for _, p := range readPairs(f) {
		f.Add(p.A, 64)
	}
	f.Fuzz(func(t *testing.T, sql string, maxBytes int) { checkAnyText(t, sql, maxBytes) })
}

func FuzzCanary(f *testing.F) {
	f.Add(`it's \`, "*/ $q$\n", uint(40))
	f.Fuzz(func(t *testing.T, before, after string, cut uint) { checkCanaryIsHidden(t, before, after, cut) })
}
