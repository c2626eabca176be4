package main

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// originalDestination reads SO_ORIGINAL_DST. Package unix has no call for it, so these borrow types that are large enough.
func originalDestination(connection *net.TCPConn) (netip.AddrPort, error) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	read := originalIPv6
	if connection.LocalAddr().(*net.TCPAddr).IP.To4() != nil {
		read = originalIPv4
	}
	var destination netip.AddrPort
	var readErr error
	err = raw.Control(func(fd uintptr) { destination, readErr = read(int(fd)) })
	return destination, errors.Join(err, readErr)
}

func originalIPv4(fd int) (netip.AddrPort, error) {
	value, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	sockaddr := value.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:4])), err
}

func originalIPv6(fd int) (netip.AddrPort, error) {
	value, err := unix.GetsockoptIPv6MTUInfo(fd, unix.SOL_IPV6, unix.SO_ORIGINAL_DST)
	port := binary.NativeEndian.AppendUint16(nil, value.Addr.Port)
	return netip.AddrPortFrom(netip.AddrFrom16(value.Addr.Addr), binary.BigEndian.Uint16(port)), err
}
