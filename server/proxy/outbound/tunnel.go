package outbound

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

const (
	// greetingDelay is how long the app may be silent before the proxy asks whether the host speaks first.
	greetingDelay = time.Second
	// maxFirstLine is how much the proxy reads to tell whether a tunnel carries HTTP.
	maxFirstLine = 4 << 10
	// tlsHandshake is the first byte of TLS.
	tlsHandshake = 0x16
)

var (
	// requestLine also matches the preface of HTTP/2.
	requestLine = regexp.MustCompile(`^[\r\n]*[!-~]+ [^\n]+ HTTP/\d\.\d\r?\n`)
	// partialRequestLine matches what could still become a requestLine. Other protocols may send a word in lower case and wait.
	partialRequestLine = regexp.MustCompile(`^[\r\n]*([A-Z_-]*|(?i:` + methodPrefixes() + `)|[A-Za-z_-]+ ([/*Hh][^\n]*)?)$`)
)

// methodPrefixes returns get|ge|g and so on.
func methodPrefixes() string {
	var prefixes []string
	for _, method := range strings.Fields("get head post put patch delete options trace") {
		for ; method != ""; method = method[:len(method)-1] {
			prefixes = append(prefixes, method)
		}
	}
	return strings.Join(prefixes, "|")
}

// tunnel is the app's connection after CONNECT.
type tunnel struct {
	*forward.Conn
	app *appConn
}

// openTunnel agrees before it dials, because only the app's first bytes tell where to.
// Nothing that the app sends is relayed before those have shown that it is not HTTP, however late they come.
func (p *Proxy) openTunnel(c *call) {
	conn, _, err := forward.Hijack(c.ResponseWriter)
	if err != nil {
		return
	}
	c.conn.tunnelTarget = c.asked.Host
	t := &tunnel{Conn: conn, app: c.conn}
	_, _ = io.WriteString(t, "HTTP/1.1 200 OK\r\n\r\n") // If the app has gone, the next read fails too.

	_ = t.SetReadDeadline(time.Now().Add(greetingDelay)) // TCP supports it.
	isHTTP, err := t.carriesHTTP()
	_ = t.SetReadDeadline(time.Time{})
	switch {
	case isHTTP:
	case len(t.Early) == 0 && !errors.Is(err, os.ErrDeadlineExceeded):
		// The app has gone without a word.
	default:
		isHTTP = p.relay(c, t)
	}
	if !isHTTP {
		t.Close()
		return
	}
	// Serve returns at once, and the connection is then served like any other.
	_ = p.server.Serve(&handover{tunnel: t})
}

// carriesHTTP reads until it can tell, and leaves what it has read in Early.
func (t *tunnel) carriesHTTP() (bool, error) {
	for partialRequestLine.Match(t.Early) {
		if len(t.Early) >= maxFirstLine {
			return true, nil
		}
		t.Early = slices.Grow(t.Early, 512)
		count, err := t.Conn.Conn.Read(t.Early[len(t.Early):cap(t.Early)])
		t.Early = t.Early[:len(t.Early)+count]
		if err != nil {
			return false, err
		}
	}
	return requestLine.Match(t.Early), nil
}

// relay copies both ways until they end. It gives up, and returns true, if a silent app then speaks HTTP after all.
func (p *Proxy) relay(c *call, t *tunnel) (isHTTP bool) {
	scheme := "http"
	// An app may start its TLS late.
	if c.asked.Port() == "443" || len(t.Early) > 0 && t.Early[0] == tlsHandshake {
		scheme = "https"
	}
	host, err := p.network.dial(t.app.lifetime, p.network.proxyFor(scheme, c.asked.Host), c.asked.Host)
	if err != nil {
		c.Reason = hostUnreachable
		c.failure = forward.Shorten(err.Error())
		c.NoteStatus(http.StatusBadGateway)
		c.record()
		return false
	}
	defer host.Close()
	defer context.AfterFunc(t.app.lifetime, func() { host.Close() })()

	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		// The host is closed below if the app speaks HTTP, and the tunnel must then stay open.
		if err := pipe(t, host); err != nil && !errors.Is(err, net.ErrClosed) {
			t.Close()
		}
	}()
	isHTTP, _ = t.carriesHTTP() // After a failed read, the next one fails too.
	if isHTTP {
		host.Close()
		<-downloaded
		return true
	}

	c.Reason = tunnelled
	c.NoteStatus(http.StatusOK)
	defer c.record()
	if err := pipe(host, t); err != nil {
		host.Close()
	}
	<-downloaded
	return false
}

// pipe copies one direction, and passes its end on.
func pipe(to, from net.Conn) error {
	if _, err := forward.Copy(to, from); err != nil {
		return err
	}
	return forward.CloseWrite(to)
}

// handover is a listener with one connection.
type handover struct {
	tunnel     *tunnel
	isAccepted bool
}

func (h *handover) Accept() (net.Conn, error) {
	if h.isAccepted {
		return nil, net.ErrClosed
	}
	h.isAccepted = true
	return h.tunnel, nil
}

func (h *handover) Close() error {
	return nil
}

func (h *handover) Addr() net.Addr {
	return h.tunnel.LocalAddr()
}
