package inbound

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

// minHTTP2Age is how long a connection that opens during a drain is kept. A client sends the streams
// that cross a GOAWAY again, but may give up if that happens to them twice.
const minHTTP2Age = time.Second

// Listener finds the app's port for each connection. A Handler serves only connections that came through one.
type Listener struct {
	net.Listener
	App *App

	isDraining atomic.Bool
}

// Drain makes every answer from now on ask its caller to close the connection.
func (l *Listener) Drain() {
	l.isDraining.Store(true)
}

// Accept closes each connection that was meant for a port that is not the app's.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		to := &destination{Addr: conn.LocalAddr(), listener: l, port: l.App.ports[0]}
		if l.isDraining.Load() {
			to.keepUntil = time.Now().Add(minHTTP2Age)
		}
		if to.find(conn.LocalAddr().(*net.TCPAddr).AddrPort(), podnet.OriginalDestination(conn)) {
			return routedConn{Conn: conn, to: to}, nil
		}
		_ = conn.Close() // Nothing was sent on it.
	}
}

// destination is where a connection leads. It poses as the local address, which net/http hands to each request.
type destination struct {
	net.Addr
	listener *Listener
	// port is the app's.
	port int32
	// isLoopback is true if the caller dialled a loopback address, which only the Pod's own containers can.
	isLoopback bool
	// keepUntil is when a drain may first send GOAWAY.
	keepUntil time.Time
}

func destinationOf(r *http.Request) *destination {
	return r.Context().Value(http.LocalAddrContextKey).(*destination)
}

// find reports false if the caller dialled none of the app's ports.
func (d *destination) find(local, original netip.AddrPort) bool {
	// A REDIRECT rule gives a loopback address to what a mesh delivers, so the local address alone proves nothing.
	d.isLoopback = local.Addr().IsLoopback() && original.Addr().IsLoopback()
	ports := d.listener.App.ports
	if len(ports) == 1 || original.Port() == local.Port() {
		return true
	}
	d.port = int32(original.Port())
	return slices.Contains(ports, d.port)
}

// appHost is the Host header for the app. The SDKs of MCP refuse any but a local one on loopback.
func (d *destination) appHost() string {
	return podnet.Join(podnet.Loopback, d.port)
}

// closeIfDraining is for the start of an answer. In HTTP/2, net/http turns the header into a GOAWAY.
func (e *exchange) closeIfDraining() {
	if !e.to.listener.isDraining.Load() {
		return
	}
	if e.Request.ProtoMajor == 1 || time.Now().After(e.to.keepUntil) {
		e.Header().Set("Connection", "close")
	}
}

type routedConn struct {
	net.Conn
	to *destination
}

func (c routedConn) LocalAddr() net.Addr {
	return c.to
}

// CloseWrite is for connections.Conn.
func (c routedConn) CloseWrite() error {
	if tcp, isTCP := c.Conn.(*net.TCPConn); isTCP {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}
