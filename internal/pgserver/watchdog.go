package pgserver

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
)

// watchdogScript blocks on a pipe that only we hold, so it wakes however we die, SIGKILL included.
// Linux's parent-death signal would leave the files behind, and macOS has none.
const watchdogScript = `read -r stopped && exit
"$1" stop --pgdata "$2" --mode immediate --timeout 15
rm -rf "$3"`

// watchdog is a shell that stops the server and removes its files if we end without Close.
type watchdog struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

func (s *Server) startWatchdog() (*watchdog, error) {
	shell := s.account.command(context.Background(), "/bin/sh", "-c", watchdogScript,
		"pgflatline-watchdog", filepath.Join(s.BinDir, "pg_ctl"), s.DataDir, s.dir)
	pipe, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that cleans up after PostgreSQL: %w", err)
	}
	return &watchdog{shell: shell, pipe: pipe}, nil
}

func (j *watchdog) stop() {
	if j == nil {
		return
	}
	// An error means that the shell has gone already.
	_, _ = io.WriteString(j.pipe, "\n")
	_ = j.shell.Wait()
}
