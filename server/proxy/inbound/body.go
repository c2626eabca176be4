package inbound

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
)

// maxShortBody fits into one write, behind the usual headers.
const maxShortBody = 2 << 10

// prepareBody chooses how the body of an HTTP/1 request goes to the app.
func (e *exchange) prepareBody() {
	r := e.request
	if r.ProtoMajor != 1 || r.ContentLength == 0 {
		return
	}
	if 0 < r.ContentLength && r.ContentLength <= maxShortBody {
		// net/http sends a body that is not in memory after the headers, in a write of its own.
		content := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, content); err != nil {
			e.abandon()
		}
		e.body = io.NopCloser(bytes.NewReader(content))
		return
	}
	// Otherwise net/http takes the rest of the body away once the answer starts.
	_ = http.NewResponseController(e).EnableFullDuplex() // HTTP/1 supports it.
	e.body = &upload{Reader: r.Body}
}

// upload is a body that goes to the app as it arrives.
type upload struct {
	io.Reader
	hasEnded atomic.Bool
}

func (u *upload) Read(buffer []byte) (int, error) {
	count, err := u.Reader.Read(buffer)
	if err == io.EOF {
		u.hasEnded.Store(true)
	}
	return count, err
}

// Close leaves the caller's body to the server.
func (u *upload) Close() error {
	return nil
}

// closeIfUploading is for the start of an answer. The rest of an upload would be read as the connection's next request.
func (e *exchange) closeIfUploading() {
	if body, isUpload := e.body.(*upload); isUpload && !body.hasEnded.Load() {
		e.Header().Set("Connection", "close")
	}
}

// mayHideRequest is true of a body that the app may leave unread. Some apps then read it as a request, which nobody has checked.
func (e *exchange) mayHideRequest() bool {
	method := e.request.Method
	isExpected := method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
	return e.body != nil && (e.isStranger || !isExpected)
}
