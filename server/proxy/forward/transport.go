package forward

import (
	"context"
	"net"
	"net/http"
	"time"
)

// MaxHeadersSize bounds the headers that the app, or a host that it calls, can send.
const MaxHeadersSize = 256 << 10

const (
	// idleTimeout is below the keep-alive of common servers, which is 2 to 5 s. A request that
	// meets the server's closing of a connection fails, and a POST cannot be sent again.
	idleTimeout        = time.Second
	maxIdleConnections = 256
)

// NewTransport speaks HTTP/1. It sets no timeout on an answer, which an agent may think about for minutes.
func NewTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:            dial,
		DisableCompression:     true,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConns:           maxIdleConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		MaxResponseHeaderBytes: MaxHeadersSize,
	}
}

// CleartextHTTP2 returns a copy of the transport that speaks only that.
func CleartextHTTP2(transport *http.Transport) *http.Transport {
	transport = transport.Clone()
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}
