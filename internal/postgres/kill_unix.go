//go:build unix

package postgres

import (
	"os/exec"
	"syscall"
)

// killWithChildren makes a cancelled command end with all that it started, since most are wrapper scripts.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
