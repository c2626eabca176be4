package integration

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInTheExampleOnlyTheAgentReachesTheTool(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	const namespace = "team1"
	require.NoError(t, r.CreateNamespace(t.Context(), namespace, nil))

	// This server stands for both apps. As the planner's own HTTP_PROXY, it also gets its calls, so no name is resolved.
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Seen-Token", strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	}))
	t.Cleanup(app.Close)
	const container = "- name: agent\n"
	withProxy := container + "          env: [{name: HTTP_PROXY, value: " + app.URL + "}]\n"
	manifest := strings.Replace(readFile(t, "docs", "examples", "agent-and-tool.yaml"), container, withProxy, 1)
	r.kubectl("apply", "-n", namespace, "-f", tempFile(t, manifest))

	start := func(name string) agent {
		pods, err := r.AwaitPods(t.Context(), namespace, "app="+name, 1)
		require.NoError(t, err)
		assert.Empty(t, warningsOf(t, &pods[0]))
		proxy, err := r.StartProxy(t.Context(), &pods[0], app.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(proxy.Kill)
		require.NoError(t, proxy.AwaitReady(t.Context()))
		return agent{Proxy: proxy, t: t}
	}
	planner := start("planner")
	tool := start("forecast")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://forecast/", nil)
	require.NoError(t, err)
	asPlanner := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: planner.OutboundAddress})}
	response, err := asPlanner.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()

	assert.Equal(t, passed, planner.outcomeWith(r.token(namespace, "team1/planner")))
	assert.Equal(t, passed, tool.outcomeWith(response.Header.Get("Seen-Token")))
	assert.Equal(t, "403 caller-not-allowed", tool.outcomeWith(r.token(namespace, "team1/forecast")))
	assert.Equal(t, "401 no-token", planner.outcome(http.MethodGet, "/healthz", ""))
	assert.Equal(t, "401 no-token", tool.outcome(http.MethodGet, "/healthz", ""))
}
