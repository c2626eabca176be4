package testenv

import "syscall"

// dieWithParent has the kernel kill the child when this process ends, even in a crash.
func dieWithParent(attributes *syscall.SysProcAttr) {
	attributes.Pdeathsig = syscall.SIGKILL
}
