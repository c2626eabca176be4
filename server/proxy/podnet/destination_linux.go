package podnet

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// OriginalDestination returns the address that the caller dialled, before any firewall rule translated it.
func OriginalDestination(conn net.Conn) netip.AddrPort {
	destination := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	// The option's level follows the connection's family, also on a dual-stack socket.
	read := readIPv6Destination
	if destination.Addr().Unmap().Is4() {
		read = readIPv4Destination
	}
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return destination
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return destination
	}
	_ = raw.Control(func(fd uintptr) { // It fails only on a closed connection.
		// The kernel has no answer for a connection that it does not track, and translates none of those.
		if original, err := read(int(fd)); err == nil {
			destination = original
		}
	})
	return destination
}

// x/sys has no getsockopt for a socket address, so these two borrow calls whose results start with enough bytes.

func readIPv4Destination(fd int) (netip.AddrPort, error) {
	result, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	// A sockaddr_in has two bytes of family, two of port and four of address.
	port, address := result.Multiaddr[2:4], result.Multiaddr[4:8]
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address)), binary.BigEndian.Uint16(port)), nil
}

func readIPv6Destination(fd int) (netip.AddrPort, error) {
	// IP6T_SO_ORIGINAL_DST has the same number.
	result, err := unix.GetsockoptIPv6MTUInfo(fd, unix.SOL_IPV6, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port := binary.NativeEndian.AppendUint16(nil, result.Addr.Port)
	return netip.AddrPortFrom(netip.AddrFrom16(result.Addr.Addr), binary.BigEndian.Uint16(port)), nil
}
