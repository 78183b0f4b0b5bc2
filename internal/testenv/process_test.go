package testenv

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestProcessReportsOutputAndExitCode(t *testing.T) {
	t.Setenv("PGDATABASE", "production")
	t.Setenv("PGFLATLINE_DSN", "dbname=production")
	p := StartProcess(t, []string{"PGUSER=given"}, "/bin/sh", "-c", `echo "$PGUSER$PGDATABASE$PGFLATLINE_DSN"; echo complaint >&2; exit 3`)
	if code := p.Wait(); code != 3 || p.Stdout() != "given\n" || !strings.Contains(p.Output(), "complaint") {
		t.Errorf("exit code %d, standard output %q, all output %q", code, p.Stdout(), p.Output())
	}
}

func TestProcessEndsOnASignalOrWithItsTest(t *testing.T) {
	signalled := StartProcess(t, nil, "sleep", "600")
	signalled.Signal(syscall.SIGTERM)
	if code := signalled.Wait(); code != -1 {
		t.Errorf("exit code %d, want -1", code)
	}
	var pid int
	t.Run("owner", func(t *testing.T) { pid = StartProcess(t, nil, "sleep", "600").PID() })
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process outlived its test: %v", err)
	}
}

func TestRetryGivesUpWithTheLastError(t *testing.T) {
	var last error
	err := retry(20*time.Millisecond, func() error {
		last = errors.New("not yet")
		return last
	})
	if err == nil || !errors.Is(err, last) {
		t.Errorf("got %v, want the last error", err)
	}
}
