package input

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestSQLFilesAsPeopleHoldThem(t *testing.T) {
	const poll = "SELECT FROM t WHERE s = $1 LIMIT $2"
	for text, want := range map[string]string{
		"\ufeffBEGIN;\r\nSET LOCAL lock_timeout = '1s';\r\n" + poll + ";\r\nCOMMIT; \r\n": poll,
		"START TRANSACTION; SET TRANSACTION READ ONLY; " + poll + "; RESET ROLE; END":     poll,
		"\\timing on\n\\echo it's slow\n\\x auto\n" + poll + " \\g\n":                     poll,
		"\\echo 'a\\nb'\n" + poll + "\n\\q\nTABLE u":                                      poll,
		poll + "\n\\watch 1":                                       poll,
		"SELECT FROM t WHERE s = ? LIMIT ?":                        poll,
		"SELECT FROM t WHERE s = %s LIMIT %s":                      poll,
		"SELECT FROM t WHERE s = %(s)s LIMIT %(n)s":                poll,
		"SELECT FROM t WHERE s = :s LIMIT :n":                      poll,
		"SELECT FROM t WHERE s = :'s' LIMIT :n":                    poll,
		"SELECT FROM t WHERE s = @s LIMIT @n":                      poll,
		"SELECT FROM t WHERE s = ?2 LIMIT ?1":                      "SELECT FROM t WHERE s = $2 LIMIT $1",
		"SELECT FROM t WHERE s=%s AND n %% 2 = 0 AND k LIKE 'a%%'": "SELECT FROM t WHERE s=$1 AND n % 2 = 0 AND k LIKE 'a%'",
		"SELECT FROM t WHERE a = :x::int OR b = :x OR c IN :ids":   "SELECT FROM t WHERE a = $1::int OR b = $1 OR c IN ($2)",
		"SELECT FROM t WHERE j ?? 'k' AND s=? AND x = '?:y'":       "SELECT FROM t WHERE j ? 'k' AND s=$1 AND x = '?:y'",
		"SELECT a[:n], a[1:n], n %s, j ? k, '\\g' FROM t":          "",
		"SELECT FROM t WHERE n %s = 0":                             "",
		"SELECT FROM t WHERE n = @n::int":                          "SELECT FROM t WHERE n = $1::int",
		"SELECT FROM t WHERE j ? k AND s = $1":                     "",
	} {
		if want == "" {
			want = text
		}
		if got, err := ReadSQLFile(strings.NewReader(text)); got.SQL != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got.SQL, err)
		}
	}
}

func TestWhatWouldChangeTheStatementIsAppliedOrRefused(t *testing.T) {
	file, err := ReadSQLFile(strings.NewReader(`SET work_mem = '1MB'; RESET work_mem; SET search_path TO "$user", 'My App', Public; SET random_page_cost = 1.1; TABLE t; SET enable_sort = off`))
	if want := map[string]string{"search_path": `"$user", "My App", public`, "random_page_cost": "1.1"}; err != nil || !maps.Equal(file.Settings, want) {
		t.Errorf("%v, %v", file.Settings, err)
	}
	for text, want := range map[string]string{
		"\n\\c shop\nTABLE t":                `line 2: psql's \c`,
		"SET ROLE app; TABLE t":              "connect as the role",
		"SET app.tenant = 'canary'; TABLE t": "it sets app.tenant",
		"BEGIN; TABLE t; TABLE u; COMMIT":    "2 statements",
		"BEGIN; COMMIT":                      "no statement",
	} {
		if _, err := ReadSQLFile(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzParseSQLFile(f *testing.F) {
	f.Add("\\timing\nBEGIN; SET search_path = a; SELECT a[:n] FROM t WHERE s = :'s' AND k IN %(k)s AND j ?? ?1 \\g")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := ReadSQLFile(strings.NewReader(text))
		if err == nil && query.Parses(file.SQL) && len(sqltext.Split(file.SQL)) != 1 {
			t.Errorf("%q became %q", text, file.SQL)
		}
	})
}

func TestCommentsGiveValues(t *testing.T) {
	file := ReadQueryFile("poll", strings.NewReader("\ufeff-- Rehearse: $3 = 'it''s' \r\n--rehearse:$1=NULL\r\n-- rehearse: \"Jobs\".state = a=b\r\n"+
		"SELECT $1, $2, $3, '-- rehearse: $2 = in a literal'"))[0]
	params := []query.Value{{Text: "NULL", Null: true}, {Unknown: true}, {Text: "it's"}}
	if file.Err != nil || !slices.Equal(file.Params, params) || fmt.Sprint(file.Columns) != fmt.Sprint([]rowgen.Given{{Name: "Jobs.state", Values: []query.Value{{Text: "a=b"}}}}) {
		t.Errorf("%+v", file)
	}
}

func FuzzPollFile(f *testing.F) {
	f.Add("-- rehearse: $1 = 'a'\n-- rehearse: t.c = {n}\nSELECT $1")
	f.Add("-- rehearse: $99999999999999999999 =\r\nSELECT $2000000000;")
	f.Fuzz(func(t *testing.T, text string) {
		if file := ReadQueryFile("poll", strings.NewReader(text))[0]; file.Err == nil && file.SQL == "" {
			t.Error("neither a statement nor an error")
		}
	})
}
