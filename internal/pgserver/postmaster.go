package pgserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	readyPollInterval = 10 * time.Millisecond
	// stopTimeout is longer than the 5 s after which an aborting postmaster kills stuck backends.
	stopTimeout  = 15 * time.Second
	logTailBytes = 4096
)

var errPortTaken = errors.New("the port is taken")

// postmaster is one run of the server. A nil postmaster is not running.
type postmaster struct {
	process *os.Process
	exited  chan struct{}
}

// launch returns once the server accepts connections.
func (s *Server) launch(ctx context.Context) (*postmaster, error) {
	logStart, err := s.log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	cmd := s.account.command(context.WithoutCancel(ctx), filepath.Join(s.BinDir, "postgres"),
		"-D", s.DataDir, "-h", loopback, "-p", strconv.Itoa(s.Port), "-k", s.SocketDir)
	cmd.Stdout, cmd.Stderr = s.log, s.log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &postmaster{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(p.exited)
	}()

	ticker := time.NewTicker(readyPollInterval)
	defer ticker.Stop()
	for !p.ready(s.DataDir) {
		select {
		case <-ticker.C:
		case <-p.exited:
			return nil, s.startFailure(logStart)
		case <-ctx.Done():
			p.abort()
			return nil, context.Cause(ctx)
		}
	}
	return p, nil
}

// ready reads the status line of postmaster.pid, as pg_ctl does. A connection would depend on PG* variables.
func (p *postmaster) ready(dataDir string) bool {
	const pidLine, statusLine = 0, 7
	content, err := os.ReadFile(filepath.Join(dataDir, "postmaster.pid"))
	lines := strings.Split(string(content), "\n")
	if err != nil || len(lines) <= statusLine || lines[pidLine] != strconv.Itoa(p.process.Pid) {
		return false
	}
	status := strings.TrimSpace(lines[statusLine])
	return status == "ready" || status == "standby"
}

func (s *Server) startFailure(logStart int64) error {
	content, err := io.ReadAll(io.NewSectionReader(s.log, logStart, logTailBytes))
	if err != nil {
		return fmt.Errorf("it exited, and its log cannot be read: %w", err)
	}
	log := strings.TrimSpace(string(content))
	// The postmaster has one exit status for every failure, and LC_ALL=C fixes its wording.
	if strings.Contains(log, "could not create any TCP/IP sockets") {
		return fmt.Errorf("%w: %s", errPortTaken, log)
	}
	return fmt.Errorf("it exited: %s", log)
}

func (p *postmaster) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// stop sends a signal and waits, up to stopTimeout, for the postmaster to exit.
func (p *postmaster) stop(signal syscall.Signal) {
	if !p.running() {
		return
	}
	// These fail only when the process has gone. SIGCONT wakes one that was frozen.
	_ = p.process.Signal(signal)
	_ = p.process.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
	}
}

// abort tries SIGQUIT first, because SIGKILL leaks the server's shared memory.
func (p *postmaster) abort() {
	p.stop(syscall.SIGQUIT)
	p.stop(syscall.SIGKILL)
}
