//go:build !linux

package testenv

import "syscall"

// Only Linux can tie a child's life to its parent's. Elsewhere a crash leaves it running.
func dieWithParent(*syscall.SysProcAttr) {}
