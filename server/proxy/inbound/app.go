package inbound

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

const (
	dialTimeout = 5 * time.Second
	// appIdleTimeout is below the keep-alive of common servers, which is 2 to 5 s. A request that
	// meets the app's closing of a connection fails, and a POST cannot be sent again.
	appIdleTimeout     = time.Second
	maxIdleConnections = 256
	maxAppHeadersSize  = 256 << 10
)

// App is the ports behind the proxy. They share the transports, so that a port costs no memory.
type App struct {
	ports     []int32
	addresses podnet.Addresses

	http1 *http.Transport
	http2 *http.Transport
}

func newApp(ports []int32, addresses podnet.Addresses) *App {
	a := &App{ports: ports, addresses: addresses}
	a.http1 = a.newTransport()
	a.http2 = a.newTransport()
	a.http2.Protocols = new(http.Protocols)
	a.http2.Protocols.SetUnencryptedHTTP2(true)
	return a
}

// newTransport sets no timeout on an answer, which an agent may think about for minutes.
func (a *App) newTransport() *http.Transport {
	return &http.Transport{
		DialContext:            a.dial,
		DisableCompression:     true,
		IdleConnTimeout:        appIdleTimeout,
		MaxIdleConns:           maxIdleConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		MaxResponseHeaderBytes: maxAppHeadersSize,
		ReadBufferSize:         forward.SmallBufferSize,
		// The default of 4 MiB would be held for each stream whose caller reads slowly.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10},
	}
}

func (a *App) dial(ctx context.Context, _, address string) (net.Conn, error) {
	port, err := podnet.PortOf(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return a.addresses.Dial(ctx, port)
}

// passOn gives a request that was let in to the app, and the app's answer to the caller.
func (h *Handler) passOn(e *exchange) {
	proxy := httputil.ReverseProxy{
		Transport:      h.App.http1,
		Rewrite:        func(request *httputil.ProxyRequest) { h.rewrite(request, e) },
		ModifyResponse: func(response *http.Response) error { return h.rewriteAnswer(response, e) },
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { h.reportFailure(e, err) },
		ErrorLog:       forward.DiscardedLog,
		BufferPool:     forward.Buffers,
	}
	// An app without HTTP/2 would read its preface as a request, which must not come of an open path or a preflight.
	if e.request.ProtoMajor == 2 && e.reason != openPath && e.reason != corsPreflight {
		proxy.Transport = h.App.http2
	}
	var err error
	if e.body, err = forward.Body(e, e.request); err != nil {
		e.abandon()
	}
	proxy.ServeHTTP(e, e.request)
}

func (h *Handler) reportFailure(e *exchange, err error) {
	switch {
	case e.status != 0:
		// A WebSocket broke during its handshake.
		e.failure = err
	case e.request.Context().Err() != nil:
		e.abandon()
	default:
		e.failure = err
		h.refuse(e, token.Refusef(appUnreachable, "the app behind the proxy did not answer"))
	}
}

// abandon ends the request of a caller that has gone, and does not return.
func (e *exchange) abandon() {
	e.reason = callerGone
	e.noteStatus(forward.StatusCallerGone)
	// A caller that only stopped sending must not get the empty 200 that net/http would write.
	panic(http.ErrAbortHandler)
}
