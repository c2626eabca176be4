package inbound

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"

	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
)

const (
	smallBufferSize = 2 << 10
	largeBufferSize = 32 << 10
	maxLargeBuffers = 32
)

// bufferPool lends the buffers that answers are copied through. A quiet stream holds its buffer for as long as it lasts,
// so only a few get a large one, which makes downloads cheap.
type bufferPool struct {
	large     sync.Pool
	small     sync.Pool
	largeLent atomic.Int32
}

var buffers = bufferPool{
	large: sync.Pool{New: func() any { return new([largeBufferSize]byte) }},
	small: sync.Pool{New: func() any { return new([smallBufferSize]byte) }},
}

func (p *bufferPool) Get() []byte {
	if p.largeLent.Add(1) <= maxLargeBuffers {
		return p.large.Get().(*[largeBufferSize]byte)[:]
	}
	p.largeLent.Add(-1)
	return p.small.Get().(*[smallBufferSize]byte)[:]
}

func (p *bufferPool) Put(buffer []byte) {
	if len(buffer) == smallBufferSize {
		p.small.Put((*[smallBufferSize]byte)(buffer))
		return
	}
	p.largeLent.Add(-1)
	p.large.Put((*[largeBufferSize]byte)(buffer))
}

// webSocket is a caller's connection after the handshake. ReverseProxy copies it with io.Copy,
// which would hold 32 KiB in each direction if it did not find ReadFrom and WriteTo.
type webSocket struct {
	*connections.Conn
	// early is what the caller sent right behind its handshake.
	early []byte
}

func (w webSocket) ReadFrom(app io.Reader) (int64, error) {
	return copyThroughPool(w.Conn, app)
}

func (w webSocket) WriteTo(app io.Writer) (int64, error) {
	return copyThroughPool(app, io.MultiReader(bytes.NewReader(w.early), w.Conn))
}

func copyThroughPool(to io.Writer, from io.Reader) (int64, error) {
	buffer := buffers.Get()
	defer buffers.Put(buffer)
	// The wrappers hide any ReadFrom and WriteTo, which would bring their own buffers.
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer)
}
