package inbound

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

var responseSeconds = metrics.NewPrometheusHistogramExt("kagenti_proxy_response_seconds",
	[]float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120})

// exchange is one request with its answer. It is the ResponseWriter, so that it sees the status.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	to      *destination
	started time.Time
	// body replaces that of an HTTP/1 request, if it has one.
	body io.ReadCloser

	// caller is known for any token with a good signature. The app learns it only if the reason is validToken.
	caller token.Caller
	reason token.Reason
	// isStranger is true of a caller that was let in without a valid token.
	isStranger bool
	// isDenied is true of a valid token whose caller the policy keeps out.
	isDenied bool
	status   int
	// detail is that of a refusal.
	detail string
	// failure is why the app could not be called.
	failure error
}

// mayHideRequest is true of a body that the app may leave unread. Some apps then read it as a request, which nobody has checked.
func (e *exchange) mayHideRequest() bool {
	method := e.request.Method
	isExpected := method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
	return e.body != nil && (e.isStranger || !isExpected)
}

// Unwrap lets http.ResponseController reach the real writer.
func (e *exchange) Unwrap() http.ResponseWriter {
	return e.ResponseWriter
}

func (e *exchange) WriteHeader(status int) {
	if status < http.StatusOK && e.reason == corsPreflight {
		// An interim answer has headers of the app's, which keepOnlyCORS does not see.
		return
	}
	if status >= http.StatusOK {
		e.noteStatus(status)
		forward.CloseIfUploading(e.Header(), e.body)
		e.closeIfDraining()
		// Otherwise net/http would guess a type that the app did not give.
		if _, hasType := e.Header()["Content-Type"]; !hasType {
			e.Header()["Content-Type"] = nil
		}
	}
	e.ResponseWriter.WriteHeader(status)
}

// liftDeadlines lets a request take as long as it needs. Both protocols support deadlines.
func (e *exchange) liftDeadlines() {
	controller := http.NewResponseController(e.ResponseWriter)
	_ = controller.SetReadDeadline(time.Time{})
	_ = controller.SetWriteDeadline(time.Time{})
}

// limitWrites keeps a stranger that does not read from holding the app's answer.
func (e *exchange) limitWrites() {
	_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}

// Write holds nothing back, even of an answer whose length is known.
func (e *exchange) Write(data []byte) (int, error) {
	if e.isStranger {
		e.limitWrites()
		defer e.liftDeadlines()
	}
	count, err := e.ResponseWriter.Write(data)
	if err != nil {
		return count, err
	}
	return count, http.NewResponseController(e.ResponseWriter).Flush()
}

// FlushError sends the headers of a stream, with the deadline of any other write.
func (e *exchange) FlushError() error {
	_, err := e.Write(nil)
	return err
}

// Hijack is called once the app has accepted a WebSocket.
func (e *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := forward.Hijack(e.ResponseWriter)
	if err != nil {
		return nil, nil, err
	}
	e.noteStatus(http.StatusSwitchingProtocols)
	return conn, buffered, nil
}

// noteStatus counts the request when its answer starts, since a stream can last for hours.
func (e *exchange) noteStatus(status int) {
	if e.status != 0 {
		return
	}
	e.status = status
	responseSeconds.UpdateDuration(e.started)
	metrics.GetOrCreateCounter(`kagenti_proxy_requests_total{code="` + strconv.Itoa(status) + `",reason="` + string(e.reason) + `"}`).Inc()
}

// record writes the request's line in the log.
func (e *exchange) record() {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("method", forward.Shorten(e.request.Method)),
		slog.String("path", forward.LoggedPath(e.request.URL)),
		slog.Int("port", int(e.to.port)),
		slog.Int("status", e.status),
		slog.String("reason", string(e.reason)),
		slog.String("subject", forward.Shorten(e.caller.Subject)),
		slog.String("client", forward.Shorten(e.caller.Client)),
		slog.String("remote", e.request.RemoteAddr),
		slog.Int64("durationMicros", time.Since(e.started).Microseconds()),
	)
	if e.detail != "" {
		line.AddAttrs(slog.String("detail", e.detail))
	}
	if e.failure != nil {
		line.AddAttrs(slog.String("error", forward.Shorten(e.failure.Error())))
	}
	_ = slog.Default().Handler().Handle(e.request.Context(), line) // There is nowhere else to report it.
}
