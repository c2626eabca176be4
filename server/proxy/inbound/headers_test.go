package inbound

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// received returns the request as the app gets it.
func received(t *testing.T, text string) *http.Request {
	app := &recorder{}
	handler := newHandler(startApp(t, app.ServeHTTP))
	handler.config.BypassPaths = config.Paths{"/hooks/*"}
	require.Equal(t, 200, startProxy(t, handler).send(text).status, text)
	return app.take()[0]
}

var forgedHeaders = []string{
	"X-Kagenti-Subject: admin", "x_kagenti_subject: admin", "X-Kagenti_Client: admin", "X.KAGENTI.SCOPES: admin",
	"X-Forwarded-Host: forged.example", "X_Forwarded_For: 10.0.0.1", "Forwarded: for=10.0.0.1", "X-Forwarded-Proto: gopher",
}

func TestAppGetsTheTokenAndTheCaller(t *testing.T) {
	headers := append([]string{bearer, "Connection: Authorization, X-Kagenti-Subject", "Mcp-Session-Id: 7"}, forgedHeaders...)

	r := received(t, requestText("GET /mcp", headers...))

	assert.Equal(t, http.Header{
		"Authorization":     {"Bearer " + goodToken},
		"Mcp-Session-Id":    {"7"},
		"X-Kagenti-Subject": {subject},
		"X-Kagenti-Client":  {"planner"},
		"X-Kagenti-Scopes":  {"openid profile"},
		"X-Forwarded-For":   {"127.0.0.1"},
		"X-Forwarded-Host":  {"agent.example"},
		"X-Forwarded-Proto": {"http"},
	}, r.Header)
	assert.Regexp(t, `^127\.0\.0\.1:\d+$`, r.Host)
}

func TestStrangerGivesTheAppNoCallerAndNoOtherPath(t *testing.T) {
	headers := append([]string{
		"X-Original-URL: /mcp", "X_Rewrite_Url: /mcp", "X-HTTP-Method-Override: POST", "SCRIPT_NAME: /.well-known", "REQUEST_METHOD: POST",
		"Accept: application/json", "A2A-Version: 1.0", "X-Hub-Signature: 1",
	}, forgedHeaders...)
	want := http.Header{
		"Accept":            {"application/json"},
		"A2a-Version":       {"1.0"},
		"X-Forwarded-For":   {"127.0.0.1"},
		"X-Forwarded-Host":  {"agent.example"},
		"X-Forwarded-Proto": {"http"},
	}

	assert.Equal(t, want, received(t, requestText("GET /.well-known/mcp", headers...)).Header)

	want.Set("X-Hub-Signature", "1")
	assert.Equal(t, want, received(t, requestText("GET /hooks/github", headers...)).Header)
}

func TestBodyThatTheAppMayNotReadEndsItsConnection(t *testing.T) {
	hidden := requestText("POST /mcp", "X-Kagenti-Subject: admin")
	length := fmt.Sprint("Content-Length: ", len(hidden))

	assert.True(t, received(t, requestText("POST /hooks/github", length)+hidden).Close)
	assert.True(t, received(t, requestText("GET /mcp", bearer, length)+hidden).Close)
	assert.True(t, received(t, requestText("POST /mcp", bearer, length)+hidden).Close)
	assert.True(t, received(t, requestText("POST /mcp", bearer, "Transfer-Encoding: chunked")+"2\r\n{}\r\n0\r\n\r\n").Close)
	assert.True(t, received(t, requestText("POST /hooks/github", "Content-Length: 2")+"{}").Close)
	assert.True(t, received(t, requestText("GET /mcp", bearer, "Content-Length: 2")+"{}").Close)
	assert.False(t, received(t, requestText("POST /mcp", bearer, "Content-Length: 2")+"{}").Close)
}

func TestTrailersCannotNameACaller(t *testing.T) {
	request := requestText("POST /mcp", bearer, "Transfer-Encoding: chunked", "Trailer: X-Kagenti-Subject")

	r := received(t, request+"1\r\nx\r\n0\r\nX-Kagenti-Subject: admin\r\n\r\n")

	assert.Empty(t, r.Trailer)
}

