package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const loggedSecret = "canary"

// logged returns what the server logs for one run of a statement, which may fail.
func logged(t *testing.T, pg *testenv.Postgres, setting, sql string, values ...string) string {
	t.Helper()
	conn := pg.Connect(t, "postgres")
	if _, err := conn.Exec(t.Context(), "SET log_parameter_max_length_on_error = -1; SET log_min_duration_statement = 0; "+setting); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(pg.LogPath)
	var params [][]byte
	for _, value := range values {
		params = append(params, []byte(value))
	}
	conn.PgConn().ExecParams(t.Context(), sql, params, nil, nil, nil).Read()
	after, err := os.ReadFile(pg.LogPath)
	if err != nil {
		t.Fatal(err)
	}
	return writeFile(t, "entry.log", string(after[len(before):]))
}

// explainInEachFormat requires an exit code and a text, and that neither the output nor a migration has the logged value.
func explainInEachFormat(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	for _, format := range []string{"text", "markdown", "json"} {
		migrations := t.TempDir()
		output, got := run(t, nil, append([]string{"explain", "--format=" + format, "--migration=goose", "--migration.dir=" + migrations}, args...)...)
		files, _ := filepath.Glob(filepath.Join(migrations, "*"))
		for _, file := range files {
			content, _ := os.ReadFile(file)
			output += file + string(content)
		}
		if got != code || !strings.Contains(strings.Join(strings.Fields(output), " "), want) || strings.Contains(output, loggedSecret) {
			t.Errorf("%s: exit %d, want %d, %q and no value:\n%s", format, got, code, want, output)
		}
	}
}

func TestExplainUsesALogEntrysValuesAndNeverShowsThem(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off", "log_checkpoints=off")
	pg.Exec(t, "postgres", append(createOutbox, "UPDATE outbox SET topic = E'canary''s\\nown' WHERE id = 1", "CLUSTER outbox USING outbox_pkey", "ANALYZE outbox")...)
	dsn := "--dsn=" + pg.DSN("postgres")
	const byTopic, topic = "SELECT id FROM outbox\n\tWHERE topic = $1 ORDER BY id LIMIT $2", "canary's\nown"

	// Only the exact value finds the first row, and so stays within the limit.
	const firstOfTopic = "SELECT id FROM outbox\n\tWHERE topic = $1 LIMIT $2"
	entry := logged(t, pg, "", firstOfTopic, topic, "1")
	explainInEachFormat(t, 0, "", dsn, entry)
	explainInEachFormat(t, 1, "CREATE INDEX", dsn, entry, "--param=$2=2")

	explainInEachFormat(t, 1, "CREATE INDEX", dsn, "--prove", logged(t, pg, "", byTopic, topic, "10"))
	explainInEachFormat(t, 2, "invalid input syntax", dsn, logged(t, pg, "", "SELECT FROM outbox WHERE id = ($1::text || topic)::int", topic))
	explainInEachFormat(t, 2, "lacks their values", dsn, logged(t, pg, "", "SELECT FROM outbox WHERE id = $1", topic))
	explainInEachFormat(t, 2, "lacks their values", dsn, logged(t, pg, "SET log_parameter_max_length = 0", byTopic, topic, "10"))

	cut := logged(t, pg, "SET log_parameter_max_length = 7", firstOfTopic, topic, "1")
	explainInEachFormat(t, 2, "log_parameter_max_length cut it short", dsn, cut)
	explainInEachFormat(t, 0, "", dsn, cut, "--param=$1="+topic)
}

func TestALogEntrysValueStaysOutOfAPartialIndex(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off", "log_checkpoints=off")
	pg.Exec(t, "postgres", createOutbox...)
	dsn := "--dsn=" + pg.DSN("postgres")
	for _, entry := range []string{
		logged(t, pg, "", "SELECT id FROM outbox WHERE status = $1 ORDER BY id LIMIT 10", loggedSecret),
		logged(t, pg, "", "SELECT id FROM outbox WHERE status = '"+loggedSecret+"' ORDER BY id LIMIT 10"),
	} {
		explainInEachFormat(t, 1, "CREATE INDEX", dsn, entry)
		explainInEachFormat(t, 1, "CREATE INDEX", dsn, "--prove", entry)
	}
}
