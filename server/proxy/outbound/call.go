package outbound

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// The reasons of a call that went on.
const (
	exchanged           token.Reason = "exchanged"
	ownToken            token.Reason = "own-token"
	serviceAccountToken token.Reason = "service-account-token"
	passthrough         token.Reason = "passthrough"
	otherCredentials    token.Reason = "other-credentials"
	withoutToken        token.Reason = "without-token"
	noRoute             token.Reason = "no-route"
	tokenRemoved        token.Reason = "token-removed"
	tunnelled           token.Reason = "tunnel"
)

// The reasons of a call that did not.
const (
	badRequest        token.Reason = "bad-request"
	noToken           token.Reason = "no-token"
	twoTokens         token.Reason = "two-tokens"
	tokenRefused      token.Reason = "token-refused"
	exchangeRefused   token.Reason = "exchange-refused"
	audienceMissing   token.Reason = "audience-missing"
	noCredentials     token.Reason = "no-credentials"
	routesInvalid     token.Reason = "routes-invalid"
	badIssuerAnswer   token.Reason = "bad-issuer-answer"
	hostUnreachable   token.Reason = "host-unreachable"
	issuerUnavailable token.Reason = "issuer-unavailable"
	callerGone        token.Reason = "caller-gone"
)

var answers = map[token.Reason]forward.Answer{
	badRequest:        {Status: http.StatusBadRequest, OAuthError: "invalid_request"},
	noToken:           {Status: http.StatusUnauthorized, OAuthError: "invalid_request"},
	twoTokens:         {Status: http.StatusUnauthorized, OAuthError: "invalid_request"},
	tokenRefused:      {Status: http.StatusUnauthorized, OAuthError: "invalid_token"},
	exchangeRefused:   {Status: http.StatusForbidden, OAuthError: "access_denied"},
	audienceMissing:   {Status: http.StatusForbidden, OAuthError: "access_denied"},
	noCredentials:     {Status: http.StatusForbidden, OAuthError: "access_denied"},
	routesInvalid:     {Status: http.StatusForbidden, OAuthError: "access_denied"},
	badIssuerAnswer:   {Status: http.StatusBadGateway, OAuthError: "server_error"},
	hostUnreachable:   {Status: http.StatusBadGateway, OAuthError: "temporarily_unavailable"},
	issuerUnavailable: {Status: http.StatusServiceUnavailable, OAuthError: "temporarily_unavailable"},
}

// call is one request of the app, with its answer. It is the ResponseWriter, so that it sees the status.
type call struct {
	http.ResponseWriter
	request *http.Request
	started time.Time
	// asked has the scheme and the host that the app called, and dialed those that the proxy calls.
	asked, dialed url.URL
	// route is nil for a host without one.
	route *route
	// cacheKey is that of the token that the host gets, if the issuer gave it.
	cacheKey string
	// body replaces that of an HTTP/1 request, if it has one.
	body io.ReadCloser

	reason token.Reason
	status int
	// failure is why the call did not go on.
	failure string
}

// Unwrap lets http.ResponseController reach the real writer.
func (c *call) Unwrap() http.ResponseWriter {
	return c.ResponseWriter
}

func (c *call) WriteHeader(status int) {
	if status >= http.StatusOK {
		c.noteStatus(status)
		forward.CloseIfUploading(c.Header(), c.body)
		// Otherwise net/http would guess a type that the host did not give.
		if _, hasType := c.Header()["Content-Type"]; !hasType {
			c.Header()["Content-Type"] = nil
		}
	}
	c.ResponseWriter.WriteHeader(status)
}

// Write holds nothing back, even of an answer whose length is known.
// ReverseProxy's FlushInterval would also flush an answer without a body, which breaks gRPC's errors.
func (c *call) Write(data []byte) (int, error) {
	count, err := c.ResponseWriter.Write(data)
	if err != nil {
		return count, err
	}
	return count, http.NewResponseController(c.ResponseWriter).Flush()
}

// Hijack is called once the host has accepted an upgrade.
func (c *call) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	c.noteStatus(http.StatusSwitchingProtocols)
	return forward.Hijack(c.ResponseWriter)
}

// abandon ends a call that the app has given up, and does not return.
func (c *call) abandon() {
	c.reason = callerGone
	c.noteStatus(forward.StatusCallerGone)
	// An app that only stopped sending must not get the empty 200 that net/http would write.
	panic(http.ErrAbortHandler)
}

// refuse answers in place of the host.
func (c *call) refuse(refusal *token.Refusal) {
	if c.request.Context().Err() != nil {
		c.abandon()
	}
	answer := answers[refusal.Reason]
	c.reason = refusal.Reason
	c.failure = refusal.Message
	c.noteStatus(answer.Status)
	if answer.Status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", config.Challenge)
	}
	answer.Write(c, c.request, refusal)
}

// noteStatus counts the call when its answer starts, since a stream can last for hours.
func (c *call) noteStatus(status int) {
	if c.status != 0 {
		return
	}
	c.status = status
	labels := `{code="` + strconv.Itoa(status) + `",reason="` + string(c.reason) + `"}`
	metrics.GetOrCreateCounter("kagenti_proxy_outbound_requests_total" + labels).Inc()
}

// record writes the call's line in the log.
func (c *call) record() {
	fields := []any{
		"method", forward.Shorten(c.request.Method),
		"host", forward.Shorten(c.asked.Host),
		"path", forward.LoggedPath(c.request.URL),
		"status", c.status,
		"reason", c.reason,
		"durationMicros", time.Since(c.started).Microseconds(),
	}
	if c.route != nil {
		fields = append(fields, "route", c.route.String())
	}
	if c.failure != "" {
		fields = append(fields, "error", c.failure)
	}
	slog.Info("outbound", fields...)
}
