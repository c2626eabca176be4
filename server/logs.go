package main

import (
	"bufio"
	"io"
	"sync"
	"time"
)

// logDelay is how long a line may wait for others to share its write.
const logDelay = 5 * time.Millisecond

// batchingWriter saves a system call per line, which is a tenth of an admission's cost.
type batchingWriter struct {
	mutex  sync.Mutex
	buffer *bufio.Writer
	to     io.Writer
	timer  *time.Timer
}

func newBatchingWriter(to io.Writer) *batchingWriter {
	w := &batchingWriter{buffer: bufio.NewWriterSize(to, 32<<10), to: to}
	w.timer = time.AfterFunc(logDelay, w.Flush)
	return w
}

func (w *batchingWriter) Write(line []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.buffer.Buffered() == 0 {
		w.timer.Reset(logDelay)
	}
	return w.buffer.Write(line)
}

func (w *batchingWriter) Flush() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	// A bufio.Writer would otherwise stay broken after one failed write.
	if w.buffer.Flush() != nil {
		w.buffer.Reset(w.to)
	}
}
