package main

import (
	"bufio"
	"io"
	"sync"
	"time"
)

const (
	logBufferSize = 32 << 10
	maxLogDelay   = 50 * time.Millisecond
)

// logWriter gathers the lines of a moment into one write. A system call for each would be the log's main cost.
type logWriter struct {
	mutex  sync.Mutex
	output io.Writer
	buffer *bufio.Writer
	timer  *time.Timer
}

func newLogWriter(output io.Writer) *logWriter {
	w := &logWriter{output: output, buffer: bufio.NewWriterSize(output, logBufferSize)}
	w.timer = time.AfterFunc(maxLogDelay, w.Flush)
	return w
}

func (w *logWriter) Write(line []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.buffer.Buffered() == 0 {
		w.timer.Reset(maxLogDelay)
	}
	return w.buffer.Write(line)
}

// Flush writes the lines that wait.
func (w *logWriter) Flush() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.buffer.Flush() != nil {
		// A bufio.Writer stays failed, and the output may work again.
		w.buffer.Reset(w.output)
	}
}
