package inbound

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

var meter = &forward.Meter{
	Counter: "kagenti_proxy_requests_total",
	Seconds: metrics.NewPrometheusHistogramExt("kagenti_proxy_response_seconds", []float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120}),
}

// exchange is one request for the app, with its answer.
type exchange struct {
	forward.Call
	to *destination

	// caller is known for any token with a good signature. The app learns it only if the reason is validToken.
	caller token.Caller
	// isStranger is true of a caller that was let in without a valid token.
	isStranger bool
	// isDenied is true of a valid token whose caller the policy keeps out.
	isDenied bool
	// detail is that of a refusal.
	detail string
	// failure is why the app could not be called.
	failure error
}

// mayHideRequest is true of a body after which the app must close its connection. Some apps leave a body unread, as
// for a 404, and then read it as the next request, which nobody has checked and which may name any caller.
func (e *exchange) mayHideRequest() bool {
	if e.Body == nil {
		return false
	}
	method := e.Request.Method
	isExpected := method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
	if e.isStranger || !isExpected {
		return true
	}
	// A request's headers need a line break, so the usual short JSON can keep its connection.
	return !e.IsBodyOneLine
}

func (e *exchange) WriteHeader(status int) {
	if status < http.StatusOK && e.Reason == corsPreflight {
		// An interim answer has headers of the app's, which keepOnlyCORS does not see.
		return
	}
	if status >= http.StatusOK {
		e.closeIfDraining()
	}
	e.Call.WriteHeader(status)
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

func (e *exchange) Write(data []byte) (int, error) {
	if e.isStranger {
		e.limitWrites()
		defer e.liftDeadlines()
	}
	return e.Call.Write(data)
}

// FlushError sends the headers of a stream, with the deadline of any other write.
func (e *exchange) FlushError() error {
	_, err := e.Write(nil)
	return err
}

// record writes the request's line in the log.
func (e *exchange) record() {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("method", forward.Shorten(e.Request.Method)),
		slog.String("path", forward.LoggedPath(e.Request.URL)),
		slog.Int("port", int(e.to.port)),
		slog.Int("status", e.Status),
		slog.String("reason", string(e.Reason)),
		slog.String("subject", forward.Shorten(e.caller.Subject)),
		slog.String("client", forward.Shorten(e.caller.Client)),
		slog.String("remote", e.Request.RemoteAddr),
		slog.Int64("durationMicros", time.Since(e.Started).Microseconds()),
	)
	if e.detail != "" {
		line.AddAttrs(slog.String("detail", e.detail))
	}
	if e.failure != nil {
		line.AddAttrs(slog.String("error", forward.Shorten(e.failure.Error())))
	}
	_ = slog.Default().Handler().Handle(e.Request.Context(), line) // There is nowhere else to report it.
}
