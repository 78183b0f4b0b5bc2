package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/migration"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestABadMigrationFlagIsRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	dir, dsn := t.TempDir(), "--dsn=postgres://"+testenv.FreeAddress(t)
	for want, args := range map[string][]string{
		`"liquibase" is not one of alembic, django`: {"diagnose", "--migration=liquibase", "--migration.dir", dir},
		"needs --migration.dir":                     {"explain", "-", "--migration=goose"},
		"goes with --migration":                     {"diagnose", "--migration.dir", dir},
		"no such directory":                         {"rehearse", "-", "--migration=goose", "--migration.dir", dir + "/missing"},
	} {
		if _, stderr, code := execute(t, append(args, dsn)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%v: exit %d, %s", args, code, stderr)
		}
	}
}

func TestAMigrationIsWrittenOnceAndTheJSONStaysValid(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE outbox (id bigint PRIMARY KEY, sent_at timestamptz, body text)",
		"INSERT INTO outbox SELECT n, now(), repeat('x', 200) FROM generate_series(1, 20000) n", "ANALYZE outbox")
	dir, poll := t.TempDir(), filepath.Join(t.TempDir(), "poll.sql")
	if err := os.WriteFile(poll, []byte("SELECT * FROM outbox WHERE sent_at IS NULL ORDER BY id LIMIT 10"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Wrote " + dir, "already in"} {
		stdout, stderr, code := execute(t, "explain", poll, "--dsn", pg.DSN("postgres"), "--format=json", "--migration=goose", "--migration.dir", dir)
		if files, _ := os.ReadDir(dir); code != 1 || !json.Valid([]byte(stdout)) || !strings.Contains(stderr, want) || len(files) != 1 {
			t.Fatalf("want %q: exit %d, files %v\n%s\n%s", want, code, files, stdout, stderr)
		}
	}
}

func TestAMigrationNeverReplacesAFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := createAll(dir, []migration.File{{Name: "b", Text: "theirs"}}); err != nil {
		t.Fatal(err)
	}
	err := createAll(dir, []migration.File{{Name: "a"}, {Name: "b", Text: "ours"}})
	text, _ := os.ReadFile(filepath.Join(dir, "b"))
	if files, _ := os.ReadDir(dir); err == nil || string(text) != "theirs" || len(files) != 1 {
		t.Errorf("got %v, %q, %v", err, text, files)
	}
}
