package testenv

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var built struct {
	once sync.Once
	path string
	err  error
}

// Binary returns the pgflatline command: $PGFLATLINE_TEST_BINARY, or else a build made once per test process.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PGFLATLINE_TEST_BINARY"); path != "" {
		return path
	}
	root := RepoRoot(t)
	built.once.Do(func() { built.path, built.err = build(root) })
	must(t, "build pgflatline", built.err)
	return built.path
}

func build(root string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// go test removes the directory of the test binary, and so this file too.
	path := filepath.Join(filepath.Dir(self), "pgflatline")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, ".")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, dependOnSources(root)
}

// dependOnSources lists the source directories, because go test reuses a cached pass
// unless something that the test itself opened has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if path != root && entry != nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}

// Exporter is a running pgflatline.
type Exporter struct {
	*Process
	// Address is the host:port it listens on.
	Address string
	// URL is "http://" and Address, with no path.
	URL string
}

// StartExporter runs Binary with args and a loopback --web.listen-address, and waits for the port.
func StartExporter(t testing.TB, args ...string) *Exporter {
	t.Helper()
	process, address := startListener(t, Binary(t), args, func(address string) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return &Exporter{Process: process, Address: address, URL: "http://" + address}
}
