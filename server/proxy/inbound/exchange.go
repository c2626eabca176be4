package inbound

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

const (
	// refusalTimeout bounds how long a refused caller may take to send its body, and to read our answer.
	refusalTimeout = 5 * time.Second
	// maxLoggedText bounds what a stranger can write into one field of the log.
	maxLoggedText = 256
	// statusCallerGone is what logs commonly show for a request whose caller did not wait for the answer.
	statusCallerGone = 499
)

var responseSeconds = metrics.NewPrometheusHistogramExt("kagenti_proxy_response_seconds",
	[]float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120})

// exchange is one request with its answer. It is the ResponseWriter, so that it sees the status.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	started time.Time
	// shortBody is the whole body, if it is short. net/http sends any other after the headers, in a write of its own.
	shortBody []byte

	caller token.Caller
	reason token.Reason
	status int
	// failure is why the app could not be called.
	failure error
}

// Unwrap lets http.ResponseController reach the real writer.
func (e *exchange) Unwrap() http.ResponseWriter {
	return e.ResponseWriter
}

func (e *exchange) WriteHeader(status int) {
	if status >= http.StatusOK {
		e.noteStatus(status)
		// Otherwise net/http would guess a type that the app did not give.
		if _, hasType := e.Header()["Content-Type"]; !hasType {
			e.Header()["Content-Type"] = nil
		}
	}
	e.ResponseWriter.WriteHeader(status)
}

// Write holds nothing back, even of an answer whose length is known.
func (e *exchange) Write(data []byte) (int, error) {
	count, err := e.ResponseWriter.Write(data)
	if err != nil {
		return count, err
	}
	return count, http.NewResponseController(e.ResponseWriter).Flush()
}

// Hijack is called once the app has accepted a WebSocket.
func (e *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(e.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	e.noteStatus(http.StatusSwitchingProtocols)
	return webSocket{Conn: conn.(*connections.Conn), early: buffered.Reader}, buffered, nil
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

// record writes the request's line in the log. The query is left out, because it can hold a token.
func (e *exchange) record() {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("method", shorten(e.request.Method)),
		slog.String("path", shorten(e.request.URL.EscapedPath())),
		slog.Int("status", e.status),
		slog.String("reason", string(e.reason)),
		slog.String("subject", shorten(e.caller.Subject)),
		slog.String("client", shorten(e.caller.Client)),
		slog.String("remote", e.request.RemoteAddr),
		slog.Float64("durationMs", float64(time.Since(e.started).Microseconds())/1000),
	)
	if e.failure != nil {
		line.AddAttrs(slog.String("error", shorten(e.failure.Error())))
	}
	_ = slog.Default().Handler().Handle(e.request.Context(), line) // There is nowhere else to report it.
}

func shorten(text string) string {
	return text[:min(len(text), maxLoggedText)]
}

// answer is how one kind of refusal is told in HTTP, in OAuth (RFC 6750) and in gRPC.
type answer struct {
	status     int
	oauthError string
	grpcStatus string
}

func answerFor(reason token.Reason) answer {
	const permissionDenied, unimplemented, unavailable, unauthenticated = "7", "12", "14", "16"
	switch reason {
	case token.CallerNotAllowed:
		return answer{http.StatusForbidden, "access_denied", permissionDenied}
	case tunnelRefused:
		return answer{http.StatusMethodNotAllowed, "invalid_request", unimplemented}
	case appUnreachable:
		return answer{http.StatusBadGateway, "temporarily_unavailable", unavailable}
	case token.NoKeys, overloaded:
		return answer{http.StatusServiceUnavailable, "temporarily_unavailable", unavailable}
	case noToken, twoTokens:
		return answer{http.StatusUnauthorized, "invalid_request", unauthenticated}
	}
	return answer{http.StatusUnauthorized, "invalid_token", unauthenticated}
}

// refuse answers in place of the app.
func (e *exchange) refuse(refusal *token.Refusal) {
	e.reason = refusal.Reason
	answer := answerFor(refusal.Reason)
	e.noteStatus(answer.status)

	// Both protocols support deadlines, and net/http clears them for the next request.
	controller := http.NewResponseController(e.ResponseWriter)
	_ = controller.SetReadDeadline(time.Now().Add(refusalTimeout))
	_ = controller.SetWriteDeadline(time.Now().Add(2 * refusalTimeout))

	header := e.Header()
	if answer.status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", challenge(refusal, answer))
	}
	if isGRPC(e.request) {
		header.Set("Content-Type", grpcContentType)
		header.Set("Grpc-Status", answer.grpcStatus)
		header.Set("Grpc-Message", url.PathEscape(refusal.Message))
		e.ResponseWriter.WriteHeader(http.StatusOK)
		return
	}
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	e.ResponseWriter.WriteHeader(answer.status)
	body := map[string]string{"error": answer.oauthError, "reason": string(refusal.Reason), "message": refusal.Message}
	_ = json.NewEncoder(e.ResponseWriter).Encode(body) // The caller may have gone.
}

// challenge names no error for a request without a token, as RFC 6750 asks.
func challenge(refusal *token.Refusal, answer answer) string {
	const bearer = `Bearer realm="kagenti"`
	if refusal.Reason == noToken {
		return bearer
	}
	// The description may have no quote, backslash or character outside printable ASCII.
	description := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '?'
		}
		return r
	}, refusal.Message)
	return fmt.Sprintf(`%s, error="%s", error_description="%s"`, bearer, answer.oauthError, description)
}

const grpcContentType = "application/grpc"

// isGRPC is false for gRPC-Web, whose clients read the HTTP status.
func isGRPC(r *http.Request) bool {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+")
	return r.ProtoMajor == 2 && r.Method == http.MethodPost && mediaType == grpcContentType
}
