package forward

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// CallerGone is the reason of a request whose caller did not wait for the answer.
const CallerGone token.Reason = "caller-gone"

// statusCallerGone is what logs commonly show for it.
const statusCallerGone = 499

// Meter is the metrics of one direction.
type Meter struct {
	// Counter is the name of the metric that counts requests by code and reason.
	Counter string
	// Seconds may be nil.
	Seconds *metrics.PrometheusHistogram
}

// Call is one request with its answer. It is the ResponseWriter, so that it sees the status.
type Call struct {
	http.ResponseWriter
	Request *http.Request
	Started time.Time
	Meter   *Meter
	// Body replaces that of an HTTP/1 request, if it has one. TakeBody sets it.
	Body io.ReadCloser
	// IsBodyOneLine is true of a Body that has been read whole, and has no line break.
	IsBodyOneLine bool

	Reason token.Reason
	// Status is 0 until the answer starts.
	Status int
}

// Unwrap lets http.ResponseController reach the real writer.
func (c *Call) Unwrap() http.ResponseWriter {
	return c.ResponseWriter
}

// WriteHeader notes any status but an interim one.
func (c *Call) WriteHeader(status int) {
	if status >= http.StatusOK {
		c.NoteStatus(status)
		if body, isUpload := c.Body.(*upload); isUpload && !body.hasEnded.Load() {
			// The rest of the upload would be read as the connection's next request.
			c.Header().Set("Connection", "close")
		}
		// Otherwise net/http would guess a type that the answer did not have.
		if _, hasType := c.Header()["Content-Type"]; !hasType {
			c.Header()["Content-Type"] = nil
		}
	}
	c.ResponseWriter.WriteHeader(status)
}

// Write holds nothing back, even of an answer whose length is known.
// ReverseProxy's FlushInterval would also flush an answer without a body, which breaks gRPC's errors.
func (c *Call) Write(data []byte) (int, error) {
	count, err := c.ResponseWriter.Write(data)
	if err != nil {
		return count, err
	}
	return count, http.NewResponseController(c.ResponseWriter).Flush()
}

// Hijack is called once an upgrade has been accepted.
func (c *Call) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := Hijack(c.ResponseWriter)
	if err != nil {
		return nil, nil, err
	}
	c.NoteStatus(http.StatusSwitchingProtocols)
	return conn, buffered, nil
}

// Abandon ends the request of a caller that has gone, and does not return.
func (c *Call) Abandon() {
	c.Reason = CallerGone
	c.NoteStatus(statusCallerGone)
	// A caller that only stopped sending must not get the empty 200 that net/http would write.
	panic(http.ErrAbortHandler)
}

// NoteStatus counts the request when its answer starts, since a stream can last for hours.
func (c *Call) NoteStatus(status int) {
	if c.Status != 0 {
		return
	}
	c.Status = status
	if c.Meter.Seconds != nil {
		c.Meter.Seconds.UpdateDuration(c.Started)
	}
	metrics.GetOrCreateCounter(c.Meter.Counter + `{code="` + strconv.Itoa(status) + `",reason="` + string(c.Reason) + `"}`).Inc()
}
