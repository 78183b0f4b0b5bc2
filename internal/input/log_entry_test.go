package input

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// logOf returns what the server logs for a statement, which may fail. With no params it is sent as a simple query.
func logOf(t *testing.T, pg *testenv.Postgres, setup, sql string, params ...[]byte) string {
	t.Helper()
	conn := pg.Connect(t, "postgres").PgConn()
	if _, err := conn.Exec(t.Context(), setup).ReadAll(); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(pg.LogPath)
	if len(params) == 0 {
		conn.Exec(t.Context(), sql).Close()
	} else if _, err := conn.Prepare(t.Context(), "cached 1", sql, nil); err == nil {
		conn.ExecPrepared(t.Context(), "cached 1", params, nil, nil).Read()
	}
	after, err := os.ReadFile(pg.LogPath)
	if err != nil {
		t.Fatal(err)
	}
	return string(after[len(before):])
}

func TestEntriesOfARealServer(t *testing.T) {
	const sql = "SELECT $1::text, -- LOG:  statement: x\n\t$2::text, '{}'::jsonb ? 'k',\n$3::text, 1 / (random() * 0 + $4)::int"
	const hard = "it's\n\tDETAIL:  parameters: $1 = 'x', $2 = NULL\n-- rehearse: $1 = y\n"
	for _, prefix := range []string{"%m [%p] ", "", "%t:%r:%u@%d:[%p]:", "%t [%p]: [%l-1] user=%u,db=%d,app=%a ", `"%u" %p`} {
		t.Run(prefix, func(t *testing.T) {
			pg := testenv.StartPostgres(t, "log_line_prefix="+prefix, "autovacuum=off", "log_checkpoints=off")
			for setup, divisor := range map[string]string{
				"SET log_statement = 'all'": "1", "SET log_min_duration_statement = 0": "1",
				"SET log_statement = 'all'; SET log_duration = on; SET log_error_verbosity = verbose": "1",
				"SET log_parameter_max_length_on_error = -1":                                          "0",
			} {
				log := logOf(t, pg, setup, sql, []byte(hard), nil, []byte("NULL"), []byte(divisor))
				want := []query.Value{{Text: hard}, {Text: "NULL", Null: true}, {Text: "NULL"}, {Text: divisor}}
				for _, text := range []string{log, "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n") + " \r\n"} {
					files := ReadQueryFile("log", strings.NewReader(text))
					if f := files[0]; len(files) != 1 || f.Err != nil || f.SQL != sql || !slices.Equal(f.Params, want) || !f.Private || !f.Alone {
						t.Errorf("%s\n%+v", text, files)
					}
				}
				log = logOf(t, pg, setup, "BEGIN; SET LOCAL work_mem = '1MB';\nSELECT 1 / "+divisor+"; COMMIT")
				if f, err := ReadSQLFile(strings.NewReader(log)); err != nil || f.SQL != "SELECT 1 / "+divisor || f.Settings["work_mem"] != "1MB" || !f.Private {
					t.Errorf("%s\n%+v, %v", log, f, err)
				}
			}
		})
	}
}

func TestAValueThatTheServerCutShortNeedsAParam(t *testing.T) {
	log := logOf(t, testenv.StartPostgres(t), "SET log_statement = 'all'; SET log_parameter_max_length = 6", "SELECT $1::text, $2::text", []byte("a"), []byte("canary-tail"))
	files := ReadQueryFile("log", strings.NewReader(log))
	if err := SetParams(files, nil); err != nil || !errors.Is(files[0].Err, errCut) || strings.Contains(files[0].Err.Error(), "canary") {
		t.Errorf("%v, %v", err, files[0].Err)
	}
	if err := SetParams(files, []string{"$2=whole"}); err != nil || files[0].Err != nil || !slices.Equal(files[0].Params, values("a", "whole")) {
		t.Errorf("%v, %+v", err, files[0])
	}
}

func TestEntriesAsTheyArePasted(t *testing.T) {
	const sql, detail = "SELECT $1\nFROM t", "\nDETAIL:  parameters: $1 = 'a'"
	for _, text := range []string{
		"  x LOG: execute <unnamed>: " + sql + "\n  x DETAIL: Parameters: $1 = 'a'",
		"\nduration: 1.5 ms  bind S_1/C_2: " + sql + detail,
		"\tthe tail of another's\nLOG:  execute fetch from S_1/C_2: " + sql + detail + "\nLOG:  checkpoint starting: time",
		"LOG:  execute a: " + sql + detail + "\nLOG:  execute a: " + sql + "\nDETAIL:  parameters: $1 = 'b'",
		"-- rehearse: $1 = a\nLOG:  execute a: " + sql + "\nDETAIL:  parameters: $1 = 'b...'",
	} {
		if files := ReadQueryFile("log", strings.NewReader(text)); len(files) != 1 || files[0].Err != nil || files[0].SQL != sql || !slices.Equal(files[0].Params, values("a")) {
			t.Errorf("%q: %+v", text, files)
		}
	}
	for text, want := range map[string]string{
		"LOG:  execute a: SELECT $1\nDETAIL:  parameters: $1 = 'canary":      "paste the whole entry",
		"LOG:  execute a: SELECT $1\nDETAIL:  parameters: $1 = 'canary''s":   "paste the whole entry",
		"LOG:  execute a: SELECT $1\nDETAIL:  parameters: $1 = 'canary', $2": "paste the whole entry",
		"ERROR:  canary\nDETAIL:  parameters: $1 = 'canary'":                 "has no statement",
	} {
		if _, err := ReadSQLFile(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range []string{"\\echo NOTICE:  slow\nSELECT 'LOG:  x'", "-- LOG:  statement: SELECT 2\nSELECT 1", "SELECT 'a\nLOG:  statement: SELECT 2'", "/*\nERROR:  slow\n*/ SELECT a[LOG: 2] FROM t"} {
		if file, err := ReadSQLFile(strings.NewReader(text)); err != nil || file.Private {
			t.Errorf("%q: %+v, %v", text, file, err)
		}
	}
}

func FuzzLoggedValues(f *testing.F) {
	f.Add("it's\nLOG:  statement: x", "', $3 = '")
	f.Fuzz(func(t *testing.T, a, b string) {
		quote := strings.NewReplacer("'", "''", "\n", "\n\t").Replace
		files, err := readLog("[1] LOG:  execute s: SELECT $1, $2\n[1] DETAIL:  parameters: $1 = '" + quote(a) + "', $2 = '" + quote(b) + "'\n")
		if err != nil || len(files) != 1 || (!slices.Equal(files[0].Logged, values(a, b)) && !strings.HasSuffix(a, "...") && !strings.HasSuffix(b, "...")) {
			t.Errorf("%+v, %v", files, err)
		}
	})
}
