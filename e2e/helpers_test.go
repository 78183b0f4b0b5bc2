package e2e

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const outboxPoll = "SELECT id, payload FROM outbox WHERE status = 'pending' ORDER BY id LIMIT 100"

var createOutbox = []string{
	"CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text, status text, payload text) WITH (autovacuum_enabled = off)",
	"INSERT INTO outbox (topic, status, payload) SELECT 't' || n % 100, 'published', repeat('x', 260) FROM generate_series(1, 20000) n",
	"VACUUM ANALYZE outbox",
}

// keepRunning runs sql every so often until the test ends.
func keepRunning(t *testing.T, conn *pgx.Conn, sql string, every time.Duration) {
	t.Helper()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ticks := time.Tick(every); ; {
			if _, err := conn.Exec(context.Background(), sql); err != nil {
				t.Errorf("%s: %v", sql, err)
				return
			}
			select {
			case <-ticks:
			case <-t.Context().Done():
				return
			}
		}
	})
}

// run runs the binary to its end.
func run(t *testing.T, env []string, args ...string) (output string, exitCode int) {
	t.Helper()
	process := testenv.StartProcess(t, env, testenv.Binary(t), args...)
	exitCode = process.Wait()
	return process.Output(), exitCode
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
