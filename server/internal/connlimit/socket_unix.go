//go:build unix

package connlimit

import (
	"net"
	"syscall"
)

// hasUnreadData reports whether the kernel holds bytes that a Read has not returned yet.
func hasUnreadData(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	rawConn, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	count := 0
	// Go's sockets never block. An error means that there is nothing to read, or that the socket is closed.
	_ = rawConn.Control(func(descriptor uintptr) {
		count, _, _ = syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK)
	})
	return count > 0
}
