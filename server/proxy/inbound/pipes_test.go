package inbound

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file joins a caller, the proxy and an app by pipes, so that synctest can tell when all of them are waiting.

// pipeListener accepts what dial makes.
type pipeListener struct {
	// address is the local one of each connection.
	address *net.TCPAddr
	conns   chan net.Conn
	closed  context.Context
	close   context.CancelFunc
}

func newPipeListener(ip string) *pipeListener {
	closed, closeListener := context.WithCancel(context.Background())
	return &pipeListener{address: &net.TCPAddr{IP: net.ParseIP(ip)}, conns: make(chan net.Conn), closed: closed, close: closeListener}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return addressedConn{Conn: conn, address: l.address}, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

func (l *pipeListener) Addr() net.Addr {
	return l.address
}

type addressedConn struct {
	net.Conn
	address *net.TCPAddr
}

func (c addressedConn) LocalAddr() net.Addr {
	return c.address
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		return ours, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

const (
	// pipeIP stands for the Pod's address, and is never dialled.
	pipeIP       = "192.0.2.1"
	scrapeTarget = "/metrics?as=text"
)

// sendInMemory connects to a new proxy in front of the app, and sends the data in the background.
func sendInMemory(t *testing.T, app http.Handler, data []byte) net.Conn {
	return sendInMemoryTo(t, pipeIP, defaults, app, data)
}

func sendInMemoryTo(t *testing.T, ip string, c config.Config, app http.Handler, data []byte) net.Conn {
	appListener, proxyListener := newPipeListener(loopback), newPipeListener(ip)
	serveApp(t, appListener, app)
	handler := newHandlerWith(newApp([]int32{8080}, nil), c)
	handler.App.http1.DialContext = appListener.dial
	handler.App.http2.DialContext = appListener.dial
	handler.scrapes = []config.Scrape{{Port: 8080, Path: scrapeTarget}, {Port: 9090, Path: "/mcp"}}
	serveProxy(t, proxyListener, handler, 64<<20)

	conn, _ := proxyListener.dial(t.Context(), "", "") // The listener is open.
	t.Cleanup(func() { conn.Close() })
	go func() { _, _ = conn.Write(data) }()
	return conn
}

// drain returns once the proxy has closed the connection.
func drain(conn net.Conn) string {
	replies, _ := io.ReadAll(conn) // A closed pipe is the end that we wait for.
	return string(replies)
}
