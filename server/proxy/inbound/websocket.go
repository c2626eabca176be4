package inbound

import (
	"bytes"
	"io"

	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

// webSocket is a caller's connection after the handshake. ReverseProxy copies it with io.Copy,
// which would hold 32 KiB in each direction if it did not find ReadFrom and WriteTo.
type webSocket struct {
	*connections.Conn
	// early is what the caller sent right behind its handshake.
	early []byte
}

func (w webSocket) ReadFrom(app io.Reader) (int64, error) {
	return forward.Copy(w.Conn, app)
}

func (w webSocket) WriteTo(app io.Writer) (int64, error) {
	return forward.Copy(app, io.MultiReader(bytes.NewReader(w.early), w.Conn))
}
