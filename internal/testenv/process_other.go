//go:build !linux

package testenv

import "syscall"

// diesWithParent can ask for nothing here: only Linux has a parent-death signal.
func diesWithParent() *syscall.SysProcAttr { return nil }
