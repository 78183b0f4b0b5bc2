//go:build !unix

package postgres

import "os/exec"

// killWithChildren has no process groups to use here, so only the program itself is killed.
func killWithChildren(*exec.Cmd) {}
