//go:build !unix

package connlimit

import "net"

// hasUnreadData cannot ask the socket here. The server is released only for Linux.
func hasUnreadData(net.Conn) bool {
	return false
}
