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

const dialTimeout = 5 * time.Second

// App is the ports behind the proxy. They share the transports, so that a port costs no memory.
type App struct {
	ports     []int32
	addresses podnet.Addresses

	http1 *http.Transport
	http2 *http.Transport
}

func newApp(ports []int32, addresses podnet.Addresses) *App {
	a := &App{ports: ports, addresses: addresses}
	a.http1 = forward.NewTransport(a.dial)
	a.http1.ReadBufferSize = forward.SmallBufferSize
	a.http2 = forward.CleartextHTTP2(a.http1)
	// The default of 4 MiB would be held for each stream whose caller reads slowly.
	a.http2.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10}
	return a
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
	if e.Request.ProtoMajor == 2 && e.Reason != openPath && e.Reason != corsPreflight {
		proxy.Transport = h.App.http2
	}
	e.TakeBody()
	proxy.ServeHTTP(e, e.Request)
}

func (h *Handler) reportFailure(e *exchange, err error) {
	switch {
	case e.Status != 0:
		// A WebSocket broke during its handshake.
		e.failure = err
	case e.Request.Context().Err() != nil:
		e.Abandon()
	default:
		e.failure = err
		h.refuse(e, token.Refusef(appUnreachable, "the app behind the proxy did not answer"))
	}
}
