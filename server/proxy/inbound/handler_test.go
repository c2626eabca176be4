package inbound

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

func TestWhoGetsIn(t *testing.T) {
	app := &recorder{}
	handler := newHandler(startApp(t, app.ServeHTTP))
	handler.config.BypassPaths = config.Paths{"/hooks/*"}
	p := startProxy(t, handler)
	stranger := "Authorization: Bearer " + issuer.Token(audience, issuertest.Claims{"sub": "system:serviceaccount:team2:planner"})
	forAnother := "Authorization: Bearer " + issuer.Token("team1/another", issuertest.Claims{"sub": subject})

	for _, test := range []struct {
		request string
		status  int
		reason  token.Reason
	}{
		{requestText("POST /mcp", bearer), 200, ""},
		{requestText("POST /mcp", "authorization: bEARER  "+tokenMark), 200, ""},
		{requestText("POST /mcp"), 401, noToken},
		{requestText("POST /mcp", "Authorization: Basic "+tokenMark), 401, noToken},
		{requestText("POST /mcp?access_token=" + tokenMark), 401, noToken},
		{requestText("POST /mcp", forAnother), 401, token.WrongAudience},
		{requestText("POST /mcp", stranger), 403, token.CallerNotAllowed},
		{requestText("POST /mcp", bearer, bearer), 401, twoTokens},
		{requestText("POST /mcp", bearer, stranger), 401, twoTokens},
		{requestText("POST /mcp", bearer+", Bearer another"), 401, token.Malformed},
		{requestText("CONNECT 127.0.0.1:1", bearer), 405, tunnelRefused},
		{requestText("OPTIONS *"), 401, noToken},

		{requestText("GET /healthz"), 200, ""},
		{requestText("GET /healthz?verbose=/../mcp", "Content-Length: 0"), 200, ""},
		{requestText("GET /.well-known/agent-card.json", forAnother), 200, ""},
		{requestText("POST /healthz"), 401, noToken},
		{requestText("POST /mcp/../healthz"), 401, noToken},
		{requestText("GET /mcp/../healthz"), 401, noToken},
		{requestText("GET /.well-known/%2e%2e/mcp"), 401, noToken},
		{requestText("GET /mcp?/healthz"), 401, noToken},
		{requestText("GET /healthz?#/../mcp"), 401, noToken},
		{requestText("GET http://agent.example/healthz"), 401, noToken},
		{requestText("GET /healthz", "Content-Length: 1") + "x", 401, noToken},
		{requestText("GET /healthz", "Transfer-Encoding: chunked") + "0\r\n\r\n", 401, noToken},
		{requestText("GET /healthz", "Connection: Upgrade", "Upgrade: websocket"), 401, noToken},
		{requestText("GET /mcp", "X-Forwarded-Uri: /healthz", "User-Agent: kube-probe/1.34"), 401, noToken},

		{requestText("POST /hooks/github", "Content-Length: 1") + "x", 200, ""},
		{requestText("POST /hooks/.."), 401, noToken},
		{requestText("GET /hooks/github", "Connection: Upgrade", "Upgrade: websocket"), 401, noToken},
	} {
		reply := p.send(test.request)

		assert.Equal(t, test.status, reply.status, test.request)
		if test.reason == "" {
			assert.Len(t, app.take(), 1, test.request)
		} else {
			assert.Empty(t, app.take(), test.request)
			assert.Contains(t, reply.body, fmt.Sprintf(`"reason":%q`, test.reason), test.request)
		}
	}
}

func TestCallerThatNoRuleAllowsIsAStrangerOnAnOpenPath(t *testing.T) {
	for name, rule := range map[string]auth.Rule{"no rule": {Clients: []string{"another"}}, "no scope": {Scopes: []string{"tools"}}} {
		app := &recorder{}
		c := config.Config{Allow: []auth.Rule{rule}, OpenPaths: openPaths, BypassPaths: config.Paths{"/hooks/*"}}
		p := proxyWith(t, c, app.ServeHTTP)

		for _, line := range []string{"GET /healthz", "POST /hooks/github"} {
			p.send(requestText(line, "Cookie: a=b", "X-Original-URL: /mcp"))
			p.send(requestText(line, "Cookie: a=b", "X-Original-URL: /mcp", bearer))

			requests := app.take()
			require.Len(t, requests, 2, name)
			assert.Equal(t, requests[0].Header, requests[1].Header, name)
		}
		assert.Equal(t, 403, p.send(requestText("POST /healthz", bearer)).status, name)
		assert.Empty(t, app.take(), name)
	}
}

