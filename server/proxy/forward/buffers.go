package forward

import (
	"io"
	"net/http/httputil"
	"sync"
	"sync/atomic"
)

// SmallBufferSize is what a quiet stream may hold in each place.
const SmallBufferSize = 2 << 10

const (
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

// Buffers is the one pool of the process.
var Buffers httputil.BufferPool = &bufferPool{
	large: sync.Pool{New: func() any { return new([largeBufferSize]byte) }},
	small: sync.Pool{New: func() any { return new([SmallBufferSize]byte) }},
}

func (p *bufferPool) Get() []byte {
	if p.largeLent.Add(1) <= maxLargeBuffers {
		return p.large.Get().(*[largeBufferSize]byte)[:]
	}
	p.largeLent.Add(-1)
	return p.small.Get().(*[SmallBufferSize]byte)[:]
}

func (p *bufferPool) Put(buffer []byte) {
	if len(buffer) == SmallBufferSize {
		p.small.Put((*[SmallBufferSize]byte)(buffer))
		return
	}
	p.largeLent.Add(-1)
	p.large.Put((*[largeBufferSize]byte)(buffer))
}

// Copy is io.Copy with one of Buffers.
func Copy(to io.Writer, from io.Reader) (int64, error) {
	buffer := Buffers.Get()
	defer Buffers.Put(buffer)
	// The wrappers hide any ReadFrom and WriteTo, which would bring their own buffers.
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer)
}
