package inbound

import (
	"net/http"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

// docs/reference/limits.md states these limits.
const (
	maxHeadersSize = 32 << 10
	// readTimeout is for a request's headers, and for the body of one that is refused.
	readTimeout = 10 * time.Second
	// writeTimeout is for a refusal, which may wait for that body, and for each part of an answer to a stranger.
	writeTimeout = 15 * time.Second
	// idleTimeout is above that of common load balancers, so that they close first and lose no request.
	idleTimeout = 11 * time.Minute
)

// NewServer returns a server for HTTP/1 and cleartext HTTP/2. Its timeouts also cover what net/http refuses by itself.
// Handler lifts them for a request that it lets in, since they would cut streams off.
func NewServer(handler http.Handler) *http.Server {
	server := forward.NewServer(handler, maxHeadersSize)
	server.ReadTimeout = readTimeout
	server.WriteTimeout = writeTimeout
	server.IdleTimeout = idleTimeout
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: connections.MaxHTTP2Streams,
		// With the default, the header of one frame would reserve 1 MiB.
		MaxReadFrameSize: 16 << 10,
		// One stalled upload must not take the whole connection's window.
		MaxReceiveBufferPerStream:     256 << 10,
		MaxReceiveBufferPerConnection: connections.MaxHTTP2Buffer,
	}
	return server
}
