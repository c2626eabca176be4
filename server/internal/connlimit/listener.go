// Package connlimit bounds the memory that the webhook's clients can hold, without letting
// clients that stall lock the others out. docs/reference/limits.md describes the limits.
package connlimit

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// maxPreambleSize bounds what comes before a request's body: the TLS handshake and the headers.
// crypto/tls alone would buffer a handshake message of 256 KiB.
const maxPreambleSize = 32 << 10

var errPreambleTooLarge = errors.New("the TLS handshake and the headers are over 32 KiB")

// listener gives each connection a share of one. Connections over the limit wait in the kernel's backlog.
type listener struct {
	net.Listener
	connections *Budget
	// open ends when the listener is closed.
	open context.Context
	stop context.CancelFunc
}

// NewListener returns a listener for the server's ServeTLS, which keeps the open connections within the budget.
// It sets the server's ConnContext and ConnState.
func NewListener(inner net.Listener, server *http.Server, connections *Budget) net.Listener {
	server.ConnContext = func(ctx context.Context, tlsConn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, connectionBelow(tlsConn))
	}
	server.ConnState = func(tlsConn net.Conn, state http.ConnState) {
		connectionBelow(tlsConn).setState(state)
	}
	open, stop := context.WithCancel(context.Background())
	return &listener{Listener: inner, connections: connections, open: open, stop: stop}
}

// Accept returns the next connection, once there is room for it.
func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &Conn{Conn: accepted, connections: l.connections}
	if !l.connections.Acquire(l.open, conn, 1) {
		_ = accepted.Close()
		return nil, net.ErrClosed
	}
	return conn, nil
}

// Close also ends an Accept that waits for room.
func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}

// Conn is a client's TCP connection, below TLS.
type Conn struct {
	net.Conn
	connections *Budget

	// lastProgress is when the connection last finished a step, such as its headers.
	// It is nil while the server works on the request.
	lastProgress atomic.Pointer[time.Time]
	// These say what the connection's goroutine waits for. With none of them set, it runs or waits for a CPU.
	reading atomic.Bool
	writing atomic.Bool
	queued  atomic.Bool

	// inRequest is true from the end of a request's headers until its answer has been sent.
	inRequest    atomic.Bool
	preambleSize atomic.Int64
	closed       atomic.Bool
}

// connectionKey is the key of a request's connection in its context.
type connectionKey struct{}

func connectionBelow(tlsConn net.Conn) *Conn {
	return tlsConn.(*tls.Conn).NetConn().(*Conn)
}

// FromContext returns a request's connection. A request that came through no listener gets one of its own.
func FromContext(ctx context.Context) *Conn {
	if conn, ok := ctx.Value(connectionKey{}).(*Conn); ok {
		return conn
	}
	return &Conn{}
}

// MarkBusy says that the server is working on a complete request.
// The connection cannot be evicted until the server starts to write the answer.
func (c *Conn) MarkBusy() {
	c.lastProgress.Store(nil)
}

// IsClosed is true after Close, and so after an eviction.
func (c *Conn) IsClosed() bool {
	return c.closed.Load()
}

func (c *Conn) markProgress() {
	c.lastProgress.Store(new(time.Now()))
}

// stallTime is how long the connection has made no progress.
func (c *Conn) stallTime(now time.Time) time.Duration {
	lastProgress := c.lastProgress.Load()
	if lastProgress == nil {
		return 0
	}
	return now.Sub(*lastProgress)
}

// waitsForServer is true when the server is behind, and the client is not to blame for a stall.
// A server that is short of CPU can stay in a Read long after the client has done its part.
func (c *Conn) waitsForServer() bool {
	if c.writing.Load() || c.queued.Load() {
		return false
	}
	return !c.reading.Load() || hasUnreadData(c.Conn)
}

func (c *Conn) setState(state http.ConnState) {
	c.inRequest.Store(state == http.StateActive)
	c.preambleSize.Store(0)
	c.markProgress()
}

// Read fails once the handshake and the headers are over their limit.
func (c *Conn) Read(buffer []byte) (int, error) {
	c.reading.Store(true)
	defer c.reading.Store(false)
	if c.inRequest.Load() {
		return c.Conn.Read(buffer)
	}
	if c.preambleSize.Load() > maxPreambleSize {
		return 0, errPreambleTooLarge
	}
	count, err := c.Conn.Read(buffer)
	c.preambleSize.Add(int64(count))
	return count, err
}

// Write counts as progress, because the server writes only once it has all that it waited for.
func (c *Conn) Write(data []byte) (int, error) {
	c.markProgress()
	c.writing.Store(true)
	defer c.writing.Store(false)
	return c.Conn.Write(data)
}

// Close makes room for another connection.
func (c *Conn) Close() error {
	c.closed.Store(true)
	c.connections.Release(c)
	return c.Conn.Close()
}
