package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

// newCallingPod has an app that answers with its Authorization header, and a passthrough route to that app.
func newCallingPod(t *testing.T) (*pod, *http.Transport) {
	p := newPod(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) })
	listener, err := net.Listen("tcp", podnet.Loopback+":0")
	require.NoError(t, err)
	listener.Close()
	p.config.Outbound = &config.Outbound{
		Port:          portOf(listener),
		Namespace:     "team1",
		RoutesFile:    fileWith(t, "- {host: 127.0.0.1, action: passthrough}"),
		NoTokenPolicy: config.NoTokenDeny,
	}
	return p, &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})}
}

// callOut returns the body of the answer, or the error.
func (p *pod) callOut(transport *http.Transport, token string) string {
	request, err := http.NewRequest(http.MethodGet, p.app.URL, nil)
	require.NoError(p.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // Callers compare the body.
	return string(body)
}

func TestAwaitReturnsOnceTheAppCanCall(t *testing.T) {
	p, transport := newCallingPod(t)
	p.issuerIsUp.Store(false)
	hook := commandWith(t, []string{config.AwaitCommand}, p.env()...)
	require.NoError(t, hook.Start())
	answer := make(chan string)
	go func() {
		assert.NoError(t, hook.Wait())
		answer <- p.callOut(transport, "key")
	}()

	p.start(config.LivePath)

	assert.Equal(t, "Bearer key", <-answer)
	code, _ := get(p.config.Outbound.Port, "/", "")
	assert.Zero(t, code, "the port is open at the Pod's address")
}

func TestBytesAfterAHostsAnswerAreNotLogged(t *testing.T) {
	p, transport := newCallingPod(t)
	hasSeenThem := make(chan struct{})
	p.app = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(hasSeenThem)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", r.Header.Get("Authorization"))
		_, _ = io.Copy(io.Discard, conn) // The proxy closes the connection once it has read the stray bytes.
	}))
	t.Cleanup(p.app.Close)
	p.start(config.ReadyPath)

	p.callOut(transport, "an-api-key")
	<-hasSeenThem

	p.call("/last", audience)
	p.await(func() bool { return strings.Contains(p.log(), "/last") })
	assert.NotContains(t, p.log(), "an-api-key")
}

func TestOutboundCallsAndRoutesShowInStatusAndMetrics(t *testing.T) {
	p, transport := newCallingPod(t)
	p.start(config.ReadyPath)
	token := p.issuer.Token(audience, nil)
	assert.Equal(t, "Bearer "+token, p.callOut(transport, token))
	assert.Equal(t, &config.OutboundStatus{Routes: 1, Login: "none"}, p.status().Outbound)

	require.NoError(t, os.Rename(fileWith(t, "- {host: 127.0.0.1, target_audience: tool}"), p.config.Outbound.RoutesFile))
	p.await(func() bool { return strings.Contains(p.log(), "the namespace's routes have changed") })
	assert.Contains(t, p.callOut(transport, token), "no-credentials")
	require.NoError(t, os.Rename(fileWith(t, "- {hots: a}"), p.config.Outbound.RoutesFile))
	p.await(func() bool { return p.status().Outbound.RoutesError != "" })

	assert.True(t, p.status().Ready)
	assert.Subset(t, strings.Split(p.health(config.MetricsPath), "\n"), []string{
		`kagenti_proxy_outbound_requests_total{code="200",reason="passthrough"} 1`,
		`kagenti_proxy_outbound_requests_total{code="403",reason="no-credentials"} 1`,
		`kagenti_proxy_token_exchanges_total{result="no-credentials"} 1`,
		`kagenti_proxy_cached_tokens 0`,
		`kagenti_proxy_routes_valid 0`,
	})
}

func TestOutboundCallsWorkUntilTheAppHasEnded(t *testing.T) {
	p, transport := newCallingPod(t)
	p.start(config.ReadyPath)
	require.Equal(t, "Bearer before", p.callOut(transport, "before"))

	require.NoError(t, p.process.Process.Signal(syscall.SIGTERM))
	p.await(func() bool {
		code, _ := get(p.config.InboundPort, "/", "")
		return code == 0
	})

	second := transport.Clone()
	assert.Equal(t, "Bearer after", p.callOut(second, "after"))
	transport.CloseIdleConnections()
	second.CloseIdleConnections()
	require.NoError(t, p.process.Wait())
	assert.Equal(t, 2, strings.Count(p.log(), `"msg":"outbound"`))
}
