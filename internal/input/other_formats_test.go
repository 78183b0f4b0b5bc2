package input

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func expectFormat(t *testing.T, text string, want error) {
	t.Helper()
	if files := ReadQueryFile("poll.sql", strings.NewReader(text)); len(files) != 1 || !files[0].Alone || !errors.Is(files[0].Err, want) {
		t.Errorf("%.300q: %v, want %v", text, files[0].Err, want)
	}
}

func TestDumpsAndExportsOfARealServerAreNamed(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE t AS SELECT repeat('it''s; ', 20) FROM generate_series(1, 10000)", "SELECT 1,\n2")
	const statements = "SELECT * FROM pg_stat_statements"
	for want, commands := range map[error][][]string{
		errSchema:  {{"pg_dump", "--schema-only"}, {"pg_dump", "--create", "--clean"}, {"pg_dump", "--inserts"}},
		errArchive: {{"pg_dump", "--format=custom"}, {"pg_dump", "--format=tar"}},
		errCSV: {
			{"psql", "-X", "--csv", "-c", statements},
			{"psql", "-X", "--csv", "-c", "SELECT query FROM pg_stat_statements"},
			{"psql", "-X", "-c", "COPY (" + statements + ") TO STDOUT (FORMAT csv)"},
			{"psql", "-X", "-c", "COPY (" + statements + ") TO STDOUT (FORMAT csv, HEADER, DELIMITER ';', FORCE_QUOTE *)"},
		},
	} {
		for _, command := range commands {
			output, err := exec.CommandContext(t.Context(), filepath.Join(pg.BinDir, command[0]), append(command[1:], "--dbname="+pg.DSN("postgres"))...).Output()
			if err != nil {
				t.Fatal(command, err)
			}
			expectFormat(t, string(output), want)
		}
	}
}

func TestStructuredLogsOfARealServerAreNamed(t *testing.T) {
	pg := testenv.StartPostgres(t, "logging_collector=on", "log_destination=csvlog", "log_filename=server.log", "log_statement=all")
	formats := map[string]error{"server.csv": errCSVLog}
	if pg.Major >= 15 {
		formats["server.json"] = errJSONLog
		pg.Exec(t, "postgres", "ALTER SYSTEM SET log_destination = 'csvlog,jsonlog'")
		pg.Restart(t)
	}
	pg.Exec(t, "postgres", "SELECT 'LOG:  statement: x'")
	for name, want := range formats {
		testenv.Eventually(t, "the entry in "+name, func() error {
			content, _ := os.ReadFile(filepath.Join(pg.DataDir, "log", name))
			for line := range strings.Lines(string(content)) {
				if strings.Contains(line, "statement: x") && strings.HasSuffix(line, "\n") {
					expectFormat(t, line, want)
					return nil
				}
			}
			return fmt.Errorf("it has only %s", content)
		})
	}
}

func TestOnlyWhatIsNoQueryIsTakenForAnotherFormat(t *testing.T) {
	for text, want := range map[string]error{
		"-- +goose Up\nBEGIN; CREATE TABLE t (a int); DO $$ BEGIN END $$; COMMIT;\n-- +goose Down\nDROP TABLE t;":   errSchema,
		"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END; DROP VIEW v": errSchema,
		"CREATE RULE r AS ON INSERT TO t DO (DELETE FROM u; DELETE FROM v)":                                         errSchema,
		"\ufeffcomment,calls\r\nSELECT 1,5\r\n \r\n":                                                                errCSV,
		"SELECT a,\nb, c FROM t":    nil,
		"-- a, b\nSELECT a, \"b\"":  nil,
		"\\echo a,b\nSELECT a,b":    nil,
		"SELEC a, b FROM t":         ErrNotQuery,
		"SELEC a, b\nFROM t, u;":    ErrNotQuery,
		"CALL archive_letters(100)": ErrNotQuery,
	} {
		expectFormat(t, text, want)
	}
}