func TestOnlyTheLogNamesTheRules(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	c := config.Config{Allow: []auth.Rule{{Clients: []string{"scheduler"}}, {Claims: map[string][]string{"realm_access.roles": {"admin"}}}}}
	var answer string

	synctest.Test(t, func(t *testing.T) {
		slog.SetDefault(slog.New(slog.NewJSONHandler(log, nil)))
		answer = drain(sendInMemoryTo(t, pipeIP, c, new(recorder), []byte(requestText("POST /mcp", "Authorization: Bearer "+goodToken))))
	})

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, answer, "403 Forbidden")
	assert.NotRegexp(t, `scheduler|realm_access|admin`, answer)
	assert.Contains(t, string(logged), `"status":403,"reason":"caller-not-allowed","subject":"`+subject+`","client":"planner"`)
	assert.Contains(t, string(logged), `"detail":"the token fails allow[0].clients, allow[1].claims.realm_access.roles"`)
}

func TestEachRequestOfAConnectionIsChecked(t *testing.T) {
	p := proxyFor(t, new(recorder).ServeHTTP)

	_, replies := p.open(requestText("GET /mcp", bearer) + requestText("GET /mcp") + requestText("GET /mcp", bearer))

	for _, want := range []int{200, 401, 200} {
		assert.Equal(t, want, p.read(replies).status)
	}
}

func TestChallenge(t *testing.T) {
	p := proxyFor(t, http.NotFound)

	reply := p.send(requestText("GET /mcp"))
	assert.Equal(t, `Bearer realm="kagenti"`, reply.header.Get("WWW-Authenticate"))
	assert.JSONEq(t, `{"error": "invalid_request", "reason": "no-token",
		"message": "send Authorization: Bearer with a token for the audience team1/weather"}`, reply.body)

	reply = p.send(requestText("GET /mcp", "Authorization: Bearer "+issuer.Token("another", nil)))
	assert.Equal(t, `Bearer realm="kagenti", error="invalid_token", error_description="the token must have the audience team1/weather"`,
		reply.header.Get("WWW-Authenticate"))

	odd := token.Refusef(token.WrongAudience, "a\", b=\\\r\né")
	assert.True(t, strings.HasSuffix(new(Handler).challenge(odd, answerFor(odd.Reason)), `error_description="a?, b=????"`))
}

func TestWithoutKeysOnlyOpenPathsWork(t *testing.T) {
	handler := newHandler(startApp(t, new(recorder).ServeHTTP))
	handler.verifier = token.NewVerifier(keys.New(issuer.URL), []string{audience}, token.Policy{})
	p := startProxy(t, handler)

	assert.Equal(t, 503, p.send(requestText("GET /mcp", bearer)).status)
	assert.Equal(t, 503, p.send(requestText("GET /mcp")).status)
	assert.Equal(t, 200, p.send(requestText("GET /healthz")).status)
}

func TestHeadersOverTheLimitAreRefused(t *testing.T) {
	p := proxyFor(t, new(recorder).ServeHTTP)
	cookie := func(size int) string { return "Cookie: " + strings.Repeat("a", size) }

	assert.Equal(t, 200, p.send(requestText("GET /mcp", bearer, cookie(maxHeadersSize-2<<10))).status)
	assert.Equal(t, 431, p.send(requestText("GET /mcp", bearer, cookie(maxHeadersSize+4<<10))).status)
}

func TestFullProxyAnswers503(t *testing.T) {
	listener, _ := listen(t, loopback)
	serveProxy(t, listener, newHandler(startApp(t, streamForever)), 2<<20)
	p := proxy{t: t, address: listener.Addr().String()}

	for range 100 {
		_, replies := p.open(requestText("GET /events", bearer))
		if statusLine, _ := replies.Peek(len("HTTP/1.1 200")); !bytes.HasSuffix(statusLine, []byte("200")) {
			assert.Contains(t, p.read(replies).body, `"reason":"overloaded"`)
			return
		}
	}
	t.Fatal("the proxy took more streams than its budget holds")
}

func TestAppAtThePodsAddress(t *testing.T) {
	const podIP = "127.0.0.2"
	listener, port := listen(t, podIP)
	serveApp(t, listener, new(recorder))
	p := startProxy(t, newHandler(newApp([]int32{port}, []string{podIP})))

	assert.Equal(t, 200, p.send(requestText("GET /mcp", bearer)).status)
}

func TestAppThatDoesNotAnswer(t *testing.T) {
	p := proxyFor(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

	reply := p.send(requestText("POST /mcp", bearer))

	assert.Equal(t, 502, reply.status)
	assert.Contains(t, reply.body, `"reason":"app-unreachable"`)
}
