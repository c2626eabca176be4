//go:build !linux

package podnet

import (
	"net"
	"net/netip"
)

// OriginalDestination returns the connection's own address, since the redirect exists only on Linux.
func OriginalDestination(conn net.Conn) netip.AddrPort {
	return conn.LocalAddr().(*net.TCPAddr).AddrPort()
}
