//go:build !linux

package testenv

import "syscall"

// dieWithParent does nothing, since only Linux can kill a child when its parent ends.
// Elsewhere a crash leaves the child running.
func dieWithParent(*syscall.SysProcAttr) {}
