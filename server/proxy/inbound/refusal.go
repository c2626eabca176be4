package inbound

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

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

	header := e.Header()
	if answer.status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", challenge(refusal, answer))
	}
	if isGRPC(e.request) {
		header.Set("Content-Type", grpcContentType)
		header.Set("Grpc-Status", answer.grpcStatus)
		header.Set("Grpc-Message", url.PathEscape(refusal.Message))
		e.WriteHeader(http.StatusOK)
		return
	}
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	fields := map[string]string{"error": answer.oauthError, "reason": string(refusal.Reason), "message": refusal.Message}
	body, _ := json.Marshal(fields) // It holds only text.
	body = append(body, '\n')
	header.Set("Content-Length", strconv.Itoa(len(body)))
	e.WriteHeader(answer.status)
	_, _ = e.Write(body) // The caller may have gone.
}

// challenge names no error for a request without a token, as RFC 6750 asks.
func challenge(refusal *token.Refusal, answer answer) string {
	if refusal.Reason == noToken {
		return config.Challenge
	}
	// The description may have no quote, backslash or character outside printable ASCII.
	description := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '?'
		}
		return r
	}, refusal.Message)
	return fmt.Sprintf(`%s, error="%s", error_description="%s"`, config.Challenge, answer.oauthError, description)
}

const grpcContentType = "application/grpc"

// isGRPC is false for gRPC-Web, whose clients read the HTTP status.
func isGRPC(r *http.Request) bool {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+")
	return r.ProtoMajor == 2 && r.Method == http.MethodPost && mediaType == grpcContentType
}
