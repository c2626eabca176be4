package forward

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
)

// MaxShortBody fits into one write, behind the usual headers.
const MaxShortBody = 2 << 10

// TakeBody sets Body, before the request is passed on. It does not return if the caller has gone.
func (c *Call) TakeBody() {
	r := c.Request
	if r.ProtoMajor != 1 || r.ContentLength == 0 {
		return
	}
	if 0 < r.ContentLength && r.ContentLength <= MaxShortBody {
		// net/http sends a body that is not in memory after the headers, in a write of its own.
		content := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, content); err != nil {
			c.Abandon()
		}
		c.Body = io.NopCloser(bytes.NewReader(content))
		c.IsBodyOneLine = !bytes.ContainsAny(content, "\r\n")
		return
	}
	// Otherwise net/http takes the rest of the body away once the answer starts.
	_ = http.NewResponseController(c).EnableFullDuplex() // HTTP/1 supports it.
	c.Body = &upload{Reader: r.Body}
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
