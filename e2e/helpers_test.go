package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// printed returns the standard output of a command that must succeed. In run's output, a line of standard error can land inside another line.
func printed(t *testing.T, args ...string) string {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), args...)
	if process.Wait() != 0 {
		t.Fatal(process.Output())
	}
	return process.Stdout()
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectHealthy(t *testing.T, scraped testenv.Metrics) {
	t.Helper()
	sources := scraped.Find("pgflatline_source_success")
	if len(sources) < 5 || slices.ContainsFunc(sources, func(s testenv.Sample) bool { return s.Value != 1 }) ||
		slices.ContainsFunc(scraped.Find("pgflatline_blind"), func(s testenv.Sample) bool { return s.Value != 0 }) {
		t.Fatalf("sources %v, blind %v", sources, scraped.Find("pgflatline_blind"))
	}
}

func expectOutput(t *testing.T, process *testenv.Process, text string) {
	t.Helper()
	testenv.Eventually(t, text, func() error {
		if output := process.Output(); !strings.Contains(output, text) {
			return errors.New(output)
		}
		return nil
	})
}

// fetch returns a response's status and body, or 0 and the error. headers are name, value, name, value…
func fetch(ctx context.Context, client *http.Client, url string, headers ...string) (status int, body string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(content)
}

// A muteServer accepts connections and never answers.
type muteServer struct {
	dsn      string
	accepted chan net.Conn
}

func startMuteServer(t *testing.T) muteServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	mute := muteServer{dsn: "postgres://nobody@" + listener.Addr().String() + "/none?sslmode=disable", accepted: make(chan net.Conn, 100)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { conn.Close() })
			mute.accepted <- conn
		}
	}()
	return mute
}
