package inbound

import (
	"net/http"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
)

// docs/proxy.md states these limits.
const (
	maxHeadersSize = 32 << 10
	headersTimeout = 10 * time.Second
	// idleTimeout is above that of common load balancers, so that they close first and lose no request.
	idleTimeout = 11 * time.Minute
)

// NewServer returns a server for HTTP/1 and cleartext HTTP/2. It has no timeout for a whole request, which would cut streams off.
func NewServer(handler http.Handler) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         protocols,
		MaxHeaderBytes:    maxHeadersSize,
		ReadHeaderTimeout: headersTimeout,
		IdleTimeout:       idleTimeout,
		// net/http would answer OPTIONS * by itself, with 200.
		DisableGeneralOptionsHandler: true,
		// Strangers could fill the log with protocol errors, which can quote their headers.
		ErrorLog: discardedLog,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: connections.MaxHTTP2Streams,
			// With the default, the header of one frame would reserve 1 MiB.
			MaxReadFrameSize: 16 << 10,
			// One stalled upload must not take the whole connection's window.
			MaxReceiveBufferPerStream:     256 << 10,
			MaxReceiveBufferPerConnection: 1 << 20,
		},
	}
}
