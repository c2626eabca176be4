package inbound

import (
	"maps"
	"net/http"
	"strings"
)

// preflightHeaders are all that an app needs to answer a preflight.
var preflightHeaders = []string{
	"Accept", "Origin", "User-Agent",
	"Access-Control-Request-Headers", "Access-Control-Request-Method", "Access-Control-Request-Private-Network",
}

// isPreflight is true of what a browser asks before a call from another origin. It never adds a token.
func isPreflight(r *http.Request) bool {
	has := func(name string) bool { return strings.TrimSpace(r.Header.Get(name)) != "" }
	return r.Method == http.MethodOptions && r.ContentLength == 0 && has("Origin") && has("Access-Control-Request-Method")
}

// keepOnlyCORS empties the answer to a preflight. Anyone can send one, and some apps answer OPTIONS as they would GET.
func keepOnlyCORS(response *http.Response) {
	maps.DeleteFunc(response.Header, func(name string, _ []string) bool {
		return name != "Vary" && !strings.HasPrefix(name, "Access-Control-")
	})
	_ = response.Body.Close() // Nothing of it is needed.
	response.Body = http.NoBody
	response.ContentLength = 0
	response.Trailer = nil
}
