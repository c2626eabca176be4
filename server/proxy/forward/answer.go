// Package forward holds what the proxy needs to pass requests on in either direction: refusals, bodies, buffers and log fields.
package forward

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

const (
	grpcContentType = "application/grpc"
	grpcUnknown     = "2"
)

// grpcStatuses tells each HTTP status of a refusal in gRPC.
var grpcStatuses = map[int]string{
	http.StatusBadRequest:         "3",  // INVALID_ARGUMENT
	http.StatusUnauthorized:       "16", // UNAUTHENTICATED
	http.StatusForbidden:          "7",  // PERMISSION_DENIED
	http.StatusMethodNotAllowed:   "12", // UNIMPLEMENTED
	http.StatusBadGateway:         "14", // UNAVAILABLE
	http.StatusServiceUnavailable: "14",
}

// Answer is how one kind of refusal is told in HTTP and in OAuth (RFC 6750).
type Answer struct {
	Status     int
	OAuthError string
}

// Write sends the refusal as JSON. A gRPC caller gets the HTTP status 200, with the refusal as its gRPC status.
func (a Answer) Write(w http.ResponseWriter, r *http.Request, refusal *token.Refusal) {
	header := w.Header()
	if isGRPC(r) {
		header.Set("Content-Type", grpcContentType)
		header.Set("Grpc-Status", cmp.Or(grpcStatuses[a.Status], grpcUnknown))
		header.Set("Grpc-Message", url.PathEscape(refusal.Message))
		w.WriteHeader(http.StatusOK)
		return
	}
	header.Set("Cache-Control", "no-store")
	WriteJSON(w, a.Status, map[string]string{"error": a.OAuthError, "reason": string(refusal.Reason), "message": refusal.Message})
}

// WriteJSON sends a whole answer, with a document that holds only text.
func WriteJSON(w http.ResponseWriter, status int, document any) {
	body, _ := json.Marshal(document) // Text cannot fail.
	body = append(body, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller may have gone.
}

// ChallengeParameter returns `, name="value"` for a WWW-Authenticate header, or nothing for an empty value.
func ChallengeParameter(name, value string) string {
	if value == "" {
		return ""
	}
	// RFC 6750 allows no quote, backslash or character outside printable ASCII.
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '?'
		}
		return r
	}, value)
	return ", " + name + `="` + printable + `"`
}

// isGRPC is false for gRPC-Web, whose clients read the HTTP status.
func isGRPC(r *http.Request) bool {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+")
	return r.ProtoMajor == 2 && r.Method == http.MethodPost && mediaType == grpcContentType
}