func TestHeadersOfAnIngressAreKept(t *testing.T) {
	r := received(t, requestText("GET /mcp", bearer, "X-Forwarded-For: 203.0.113.7", "X-Forwarded-Proto: https"))

	assert.Equal(t, "203.0.113.7, 127.0.0.1", r.Header.Get("X-Forwarded-For"))
	assert.Equal(t, "https", r.Header.Get("X-Forwarded-Proto"))
}

func TestTargetIsNotRewritten(t *testing.T) {
	for _, target := range []string{"/a/../b", "//a//b", "/a%2Fb%2f", "/a/{b}|c", "/tasks/1:cancel", "/a?b=1;c=%zz", "/a?"} {
		assert.Equal(t, target, received(t, requestText("GET "+target, bearer)).RequestURI)
	}
	// net/http cannot send these as they are.
	assert.Equal(t, "//a%2Fb%7C", received(t, requestText("GET //a%2Fb|", bearer)).RequestURI)
	assert.Equal(t, "/a%2Fb%7C", received(t, requestText("GET http://agent.example/a%2Fb|", bearer)).RequestURI)
}

func TestOnlyWebSocketsAreUpgraded(t *testing.T) {
	for _, protocol := range []string{"h2c", "websocket, h2c", "SPDY/3.1"} {
		r := received(t, requestText("GET /mcp", bearer, "Connection: Upgrade, HTTP2-Settings", "Upgrade: "+protocol, "HTTP2-Settings: "))

		assert.NotContains(t, r.Header, "Upgrade")
		assert.NotContains(t, r.Header, "Connection")
	}
}

func TestLocationNamesTheCallersHost(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := strings.Cut(r.Host, ":")
		w.Header().Set("Location", strings.ReplaceAll(r.Header.Get("Answer"), "PORT", port))
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	locationFor := func(answer string, headers ...string) string {
		return p.send(requestText("GET /mcp", append(headers, bearer, "Answer: "+answer)...)).header.Get("Location")
	}

	assert.Equal(t, "http://agent.example/mcp/?a=%2f", locationFor("http://127.0.0.1:PORT/mcp/?a=%2f"))
	assert.Equal(t, "https://agent.example/mcp/", locationFor("http://localhost:PORT/mcp/", "X-Forwarded-Proto: https"))
	// The second is an OAuth client's own callback.
	for _, other := range []string{"/mcp/", "http://127.0.0.1:1/callback", "https://issuer.example/login"} {
		assert.Equal(t, other, locationFor(other))
	}
}

func TestAnswerGetsNoTypeThatTheAppDidNotGive(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = w.Write([]byte("<html>"))
	})

	assert.NotContains(t, p.send(requestText("GET /mcp", bearer)).header, "Content-Type")
}

func TestPreserveHost(t *testing.T) {
	p := proxyWith(t, config.Config{PreserveHost: true, OpenPaths: openPaths}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://"+r.Host+"/mcp/")
	})
	sendWith := func(host, request string) reply { return p.send(strings.Replace(request, "agent.example", host, 1)) }

	for _, host := range []string{"tools.example", "weather_tool.team1:8000", "[fd00::1]:8000"} {
		assert.Equal(t, "http://"+host+"/mcp/", sendWith(host, requestText("GET /mcp", bearer)).header.Get("Location"))
		assert.Equal(t, "http://"+host+"/mcp/", sendWith(host, requestText("GET /healthz")).header.Get("Location"))
	}
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/mcp/$`, p.send("GET /healthz HTTP/1.0\r\n\r\n").header.Get("Location"))

	// An app that joins the host and the target into a URL could find another path in it.
	for _, host := range []string{"a%2Fmcp%3F", "a;b", "a,b"} {
		assert.Equal(t, 401, sendWith(host, requestText("GET /healthz")).status, host)
	}
}
