package outbound

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

// This file follows the app's connections. net/http would lose sight of a tunnel or a WebSocket.

// docs/reference/limits.md states these limits.
const (
	// quietTime is how long a stopping proxy waits for another call. The app may have got its signal at the same moment.
	quietTime     = 2 * time.Second
	quietInterval = 100 * time.Millisecond

	// maxSilence is how long a host may send nothing once the app has stopped sending.
	// TCP does not tell whether the app waits for an answer or has gone.
	maxSilence             = 5 * time.Minute
	maxSilenceWhenStopping = 5 * time.Second
	silenceInterval        = time.Second
)

// usage tells whether the app still uses the proxy.
type usage struct {
	open       atomic.Int64
	lastUse    moment
	isStopping atomic.Bool
}

// moment is a time that goroutines share. At first it is long ago.
type moment struct {
	value atomic.Pointer[time.Time]
}

func (m *moment) setToNow() {
	m.value.Store(new(time.Now()))
}

func (m *moment) isWithin(duration time.Duration) bool {
	value := m.value.Load()
	return value != nil && time.Since(*value) < duration
}

// AwaitQuiet returns once the app has had no connection to the proxy for quietTime, and so has probably ended.
// The time before the call counts only if the app is known to have stopped.
func (p *Proxy) AwaitQuiet(hasAppStopped bool) {
	p.usage.isStopping.Store(true)
	if !hasAppStopped {
		p.usage.lastUse.setToNow()
	}
	for p.usage.open.Load() > 0 || p.usage.lastUse.isWithin(quietTime) {
		time.Sleep(quietInterval)
	}
}

type appListener struct {
	net.Listener
	usage *usage
}

func (l appListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newAppConn(conn, l.usage), nil
}

// appConn is a connection from the app.
type appConn struct {
	net.Conn
	usage *usage
	// lifetime ends when the connection is closed.
	lifetime context.Context
	// tunnelTarget is the HOST:PORT of the app's CONNECT, once it has sent one.
	tunnelTarget string

	hasSent   atomic.Bool
	lastWrite moment
	watch     sync.Once
	noteEnd   func()
}

func newAppConn(conn net.Conn, u *usage) *appConn {
	lifetime, end := context.WithCancel(context.Background())
	c := &appConn{Conn: conn, usage: u, lifetime: lifetime}
	u.open.Add(1)
	c.noteEnd = sync.OnceFunc(func() {
		end()
		// The postStart hook connects too, and sends nothing.
		if c.hasSent.Load() {
			u.lastUse.setToNow()
		}
		u.open.Add(-1)
	})
	return c
}

func (c *appConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	if count > 0 {
		c.hasSent.Store(true)
	}
	if errors.Is(err, io.EOF) {
		c.watch.Do(func() { go c.closeAfterSilence() })
	}
	return count, err
}

func (c *appConn) Write(data []byte) (int, error) {
	defer c.lastWrite.setToNow()
	return c.Conn.Write(data)
}

func (c *appConn) CloseWrite() error {
	return forward.CloseWrite(c.Conn)
}

func (c *appConn) Close() error {
	defer c.noteEnd()
	return c.Conn.Close()
}

// closeAfterSilence keeps a host that ignores the end of the app's bytes from holding the connection for ever.
func (c *appConn) closeAfterSilence() {
	defer c.Close()
	c.lastWrite.setToNow()
	for limit := maxSilence; c.lastWrite.isWithin(limit); {
		select {
		case <-c.lifetime.Done():
			return
		case <-time.After(silenceInterval):
		}
		if c.usage.isStopping.Load() {
			limit = maxSilenceWhenStopping
		}
	}
}

// connKey is the context key of a request's *appConn.
type connKey struct{}

// connContext also ends a call with its connection, which net/http does not do after an upgrade.
func connContext(ctx context.Context, conn net.Conn) context.Context {
	if t, isTunnel := conn.(*tunnel); isTunnel {
		conn = t.app
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(conn.(*appConn).lifetime, cancel)
	return context.WithValue(ctx, connKey{}, conn)
}
