package connections

import (
	"bytes"
	"net/http"
)

// The server must enforce these for each HTTP/2 connection.
const (
	MaxHTTP2Streams = 250
	// MaxHTTP2Buffer is for bodies that no handler has read yet.
	MaxHTTP2Buffer = 1 << 20
)

// These estimate the memory that net/http holds, in bytes. make bench shows the real process's memory under each kind of load.
const (
	connectionCost = 16 << 10
	// requestCost includes the connection to the app.
	requestCost = 34 << 10
	// fieldCost is that of one parsed header, beside its text.
	fieldCost = 160
	// http2Cost is that of an HTTP/2 connection's further goroutines and buffers.
	http2Cost = 40 << 10
	// http2HeadersCost is what a few compressed bytes can unpack to. Most of it is for names listed in Trailer.
	http2HeadersCost = 1 << 20
)

func costOf(request *http.Request) int {
	cost := requestCost + len(request.Method) + len(request.Host) + len(request.RequestURI) + fieldCost*len(request.Trailer)
	for name, values := range request.Header {
		for _, value := range values {
			cost += fieldCost + len(name) + len(value)
		}
	}
	return cost
}

// backlog estimates what a connection has read that no handler answers for: headers that are not complete, requests that
// net/http refuses by itself, and requests that it holds after their handlers. A stranger can make each of these last.
type backlog struct {
	// start holds the first bytes, which tell HTTP/2 from HTTP/1.
	start []byte
	// isBusy is true from an HTTP/1 request's start until the connection is idle. What is read meanwhile is its body.
	isBusy bool
	// pending is the cost of the headers since the connection was last idle.
	pending int
	// readAhead is the most that net/http's buffer may hold of a next HTTP/1 request.
	readAhead int
	// answered counts the handlers that have ended since the connection was last idle, and largest is the highest cost among them.
	answered int
	largest  int
	// received is what HTTP/2 may have buffered since the connection was last idle.
	received int
	frames   frameCounter
}

const (
	http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	// readBufferSize is that of net/http. A larger read goes straight into a body.
	readBufferSize = 4 << 10
)

func (b *backlog) isHTTP2() bool {
	return string(b.start) == http2Preface
}

func (b *backlog) cost() int {
	return b.pending + b.readAhead + b.received + min(b.answered, MaxHTTP2Streams)*b.largest
}

func (b *backlog) noteRead(data []byte) {
	b.start = append(b.start, data[:min(len(data), len(http2Preface)-len(b.start))]...)
	if string(b.start) == http2Preface[:len(b.start)] {
		b.pending += http2HeadersCost * b.frames.countHeaders(data)
		b.received = min(b.received+len(data), MaxHTTP2Buffer)
		return
	}
	if len(data) > readBufferSize {
		return
	}
	cost := 2*len(data) + fieldCost*bytes.Count(data, []byte("\n"))
	b.readAhead = max(b.readAhead, cost)
	if !b.isBusy {
		b.pending += cost
	}
}

// noteRequest is for a request that has reached a handler, which answers for its cost from now on.
func (b *backlog) noteRequest() {
	if b.isHTTP2() {
		b.pending = max(0, b.pending-http2HeadersCost)
		return
	}
	b.isBusy = true
	b.pending = 0
}

// noteAnswer keeps the cost of a request. net/http holds it until the caller has sent its body and read the answer.
func (b *backlog) noteAnswer(cost int) {
	b.answered++
	b.largest = max(b.largest, cost)
}

// noteValidToken writes off what a trusted caller has sent.
func (b *backlog) noteValidToken() {
	b.pending, b.readAhead, b.received, b.answered, b.largest = 0, 0, 0, 0, 0
}

func (b *backlog) noteIdle() {
	b.received, b.answered, b.largest = 0, 0, 0
	if b.isHTTP2() {
		// The last frame may be incomplete.
		b.pending = min(b.pending, http2HeadersCost)
		return
	}
	b.isBusy = false
	b.pending = 0
}

// The layout of HTTP/2, from RFC 9113.
const (
	prefaceSize     = int64(len(http2Preface))
	frameHeaderSize = 9
	headersFrame    = 1
)

// frameCounter follows the lengths of HTTP/2's frames, and reads nothing in them. net/http does not tell when a stream starts.
type frameCounter struct {
	// position counts the bytes so far, and passed those of the frames whose headers are complete.
	position int64
	passed   int64
	header   []byte
}

// countHeaders returns how many HEADERS frames start in the connection's next bytes.
func (f *frameCounter) countHeaders(data []byte) (count int) {
	start := f.position
	f.position += int64(len(data))
	for {
		next := prefaceSize + f.passed + int64(len(f.header))
		if next >= f.position {
			return count
		}
		f.header = append(f.header, data[next-start])
		if len(f.header) < frameHeaderSize {
			continue
		}
		if f.header[3] == headersFrame {
			count++
		}
		length := int64(f.header[0])<<16 | int64(f.header[1])<<8 | int64(f.header[2])
		f.passed += frameHeaderSize + length
		f.header = f.header[:0]
	}
}
