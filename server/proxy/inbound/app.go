package inbound

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

const (
	loopback    = "127.0.0.1"
	dialTimeout = 5 * time.Second
	// appIdleTimeout is below the keep-alive of common servers, which is 2 to 5 s. A request that
	// meets the app's closing of a connection fails, and a POST cannot be sent again.
	appIdleTimeout     = time.Second
	maxIdleConnections = 256
	maxAppHeadersSize  = 256 << 10
)

// App is the port behind the proxy.
type App struct {
	port string
	// hosts are where the app may listen, in the order in which they are tried.
	hosts []string
	// host is the Host header. The SDKs of MCP refuse any but a local one on loopback.
	host string

	http1 *http.Transport
	http2 *http.Transport
}

// NewApp takes the Pod's addresses, for an app that does not listen on loopback.
func NewApp(port int32, podIPs []string) *App {
	a := &App{port: strconv.Itoa(int(port)), hosts: slices.Concat([]string{loopback, "::1"}, podIPs)}
	a.host = net.JoinHostPort(loopback, a.port)
	a.http1 = a.newTransport()
	a.http2 = a.newTransport()
	a.http2.Protocols = new(http.Protocols)
	a.http2.Protocols.SetUnencryptedHTTP2(true)
	return a
}

// newTransport sets no timeout on an answer, which an agent may think about for minutes.
func (a *App) newTransport() *http.Transport {
	return &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return a.Dial(ctx) },
		DisableCompression:     true,
		IdleConnTimeout:        appIdleTimeout,
		MaxIdleConnsPerHost:    maxIdleConnections,
		MaxResponseHeaderBytes: maxAppHeadersSize,
		ReadBufferSize:         smallBufferSize,
		// The default of 4 MiB would be held for each stream whose caller reads slowly.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10},
	}
}

// Dial connects to the first of the app's possible addresses that answers. Its error is that of the first.
func (a *App) Dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	conn, firstErr := dialer.DialContext(ctx, "tcp", a.host)
	if !errors.Is(firstErr, syscall.ECONNREFUSED) {
		return conn, firstErr
	}
	for _, host := range a.hosts[1:] {
		if conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, a.port)); err == nil {
			return conn, nil
		}
	}
	return nil, firstErr
}

// ReverseProxy reports a stream that either side breaks off. The request's own line is enough.
var discardedLog = log.New(io.Discard, "", 0)

func (a *App) forward(e *exchange) {
	r := e.request
	proxy := httputil.ReverseProxy{
		Transport:      a.http1,
		Rewrite:        func(request *httputil.ProxyRequest) { a.rewrite(request, e) },
		ModifyResponse: func(response *http.Response) error { return a.restoreLocation(response, r) },
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { e.reportFailure(err) },
		ErrorLog:       discardedLog,
		BufferPool:     &buffers,
	}
	// An app without HTTP/2 would read its preface as a request, which must not come of an open path.
	if r.ProtoMajor == 2 && e.reason != openPath {
		proxy.Transport = a.http2
	}
	e.prepareBody()
	proxy.ServeHTTP(e, r)
}

func (e *exchange) reportFailure(err error) {
	switch {
	case e.status != 0:
		// A WebSocket broke during its handshake.
		e.failure = err
	case e.request.Context().Err() != nil:
		e.abandon()
	default:
		e.failure = err
		e.refuse(token.Refusef(appUnreachable, "the app behind the proxy did not answer"))
	}
}

// abandon ends the request of a caller that has gone, and does not return.
func (e *exchange) abandon() {
	e.reason = callerGone
	e.noteStatus(statusCallerGone)
	// A caller that only stopped sending must not get the empty 200 that net/http would write.
	panic(http.ErrAbortHandler)
}
