package admission

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	// maxBodySize holds an object and an old object at the API server's 3 MiB each, with room to spare.
	maxBodySize = 7 << 20
	// smallBodySize is far above an ordinary Pod. Such requests never queue behind large ones.
	smallBodySize = 128 << 10
	// largeBodyBudget bounds the bytes of large requests in memory at once.
	largeBodyBudget = 8 << 20

	// typicalPatchSize holds all the sidecars.
	typicalPatchSize = 16 << 10
	// maxPooledBufferSize keeps one large request from holding on to its memory.
	maxPooledBufferSize = 2 * smallBodySize
)

// bytesToReserve is how much of largeBodyBudget a request needs. A small one needs none.
func bytesToReserve(r *http.Request) int64 {
	if r.ContentLength < 0 {
		// A body of unknown length may be as large as any.
		return maxBodySize
	}
	if r.ContentLength <= smallBodySize {
		return 0
	}
	return r.ContentLength
}

// reserveMemory waits until the budget has room for size bytes, or fails at the deadline.
func (h *Handler) reserveMemory(ctx context.Context, deadline time.Time, size int64) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return h.largeBodies.Acquire(ctx, size)
}

// bufferPool holds the buffers for request bodies, patches and responses.
var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer {
	return bufferPool.Get().(*bytes.Buffer)
}

func putBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() > maxPooledBufferSize {
		return
	}
	buffer.Reset()
	bufferPool.Put(buffer)
}
