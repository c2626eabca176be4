// Package inbound checks each request for the app, and passes on those that may go there.
package inbound

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// The reasons that do not come from a token's content.
const (
	validToken       token.Reason = "valid-token"
	openPath         token.Reason = "open-path"
	bypassPath       token.Reason = "bypass-path"
	corsPreflight    token.Reason = "cors-preflight"
	resourceMetadata token.Reason = "resource-metadata"
	noToken          token.Reason = "no-token"
	twoTokens        token.Reason = "two-tokens"
	tunnelRefused    token.Reason = "tunnel-refused"
	overloaded       token.Reason = "overloaded"
	appUnreachable   token.Reason = "app-unreachable"
)

// Handler stands in front of the app. Serve it with connections.Pool, on a Listener.
type Handler struct {
	App *App

	config   *config.Config
	scrapes  []config.Scrape
	verifier *token.Verifier
	login    login
}

// NewHandler takes a configuration that config.Decode has accepted.
func NewHandler(c *config.Config, app *config.App, addresses podnet.Addresses, verifier *token.Verifier) *Handler {
	return &Handler{
		App:      newApp(app.Ports, addresses),
		config:   c,
		scrapes:  app.Scrapes,
		verifier: verifier,
		login:    newLogin(c, verifier.Issuer()),
	}
}

// ServeHTTP holds the only way to the app.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	share := connections.Begin(r)
	defer share.End()
	e := &exchange{Call: forward.Call{ResponseWriter: w, Request: r, Started: time.Now(), Meter: meter}, to: destinationOf(r)}
	// A broken stream ends in a panic, which net/http expects.
	defer e.record()

	if h.login.asksForMetadata(r) {
		h.login.serveMetadata(e)
		return
	}
	if refusal := h.admit(e); refusal != nil {
		h.refuse(e, refusal)
		return
	}
	if e.Reason == validToken && !share.Pin() {
		h.refuse(e, token.Refusef(overloaded, "the proxy has no memory for another request; try again, or raise its limit"))
		return
	}
	e.liftDeadlines()
	e.isStranger = e.Reason != validToken
	if e.isStranger {
		// net/http writes the end of the answer after the handler.
		defer e.limitWrites()
	}
	h.passOn(e)
}

// admit returns nil for a request that may reach the app, and notes why.
func (h *Handler) admit(e *exchange) *token.Refusal {
	r := e.Request
	if r.Method == http.MethodConnect {
		return token.Refusef(tunnelRefused, "the proxy opens no tunnels")
	}
	// The app might read another one than we did.
	if len(r.Header["Authorization"]) > 1 {
		return token.Refusef(twoTokens, "the request has more than one Authorization header")
	}

	caller, refusal := h.verify(r)
	e.caller = caller
	e.isDenied = refusal != nil && refusal.IsByPolicy()
	switch {
	case refusal == nil:
		e.Reason = validToken
	case canBeOpen(r) && h.config.BypassPaths.Match(rawPath(r)):
		e.Reason = bypassPath
	case canBeOpen(r) && isPlainRead(r) && h.config.OpenPaths.Match(rawPath(r)):
		e.Reason = openPath
	case canBeOpen(r) && isPlainRead(r) && h.isScrape(e):
		e.Reason = openPath
	case canBeOpen(r) && h.config.CORSPreflight && isPreflight(r) && config.IsCanonical(rawPath(r)):
		e.Reason = corsPreflight
	default:
		return refusal
	}
	return nil
}

// isScrape is true of what Istio's agent fetches from inside the Pod.
func (h *Handler) isScrape(e *exchange) bool {
	asked := config.Scrape{Port: e.to.port, Path: e.Request.RequestURI}
	return e.to.isLoopback && e.Request.Method == http.MethodGet && slices.Contains(h.scrapes, asked)
}

func (h *Handler) verify(r *http.Request) (token.Caller, *token.Refusal) {
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return h.verifier.Verify(r.Context(), strings.TrimLeft(credentials, " "))
	}
	// A 401 would send the caller for a token that could not help.
	if refusal := h.verifier.CheckKeys(); refusal != nil {
		return token.Caller{}, refusal
	}
	audiences := strings.Join(h.verifier.Audiences(), " or ")
	return token.Caller{}, token.Refusef(noToken, "send Authorization: Bearer with a token for the audience %s", audiences)
}

// canBeOpen is false for an upgrade, and for a host or a target that apps read in different ways.
// Some of them join Host or X-Forwarded-Host and the target into a URL, and take the path from that.
func canBeOpen(r *http.Request) bool {
	if _, asksToUpgrade := r.Header["Upgrade"]; asksToUpgrade {
		return false
	}
	return !strings.ContainsFunc(r.RequestURI, isStrayInURL) && !strings.ContainsFunc(r.Host, isStrayInHost)
}

// isStrayInHost is true of what no name, address or port has.
func isStrayInHost(r rune) bool {
	return !config.IsAlphanumeric(r) && !strings.ContainsRune("-._:[]", r)
}

// isStrayInURL is true of what no client sends. Apps disagree on whether it ends the target.
func isStrayInURL(r rune) bool {
	return r <= ' ' || r > '~' || r == '#'
}

// isPlainRead is true of a GET or a HEAD without a body.
func isPlainRead(r *http.Request) bool {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	return isRead && r.ContentLength == 0
}

// rawPath is the request's target as it was sent, without its query.
func rawPath(r *http.Request) string {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	return path
}
