package inbound

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	origin        = "Origin: https://page.example"
	requestMethod = "Access-Control-Request-Method: POST"
)

func preflight(target string, headers ...string) string {
	return requestText("OPTIONS "+target, append(headers, origin, requestMethod)...)
}

func TestOnlyARealPreflightNeedsNoToken(t *testing.T) {
	app := &recorder{}
	p := proxyWith(t, config.Config{CORSPreflight: true}, app.ServeHTTP)

	for _, request := range []string{
		requestText("OPTIONS /mcp", origin),
		requestText("OPTIONS /mcp", requestMethod),
		requestText("GET /mcp", origin, requestMethod),
		preflight("/mcp", "Content-Length: 1") + "x",
		preflight("/mcp", "Transfer-Encoding: chunked") + "0\r\n\r\n",
		preflight("/mcp", "Connection: Upgrade", "Upgrade: websocket"),
		preflight("/a/../mcp"),
		preflight("*"),
	} {
		assert.Equal(t, 401, p.send(request).status, request)
	}
	assert.Equal(t, 401, proxyFor(t, app.ServeHTTP).send(preflight("/mcp")).status, "it is off by default")
	assert.Empty(t, app.take())

	p.send(preflight("/mcp", "Access-Control-Request-Headers: authorization",
		"X-HTTP-Method-Override: DELETE", "X-Kagenti-Subject: admin", "Authorization: Bearer wrong", "Cookie: a=b",
		"Connection: Origin, Access-Control-Request-Method"))

	requests := app.take()
	require.Len(t, requests, 1)
	assert.Equal(t, http.Header{
		"Origin":                         {"https://page.example"},
		"Access-Control-Request-Method":  {"POST"},
		"Access-Control-Request-Headers": {"authorization"},
		"X-Forwarded-For":                {"127.0.0.1"},
		"X-Forwarded-Host":               {"agent.example"},
		"X-Forwarded-Proto":              {"http"},
	}, requests[0].Header)
}

func TestPreflightGetsOnlyTheStatusAndTheCORSHeaders(t *testing.T) {
	p := proxyWith(t, config.Config{CORSPreflight: true}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</secret>")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Vary", "Origin")
		w.Header().Set("Set-Cookie", "secret=1")
		w.Header().Set("Trailer", "Secret")
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, "secret")
		w.Header().Set("Secret", "1")
	})
	allOf := func(request string) string {
		_, replies := p.open(request)
		text, err := io.ReadAll(replies)
		require.NoError(t, err)
		return string(text)
	}

	reply := p.send(preflight("/mcp"))

	assert.Equal(t, 202, reply.status)
	reply.header.Del("Date")
	assert.Equal(t, http.Header{"Access-Control-Allow-Origin": {"https://page.example"}, "Vary": {"Origin"}, "Content-Length": {"0"}}, reply.header)
	assert.NotRegexp(t, `(?i)secret`, allOf(preflight("/mcp", "Connection: close")))
	assert.Contains(t, allOf(preflight("/mcp", "Connection: close", bearer)), "\r\nsecret\r\n", "a caller with a token gets it all")
}

func TestPreflightDoesNotWaitForAStream(t *testing.T) {
	p := proxyWith(t, config.Config{CORSPreflight: true}, streamForever)

	reply := p.send(preflight("/events"))

	assert.Equal(t, 200, reply.status)
	assert.Empty(t, reply.body)
}

func TestBrowserCanReadTheChallenge(t *testing.T) {
	p := proxyWith(t, config.Config{CORSPreflight: true}, http.NotFound)

	refused := p.send(requestText("POST /mcp", origin)).header

	assert.Equal(t, "*", refused.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "WWW-Authenticate", refused.Get("Access-Control-Expose-Headers"))
	assert.NotContains(t, p.send(requestText("POST /mcp", origin, bearer)).header, "Access-Control-Allow-Origin", "the app decides on its own answers")
	assert.NotContains(t, proxyFor(t, http.NotFound).send(requestText("POST /mcp", origin)).header, "Access-Control-Allow-Origin")
}
