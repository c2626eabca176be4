package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

const probePath = config.ProbePrefix + "app/readiness"

func TestStatusListsEveryPort(t *testing.T) {
	p := newPod(t, answerOK)
	second, secondPort := listen(t)
	p.spec.Ports = append(p.spec.Ports, secondPort)
	p.start(config.ReadyPath)
	assert.Equal(t, []config.PortStatus{{Port: p.spec.Ports[0], Answers: true}, {Port: secondPort, Answers: true}}, p.status().Ports)

	second.Close()

	assert.Equal(t, []config.PortStatus{{Port: p.spec.Ports[0], Answers: true}, {Port: secondPort}}, p.status().Ports)
	assert.Equal(t, 200, p.call("/", audience), "a call that no redirect has translated goes to the first port")
}

func TestStatusShowsAWrongIssuerBesideTheRightKeys(t *testing.T) {
	p := newPod(t, answerOK)
	p.config.Issuer = config.Issuer{URL: p.issuer.URL + "/mistyped", JWKSURL: p.issuer.URL + config.KeycloakKeysPath}
	p.start(config.ReadyPath)

	assert.Equal(t, 401, p.call("/mcp", audience))

	assert.Contains(t, p.health(config.StatusPath), `"tokens":{"valid":0,"refused":{"wrong-issuer":1},"otherIssuer":"`+p.issuer.URL+`"}`)
}

func TestKeysAreThePublicOnesThatTheProxyTrusts(t *testing.T) {
	p := newPod(t, answerOK)
	p.issuerIsUp.Store(false)
	p.start(config.LivePath)
	assert.JSONEq(t, `{"keys": []}`, p.health(config.KeysPath))

	p.issuerIsUp.Store(true)
	p.awaitHealth(config.ReadyPath, http.StatusOK)

	key := p.issuer.Key()
	want, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	require.NoError(t, err)
	assert.JSONEq(t, string(want), p.health(config.KeysPath))
}

// The property: whatever is sent to the health port, the app gets only the probe of the Pod's spec, and the caller nothing of the app's.
// The proxy has no keys here, which a probe does not need.
func TestHealthPortLetsOnlyTheProbeThrough(t *testing.T) {
	const rounds = 300
	requests := make(chan *http.Request, rounds)
	p := newPod(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		w.Header().Set("X-Private", "private")
		fmt.Fprint(w, "private")
	})
	p.issuerIsUp.Store(false)
	p.spec.Probes = map[string]config.Call{probePath: {Protocol: config.HTTP, Port: p.spec.Ports[0], Path: "/health", TimeoutSeconds: 60}}
	p.start(config.LivePath)
	random := rand.New(rand.NewPCG(25, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	relayed := 0
	for range rounds {
		method := pick("GET", "GET", "GET", "HEAD", "POST", "CONNECT")
		target := pick(probePath, probePath, "/probes/", "/probes/app/liveness", "/mcp", "/"+probePath, "/probes/app%2Freadiness") +
			pick("", "", "?path=/mcp", "/", "/../../../mcp", "%00", ";a")
		header := pick("Accept: mine", "X-Original-URL: /mcp", "Authorization: Bearer mine", "Upgrade: websocket", "Content-Length: 4")
		text := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: mine\r\nConnection: close\r\n%s\r\n\r\n", method, target, header)
		hasBody := strings.HasPrefix(header, "Content-Length")
		if hasBody {
			text += "mine"
		}
		conn, err := net.Dial("tcp", podnet.Join(proxyHost, p.config.HealthPort))
		require.NoError(t, err)
		fmt.Fprint(conn, text)
		answer, _ := io.ReadAll(conn) // A refusal may end in a reset.
		conn.Close()

		require.NotContains(t, string(answer), "private", text)
		if path, _, _ := strings.Cut(target, "?"); method != "GET" || path != probePath || hasBody {
			require.Empty(t, requests, text)
			continue
		}
		require.Contains(t, string(answer), "200 OK", text)
		r := <-requests
		require.Equal(t, "GET "+podnet.Join(proxyHost, p.spec.Ports[0])+"/health", r.Method+" "+r.Host+r.RequestURI, text)
		require.Equal(t, http.Header{"Accept": {"*/*"}, "Connection": {"close"}, "User-Agent": {"kube-probe/kagenti"}}, r.Header, text)
		relayed++
	}
	assert.Greater(t, relayed, 5)
}
