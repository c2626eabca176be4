package inbound

import (
	"cmp"
	"net/http"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

func answerFor(reason token.Reason) forward.Answer {
	switch reason {
	case token.CallerNotAllowed:
		return forward.Answer{Status: http.StatusForbidden, OAuthError: "access_denied"}
	case token.InsufficientScope:
		return forward.Answer{Status: http.StatusForbidden, OAuthError: "insufficient_scope"}
	case tunnelRefused:
		return forward.Answer{Status: http.StatusMethodNotAllowed, OAuthError: "invalid_request"}
	case appUnreachable:
		return forward.Answer{Status: http.StatusBadGateway, OAuthError: "temporarily_unavailable"}
	case token.NoKeys, overloaded:
		return forward.Answer{Status: http.StatusServiceUnavailable, OAuthError: "temporarily_unavailable"}
	case noToken, twoTokens:
		return forward.Answer{Status: http.StatusUnauthorized, OAuthError: "invalid_request"}
	}
	return forward.Answer{Status: http.StatusUnauthorized, OAuthError: "invalid_token"}
}

// refuse answers in place of the app.
func (h *Handler) refuse(e *exchange, refusal *token.Refusal) {
	e.Reason = refusal.Reason
	e.detail = refusal.Detail
	answer := answerFor(refusal.Reason)
	e.NoteStatus(answer.Status)

	if answer.Status == http.StatusUnauthorized || refusal.Reason == token.InsufficientScope {
		e.Header().Set("WWW-Authenticate", h.challenge(refusal, answer))
	}
	if h.config.CORSPreflight {
		// A browser's MCP client must read the challenge to log in. A refusal holds nothing of the app's.
		e.Header().Set("Access-Control-Allow-Origin", "*")
		e.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate")
	}
	answer.Write(e, e.Request, refusal)
}

// challenge names no error for a request without a token, as RFC 6750 asks.
func (h *Handler) challenge(refusal *token.Refusal, answer forward.Answer) string {
	login := forward.ChallengeParameter("resource_metadata", h.login.metadataURL) +
		forward.ChallengeParameter("scope", cmp.Or(refusal.Scope, h.login.scope()))
	if refusal.Reason == noToken {
		return config.Challenge + login
	}
	// MCP's SDKs take the first text that looks like a parameter, so the free text comes last.
	return config.Challenge + login +
		forward.ChallengeParameter("error", answer.OAuthError) +
		forward.ChallengeParameter("error_description", refusal.Message)
}
