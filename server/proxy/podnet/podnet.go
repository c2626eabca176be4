// Package podnet finds the app in the Pod's network.
package podnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
)

// Loopback is where the app is tried first.
const Loopback = "127.0.0.1"

// Addresses are the Pod's own IP addresses, for an app that does not listen on loopback.
type Addresses []string

// InterfaceAddresses is for a container in which no variable lists the Pod's addresses.
func InterfaceAddresses() (Addresses, error) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("cannot list the Pod's addresses: %w", err)
	}
	var addresses Addresses
	for _, address := range all {
		if network, isIP := address.(*net.IPNet); isIP && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, network.IP.String())
		}
	}
	return addresses, nil
}

// Hosts returns where the app may listen, in the order in which Dial tries them.
func (a Addresses) Hosts() []string {
	return slices.Concat([]string{Loopback, "::1"}, a)
}

// Dial connects to the port at the first host that answers. Its error is that of the first.
func (a Addresses) Dial(ctx context.Context, port int32) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	conn, firstErr := dialer.DialContext(ctx, "tcp", Join(Loopback, port))
	if !errors.Is(firstErr, syscall.ECONNREFUSED) {
		return conn, firstErr
	}
	for _, host := range a.Hosts()[1:] {
		if conn, err := dialer.DialContext(ctx, "tcp", Join(host, port)); err == nil {
			return conn, nil
		}
	}
	return nil, firstErr
}

// Check returns nil if the port accepts a connection. It sends nothing, since a request might make the app do work.
func (a Addresses) Check(ctx context.Context, port int32) error {
	conn, err := a.Dial(ctx, port)
	if err != nil {
		return err
	}
	_ = conn.Close() // The port has answered.
	return nil
}

// Join returns HOST:PORT.
func Join(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// PortOf returns the port of IP:PORT.
func PortOf(address string) (int32, error) {
	parsed, err := netip.ParseAddrPort(address)
	return int32(parsed.Port()), err
}
