package forward

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
)

// MaxShortBody fits into one write, behind the usual headers.
const MaxShortBody = 2 << 10

// Body returns what replaces the body of an HTTP/1 request when it is passed on, and nil if there is nothing to replace.
// It fails if the caller has gone.
func Body(w http.ResponseWriter, r *http.Request) (io.ReadCloser, error) {
	if r.ProtoMajor != 1 || r.ContentLength == 0 {
		return nil, nil
	}
	if 0 < r.ContentLength && r.ContentLength <= MaxShortBody {
		// net/http sends a body that is not in memory after the headers, in a write of its own.
		content := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, content); err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	// Otherwise net/http takes the rest of the body away once the answer starts.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 supports it.
	return &upload{Reader: r.Body}, nil
}

// upload is a body that is passed on as it arrives.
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

// CloseIfUploading is for the start of an answer, and takes what Body returned.
// The rest of an upload would be read as the connection's next request.
func CloseIfUploading(answer http.Header, body io.ReadCloser) {
	if body, isUpload := body.(*upload); isUpload && !body.hasEnded.Load() {
		answer.Set("Connection", "close")
	}
}
