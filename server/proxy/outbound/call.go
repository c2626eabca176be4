package outbound

import (
	"log/slog"
	"net/http"
	"net/url"
	"time"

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
	extraAudience     token.Reason = "extra-audience"
	noCredentials     token.Reason = "no-credentials"
	routesInvalid     token.Reason = "routes-invalid"
	badIssuerAnswer   token.Reason = "bad-issuer-answer"
	hostUnreachable   token.Reason = "host-unreachable"
	issuerUnavailable token.Reason = "issuer-unavailable"
)

var answers = map[token.Reason]forward.Answer{
	badRequest:        {Status: http.StatusBadRequest, OAuthError: "invalid_request"},
	noToken:           {Status: http.StatusUnauthorized, OAuthError: "invalid_request"},
	twoTokens:         {Status: http.StatusUnauthorized, OAuthError: "invalid_request"},
	tokenRefused:      {Status: http.StatusUnauthorized, OAuthError: "invalid_token"},
	exchangeRefused:   {Status: http.StatusForbidden, OAuthError: "access_denied"},
	audienceMissing:   {Status: http.StatusForbidden, OAuthError: "access_denied"},
	extraAudience:     {Status: http.StatusForbidden, OAuthError: "access_denied"},
	noCredentials:     {Status: http.StatusForbidden, OAuthError: "access_denied"},
	routesInvalid:     {Status: http.StatusForbidden, OAuthError: "access_denied"},
	badIssuerAnswer:   {Status: http.StatusBadGateway, OAuthError: "server_error"},
	hostUnreachable:   {Status: http.StatusBadGateway, OAuthError: "temporarily_unavailable"},
	issuerUnavailable: {Status: http.StatusServiceUnavailable, OAuthError: "temporarily_unavailable"},
}

var meter = &forward.Meter{Counter: "kagenti_proxy_outbound_requests_total"}

// call is one request of the app, with its answer.
type call struct {
	forward.Call
	conn *appConn
	// asked has the scheme and the host that the app called, and dialed those that the proxy calls.
	asked, dialed url.URL
	// via is the company's proxy, or nil.
	via *url.URL
	// route is nil for a host without one.
	route *route
	// subject is the app's token, if it is exchanged.
	subject string
	// failure is why the call did not go on.
	failure string
}

// refuse answers in place of the host.
func (c *call) refuse(refusal *token.Refusal) {
	if c.Request.Context().Err() != nil {
		c.Abandon()
	}
	answer := answers[refusal.Reason]
	c.Reason = refusal.Reason
	c.failure = refusal.Message
	c.NoteStatus(answer.Status)
	if answer.Status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", config.Challenge)
	}
	answer.Write(c, c.Request, refusal)
}

// record writes the call's line in the log.
func (c *call) record() {
	fields := []any{
		"method", forward.Shorten(c.Request.Method),
		"host", forward.Shorten(c.asked.Host),
		"path", forward.LoggedPath(c.Request.URL),
		"status", c.Status,
		"reason", c.Reason,
		"durationMicros", time.Since(c.Started).Microseconds(),
	}
	if c.route != nil {
		fields = append(fields, "route", c.route.String())
	}
	if c.failure != "" {
		fields = append(fields, "error", c.failure)
	}
	slog.Info("outbound", fields...)
}
