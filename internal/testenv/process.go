package testenv

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs until it exits or the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, output lockedBuffer
	exited         chan struct{}
}

// StartProcess starts a program. env ("NAME=value") adds to our environment,
// from which anything that names a database is first removed.
func StartProcess(t testing.TB, env []string, path string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(path, args...), exited: make(chan struct{})}
	// A binary built with -race otherwise sleeps for a second as it exits.
	p.cmd.Env = slices.Concat([]string{"GORACE=atexit_sleep_ms=0"}, cleanEnvironment(), env)
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.output), &p.output
	p.cmd.SysProcAttr = diesWithParent()
	p.cmd.WaitDelay = time.Second // a grandchild may keep the pipes open

	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // Process.Wait reports the exit code
			close(p.exited)
		}
	}()
	must(t, "start "+path, <-started)
	t.Cleanup(p.cleanUp)
	return p
}

func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		libpq := strings.HasPrefix(name, "PG") && !strings.HasPrefix(name, "PGFLATLINE_")
		return libpq || name == "PGFLATLINE_DSN" || name == "DATA_SOURCE_NAME"
	})
}

func (p *Process) cleanUp() {
	const grace = 5 * time.Second
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has exited
	if !p.exitsWithin(grace) {
		p.kill()
	}
	name := filepath.Base(p.cmd.Path)
	if strings.Contains(p.Output(), "WARNING: DATA RACE") {
		p.t.Errorf("%s reported a data race", name)
	}
	logIfFailed(p.t, name, p.Output())
}

func (p *Process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *Process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the program has written so far to standard output and standard error.
func (p *Process) Output() string { return p.output.String() }

// Stdout returns what the program has written so far to standard output alone.
func (p *Process) Stdout() string { return p.stdout.String() }

// Signal sends a signal, and fails the test if the program has already exited.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Errorf("send %v to %s: %v", signal, p.cmd.Path, err)
	}
}

// Wait returns the exit code, or -1 if a signal ended the program. One that never exits fails the test.
func (p *Process) Wait() (exitCode int) {
	p.t.Helper()
	const limit = 3 * patience
	if !p.exitsWithin(limit) {
		p.t.Errorf("%s still ran after %s", p.cmd.Path, limit)
		p.kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// startListener starts a server on a free loopback address and waits until ready returns nil.
// It tries again if another program took the address first.
func startListener(t testing.TB, path string, args []string, ready func(address string) error) (*Process, string) {
	t.Helper()
	const attempts = 3
	for attempt := 1; ; attempt++ {
		address := FreeAddress(t)
		p := StartProcess(t, nil, path, append(slices.Clone(args), "--web.listen-address="+address)...)
		exited := false
		Eventually(t, filepath.Base(path)+" to listen", func() error {
			if exited = p.exitsWithin(time.Millisecond); exited {
				return nil
			}
			return ready(address)
		})
		if !exited {
			return p, address
		}
		if attempt == attempts || !strings.Contains(p.Output(), syscall.EADDRINUSE.Error()) {
			t.Fatalf("%s exited with code %d before it listened", path, p.Wait())
		}
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
