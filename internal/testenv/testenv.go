// Package testenv starts real servers on loopback for tests, and stops them when the test ends.
//
//	pg := testenv.StartPostgres(t)
//	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
//	up, _ := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_up")
//
// A missing tool fails the test. A failed test prints the logs of what it started.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/pgserver"
)

// patience is generous, because a busy machine under the race detector is slow.
const patience = 90 * time.Second

// Eventually calls condition until it returns nil, or fails the test with its last error.
func Eventually(t testing.TB, what string, condition func() error) {
	t.Helper()
	if err := retry(patience, condition); err != nil {
		t.Fatalf("waited %s for %s: %v", patience, what, err)
	}
}

func retry(limit time.Duration, condition func() error) error {
	const shortestPause, longestPause = 10 * time.Millisecond, 200 * time.Millisecond
	deadline := time.Now().Add(limit)
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		if err := condition(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// FreeAddress returns a loopback host:port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "find a free port", err)
	defer listener.Close()
	return listener.Addr().String()
}

// Tool returns the path of the first of names on PATH, in /usr/sbin or in the tools directory.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	tools, err := pgserver.ToolsDir()
	must(t, "look for "+strings.Join(names, " or "), err)
	prefixes, _ := filepath.Glob(filepath.Join(tools, "*", "bin"))
	for _, dir := range append([]string{"", "/usr/sbin", filepath.Join(tools, "bin")}, prefixes...) {
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path
			}
		}
	}
	t.Fatalf("%s is not installed: `make test` installs what the tests need", strings.Join(names, " or "))
	return ""
}

// startDir is taken before any test can change directory.
var startDir, startDirErr = os.Getwd()

// RepoRoot returns the directory that holds go.mod.
func RepoRoot(t testing.TB) string {
	t.Helper()
	must(t, "find the working directory", startDirErr)
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("no go.mod in or above %s", startDir)
		}
	}
}

func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func logIfFailed(t testing.TB, name, log string) {
	const limit = 16 << 10
	if !t.Failed() {
		return
	}
	if len(log) > limit {
		log = "…" + log[len(log)-limit:]
	}
	t.Logf("log of %s:\n%s", name, log)
}
