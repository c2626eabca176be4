package inbound

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// rewrite makes the request for the app. ReverseProxy has removed the hop-by-hop headers by now.
func (h *Handler) rewrite(request *httputil.ProxyRequest, e *exchange) {
	in, out := request.In, request.Out
	out.URL.Scheme = "http"
	out.URL.Host = e.to.appHost()
	if !h.config.PreserveHost {
		out.Host = out.URL.Host
	}
	out.URL.User = nil
	keepTarget(in, out)
	if e.Body != nil {
		out.Body = e.Body
	}
	out.Close = e.mayHideRequest()

	// Trailers arrive after the check, and some servers merge them into the headers.
	out.Trailer = nil
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") {
		// After any other upgrade, such as to h2c, further requests would go unchecked.
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	for name := range out.Header {
		if !maySend(name, e.Reason) {
			delete(out.Header, name)
		}
	}

	if e.Reason == validToken {
		// A caller that names it in Connection must not get its identity to the app without it.
		out.Header["Authorization"] = in.Header["Authorization"]
		setIfAny(out.Header, "X-Kagenti-Subject", e.caller.Subject)
		setIfAny(out.Header, "X-Kagenti-Client", e.caller.Client)
		setIfAny(out.Header, "X-Kagenti-Scopes", e.caller.Scopes)
	}
	if e.Reason == corsPreflight {
		// A caller that names these in Connection must not get past the app's CORS layer to its handlers.
		out.Header["Origin"] = in.Header["Origin"]
		out.Header["Access-Control-Request-Method"] = in.Header["Access-Control-Request-Method"]
	}
	if e.isDenied {
		// An app that verifies tokens itself would find this one good, and serve its caller more than a stranger.
		out.Header.Del("Authorization")
	}
	// The caller's own list stays ahead of the address that we saw, which is the one to trust.
	out.Header["X-Forwarded-For"] = in.Header["X-Forwarded-For"]
	request.SetXForwarded()
	out.Header["X-Forwarded-Proto"] = []string{callerScheme(in)}
}

// keepTarget has the path and the query sent byte for byte. Go would encode some of the first, and drop some of the second.
func keepTarget(in, out *http.Request) {
	out.URL.RawQuery = in.URL.RawQuery
	// An opaque path that starts with two slashes would be read as a host.
	if path := rawPath(in); strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		out.URL.Opaque = path
	} else {
		out.URL.Opaque = ""
		forward.KeepEscapes(out.URL)
	}
}

func setIfAny(header http.Header, name, value string) {
	if value != "" {
		header[name] = []string{value}
	}
}

// callerScheme believes an Ingress that has ended TLS, so that the app's links keep https.
func callerScheme(r *http.Request) string {
	if strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") {
		return "https"
	}
	return "http"
}

var (
	// ownHeaders come only from the proxy. Apps trust them, the more so as every request reaches them from loopback.
	ownHeaders = []string{
		"x-kagenti-subject", "x-kagenti-client", "x-kagenti-scopes", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto",
	}
	// overrideHeaders make some frameworks serve another path or method than the one that was found open.
	overrideHeaders = []string{
		"x-original-url", "x-original-uri", "x-rewrite-url", "x-forwarded-uri", "x-original-method", "x-forwarded-method",
		"x-http-method-override", "x-http-method", "x-method-override", "x-forwarded-prefix", "script-name", "path-info",
	}
	// openPathHeaders are all that a health check, a scrape or the fetch of a document needs.
	openPathHeaders = []string{
		"Accept", "Accept-Encoding", "Accept-Language", "Authorization", "Cache-Control", "If-Match", "If-Modified-Since",
		"If-None-Match", "If-Range", "Origin", "Range", "User-Agent",
		"A2a-Extensions", "A2a-Version", "Mcp-Protocol-Version", "Traceparent", "Tracestate", "X-Request-Id",
		"X-Prometheus-Scrape-Timeout-Seconds",
	}
)

// maySend reports whether the app gets this header from a caller that was let in for that reason.
func maySend(name string, reason token.Reason) bool {
	isSpelling := func(reserved string) bool { return isSpellingOf(name, reserved) }
	switch reason {
	case validToken:
		return !slices.ContainsFunc(ownHeaders, isSpelling)
	case bypassPath:
		// A webhook's headers can have any name. gunicorn lets one with an underscore set a CGI variable, such as the path.
		return !slices.ContainsFunc(ownHeaders, isSpelling) && !slices.ContainsFunc(overrideHeaders, isSpelling) &&
			!strings.Contains(name, "_")
	case corsPreflight:
		return slices.Contains(preflightHeaders, name)
	}
	return slices.Contains(openPathHeaders, name)
}

// isSpellingOf takes any punctuation for a dash, since CGI and its heirs turn it all into underscores.
func isSpellingOf(name, reserved string) bool {
	if len(name) != len(reserved) {
		return false
	}
	for i := range len(name) {
		const lowerCaseBit = 'a' - 'A'
		lower := name[i] | lowerCaseBit
		if !config.IsAlphanumeric(rune(name[i])) {
			lower = '-'
		}
		if lower != reserved[i] {
			return false
		}
	}
	return true
}

func (h *Handler) rewriteAnswer(response *http.Response, e *exchange) error {
	if e.Reason == corsPreflight {
		keepOnlyCORS(response)
	}
	if !h.config.PreserveHost {
		h.App.restoreLocation(response, e)
	}
	return nil
}

// restoreLocation turns a redirect that the app built from our Host header back to the caller's host.
func (a *App) restoreLocation(response *http.Response, e *exchange) {
	r := e.Request
	location := response.Header.Get("Location")
	if location == "" || r.Host == "" {
		return
	}
	if target, err := url.Parse(location); err == nil && a.isAt(target, e.to.port) {
		// The rest stays as the app wrote it.
		_, rest, _ := strings.Cut(location, target.Host)
		response.Header.Set("Location", callerScheme(r)+"://"+r.Host+rest)
	}
}

// isAt reports whether the URL names that port of the app, at an address that only the proxy calls.
func (a *App) isAt(target *url.URL, appPort int32) bool {
	host, port, err := net.SplitHostPort(target.Host)
	if err != nil {
		host, port = target.Hostname(), "80"
	}
	isWeb := target.Scheme == "http" || target.Scheme == "https" || target.Scheme == ""
	return isWeb && port == strconv.Itoa(int(appPort)) && (host == "localhost" || slices.Contains(a.addresses.Hosts(), host))
}
