package input

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
)

func readQueries(text string) []PollFile { return ReadQueryFile("q", strings.NewReader(text)) }

func TestQueryFilesAreCutIntoNamedStatements(t *testing.T) {
	for text, want := range map[string]string{
		"-- name: Only :one\nTABLE a":        "q = TABLE a",
		"TABLE a;\n\n-- a remark\nTABLE b;;": "q:1 = TABLE a | q:4 = TABLE b",
		"CREATE TABLE a ();\n-- name: A :many\n-- name: described\nTABLE a\n/* name: B :one */\nTABLE b": "q:1 is no query | q: A = TABLE a | q: B = TABLE b",
		"-- name: get-a^\nTABLE a\n\n-- name: drop_b(id, n)!\nDELETE FROM b WHERE id = :id":              "q: get-a = TABLE a | q: drop_b = DELETE FROM b WHERE id = $1",
		"-- :name a :? :*\nTABLE a\n-- :name b :! :n\nCALL b()":                                          "q: a = TABLE a | q: b is no query",
		"-- a --\nSELECT %(x)s, %(y)s\n-- b --\nUPDATE b\n-- changes --\nSET n = %(y)s;":                 "q: a = SELECT $1, $2 | q: b = UPDATE b\n-- changes --\nSET n = $1",
		"-- name: a\nSELECT\n-- name: surname\nsurname FROM a":                                           "q = SELECT\n-- name: surname\nsurname FROM a",
		"-- name: A :one\nSELECT ('open;\n\n-- name: B :one\nSELECT 'b';\n-- name: B :one\nTABLE c":      "q: A is broken | q: B = SELECT 'b' | q:7 = TABLE c",
		"/*\n-- name: Old :one\nTABLE old;\n*/\nSELECT FROM WHERE;\nSELECT ?":                            "q:5 is broken | q:6 = SELECT $1",
	} {
		for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + " \r\n"} {
			var got []string
			files := readQueries(text)
			for _, f := range files {
				switch {
				case f.Alone != (len(files) == 1):
					t.Errorf("%q: Alone is %v", text, f.Alone)
				case errors.Is(f.Err, ErrNotQuery):
					got = append(got, f.Name+" is no query")
				case f.Err != nil:
					got = append(got, f.Name+" is broken")
				default:
					got = append(got, f.Name+" = "+strings.ReplaceAll(f.SQL, "\r", ""))
				}
			}
			if strings.Join(got, " | ") != want {
				t.Errorf("%q: %q", text, got)
			}
		}
	}
}

func TestSqlcsMacros(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT sqlc.embed(t), sqlc.embed(s.u) FROM t, s.u WHERE a=@a::int AND b = sqlc.arg(a)": `SELECT t.*, s.u.* FROM t, s.u WHERE a=$1::int AND b = $1 ["a"]`,
		`SELECT sqlc.arg('a'), sqlc.narg("b"), 1 IN (sqlc.slice(c)), sqlc.narg(A)`:              `SELECT $1, $2, 1 IN ($3), $1 ["a" "b" "c"]`,
		"-- name: A :one\nSELECT $1, @x, $3, sqlc.narg(y)":                                      `SELECT $1, $2, $3, $4 ["" "x" "" "y"]`,
		"-- name: A :one\nSELECT j ? k, n %s, '@x sqlc.arg(y)' FROM t LIMIT @limit":             `SELECT j ? k, n %s, '@x sqlc.arg(y)' FROM t LIMIT $1 ["limit"]`,
		"-- name: A :one\nSELECT nextval('/* TEMPLATE: schema */s') FROM /* TEMPLATE: s */t":    `SELECT nextval('s') FROM t []`,
		"SELECT FROM t WHERE j ? :key":                                                          `SELECT FROM t WHERE j ? $1 ["key"]`,
	} {
		if f := readQueries(text)[0]; f.Err != nil || fmt.Sprintf("%s %q", f.SQL, f.ParamNames) != want {
			t.Errorf("%q: %+v", text, f)
		}
	}
}

func TestCommentsAndSettingsReachTheirOwnStatements(t *testing.T) {
	files := readQueries(`-- rehearse: $1 = a
SET search_path = app;
SELECT $1;
BEGIN; SET LOCAL work_mem = '1MB';
SELECT $1; -- rehearse: $1 = b
COMMIT;
-- rehearse: :x = c
-- name: C :one
SET enable_sort = off;
SELECT @x
-- rehearse: $1 = d
-- name: D :one
SELECT @y;
SET ROLE app; SELECT 1; RESET ROLE;
SELECT -- rehearse: $2 = none
  $1;
SELECT $1;
-- rehearse: $1 = g`)
	var got []string
	for _, f := range files {
		if f.Err != nil {
			got = append(got, fmt.Sprintf("%.16s", f.Err))
		} else {
			got = append(got, fmt.Sprint(f.Params[0].Text, " ", f.Settings))
		}
	}
	if want := []string{"a map[search_path:app]", "b map[search_path:app work_mem:1MB]", "c map[enable_sort:off search_path:app]", "d map[search_path:app]",
		"it sets the role", "line 15: the sta", "g map[search_path:app]"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestAmongManyStatementsAParamGoesByName(t *testing.T) {
	files := readQueries("SELECT @n, @lane; SELECT @lane; CALL p()")
	if err := SetParams(files, []string{"5"}); err == nil || !strings.Contains(err.Error(), "must read NAME=VALUE") {
		t.Errorf("a value by order: %v", err)
	}
	if err := SetParams(files, []string{"lain=5"}); err == nil || !strings.Contains(err.Error(), "names no placeholder") {
		t.Errorf("a misspelt name: %v", err)
	}
	files = append(files, readQueries("SELECT $1")...)
	if err := SetParams(files, []string{"5", "lane=mail"}); err != nil || !slices.Equal(files[0].Params, []query.Value{{Unknown: true}, {Text: "mail"}}) ||
		!slices.Equal(files[1].Params, values("mail")) || !slices.Equal(files[3].Params, values("5")) {
		t.Errorf("%v, %+v", err, files)
	}
}

func FuzzQueryFile(f *testing.F) {
	f.Add("-- name: A :many\nSELECT sqlc.embed(t), sqlc.narg('a'), @b, $1, 'x\n-- name: B :one\nSET a = 1; TABLE t\n-- c --\nCREATE RULE (;)")
	f.Add("-- rehearse: $1 = a\n[1] ERROR:  x\n[1] CONTEXT:  unnamed portal with parameters: $1 = 'a...'\n[1] STATEMENT:  SELECT $1;\n\tTABLE t")
	f.Add("query,calls\n\"SELECT 1\",2\n")
	f.Fuzz(func(t *testing.T, text string) {
		files := readQueries(text)
		if len(files) == 0 {
			t.Error("neither a statement nor an error")
		}
		for _, file := range files {
			if count, err := query.ParamCount(file.SQL); file.Err == nil && (err != nil || count != len(file.Params)) {
				t.Errorf("%+v: %v", file, err)
			}
		}
	})
}
