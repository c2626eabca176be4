package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// routeToTheTool is the field of an AgentRuntime.
const routeToTheTool = "auth: {outbound: [{destination: {host: weather-tool}, audiences: [tools/weather]}]}"

// arrival is a call as the server that answered it saw it.
type arrival struct {
	Server string
	URL    string
	Token  string
	// Login is the Proxy-Authorization header, as USER:PASSWORD.
	Login string
}

// serveEcho answers each call with its arrival. As a company's proxy it stands for every host, so no name is resolved.
func serveEcho(t *testing.T, name string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		seen := arrival{Server: name, URL: request.RequestURI, Token: strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")}
		request.Header.Set("Authorization", request.Header.Get("Proxy-Authorization"))
		if user, password, exists := request.BasicAuth(); exists {
			seen.Login = user + ":" + password
		}
		assert.NoError(t, json.NewEncoder(w).Encode(seen))
	}))
	t.Cleanup(server.Close)
	return server
}

// appProxies returns what Go's HTTP client would read from the variables of the container named app.
func (a agent) appProxies() *httpproxy.Config {
	a.t.Helper()
	variables, err := a.AppEnv(a.t.Context(), "app")
	require.NoError(a.t, err)
	env := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	inEitherCase := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	return &httpproxy.Config{HTTPProxy: inEitherCase("HTTP_PROXY"), HTTPSProxy: inEitherCase("HTTPS_PROXY"), NoProxy: inEitherCase("NO_PROXY")}
}

// callOut makes a call as the app, which must reach a server of serveEcho. An empty token sends no header.
func (a agent) callOut(target, token string) arrival {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, target, nil)
	require.NoError(a.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	proxy, err := a.appProxies().ProxyFunc()(request.URL)
	require.NoError(a.t, err)
	require.Equal(a.t, &url.URL{Scheme: "http", Host: a.OutboundAddress}, proxy, "the app would call %s round the proxy", target)

	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	require.NoError(a.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(a.t, err)
	require.Equal(a.t, http.StatusOK, response.StatusCode, "%s", body)

	var seen arrival
	require.NoError(a.t, json.Unmarshal(body, &seen))
	return seen
}

// agentWithEnv returns an agent whose container has those fields, which are YAML with commas between them.
func agentWithEnv(fields string) *corev1.Pod {
	return podWith(agentLabel, "containers: [{name: app, image: app, ports: [{containerPort: 8000}], "+fields+"}]")
}

func TestAnAppBehindItsCompanysProxyCallsAToolWithNoIssuer(t *testing.T) {
	r := install(t, "")
	company := serveEcho(t, "company")
	r.kubectl("create", "configmap", "egress", "--from-literal=http_proxy="+company.URL, "--from-literal=HTTPS_PROXY="+company.URL)
	r.kubectl("create", "secret", "generic", "egress", "--from-literal=PASSWORD=open-sesame")
	tool := r.startReadyAgent(r.withRuntime(agentPod(),
		fmt.Sprintf("auth: {inbound: {audiences: [tools/weather], allow: [{serviceAccounts: [%s/default]}]}}", r.name)))

	tests := []struct {
		name      string
		fields    string
		wantLogin string
	}{
		{name: "envFrom", fields: "envFrom: [{configMapRef: {name: egress}}]"},
		{
			name: "env with a password from a Secret",
			fields: fmt.Sprintf(`env: [
				{name: WORD, valueFrom: {secretKeyRef: {name: egress, key: PASSWORD}}},
				{name: HTTP_PROXY, value: "http://team:$(WORD)@%s"},
				{name: HTTPS_PROXY, value: %q}]`, company.Listener.Addr(), company.URL),
			wantLogin: "team:open-sesame",
		},
	}
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			a := r.startReadyAgent(r.withRuntime(agentWithEnv(test.fields), routeToTheTool))
			callersToken := r.token("default", a.audience)

			for _, host := range []string{"weather-tool", "weather-tool." + r.name + ".svc:8000"} {
				routed := a.callOut("http://"+host+"/mcp", callersToken)
				assert.Equal(t, passed, tool.outcomeWith(routed.Token), host)
				assert.Equal(t, arrival{Server: "company", URL: "http://" + host + "/mcp", Token: routed.Token, Login: test.wantLogin}, routed)
			}

			const unrouted = "http://models.example/chat"
			assert.Equal(t, arrival{Server: "company", URL: unrouted, Login: test.wantLogin}, a.callOut(unrouted, callersToken))
			assert.Equal(t, "an-api-key", a.callOut(unrouted, "an-api-key").Token)
			assert.Equal(t, company.URL, a.appProxies().HTTPSProxy)
		})
	}

	r.subtest("NO_PROXY skips the company's proxy, and not the route", func(t *testing.T) {
		// Linux takes this address for loopback, and clients, which never use a proxy for loopback, do not.
		const host = "0.0.0.0"
		target := strings.Replace(serveEcho(t, "tool").URL, "127.0.0.1", host, 1)
		pod := agentWithEnv("envFrom: [{configMapRef: {name: egress}}], env: [{name: NO_PROXY, value: " + host + "}]")
		a := r.startReadyAgent(r.withRuntime(pod, strings.Replace(routeToTheTool, "weather-tool", host, 1)))

		routed := a.callOut(target, "")
		assert.Equal(t, "tool", routed.Server)
		assert.Equal(t, passed, tool.outcomeWith(routed.Token))
		assert.Equal(t, "company", a.callOut("http://models.example", "").Server)
	})
}

// The routes of an AgentRuntime come before the namespace's, and those before the values'.
func TestAnAppWithCredentialsBehindItsCompanysProxyExchangesTokens(t *testing.T) {
	issuer, _ := serveIssuer(t)
	tokenEndpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{
			"access_token": "for-" + request.FormValue("audience"), "token_type": "Bearer", "expires_in": 300,
		}))
	}))
	t.Cleanup(tokenEndpoint.Close)
	r := install(t, fmt.Sprintf(`
defaults:
  auth:
    issuer: %s
    tokenURL: %s
    routes: [{host: "*-tool", targetAudience: values}]
`, issuer.URL, tokenEndpoint.URL))
	r.apply(credentialsSecret)
	r.kubectl("create", "configmap", "egress", "--from-literal=http_proxy="+serveEcho(t, "company").URL)
	r.kubectl("create", "configmap", "authproxy-routes", "--from-literal=routes.yaml="+
		"[{host: weather-tool, target_audience: namespace}, {host: maps-tool, target_audience: namespace}]")

	pod := agentWithEnv("envFrom: [{configMapRef: {name: egress}}]")
	pod.Annotations = map[string]string{credentialsSecretAnnotation: "credentials"}
	a := r.startReadyAgent(r.withRuntime(pod, routeToTheTool))
	usersToken := issuer.Token(a.audience, issuertest.Claims{"sub": "alice"})

	wantTokens := map[string]string{
		"weather-tool":   "for-tools/weather",
		"maps-tool":      "for-namespace",
		"other-tool":     "for-values",
		"models.example": "",
	}
	for host, want := range wantTokens {
		target := "http://" + host + "/mcp"
		assert.Equal(t, arrival{Server: "company", URL: target, Token: want}, a.callOut(target, usersToken))
	}
}

func TestAPodWithRoutesIsReinvokedAndRestored(t *testing.T) {
	r := install(t, "")
	company := serveEcho(t, "company")
	// The API server calls the webhooks in the order of their names.
	later := thirdPartyWebhook{
		name: "zz-" + r.name, onlyNamespace: r.name, rules: rulesForPods,
		clientConfig: trustedWebhook(t, func(pod *corev1.Pod) string {
			if findContainer(pod, "late") != nil {
				return ""
			}
			return `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "late", "image": "late"}}]`
		}),
	}
	r.apply(later.mutating())
	pod := r.withRuntime(agentWithEnv("env: [{name: HTTP_PROXY, value: '"+company.URL+"'}]"), routeToTheTool)

	var backup *corev1.Pod
	r.eventually(pod, func(t *assert.CollectT, admitted *corev1.Pod) {
		assert.NotNil(t, findContainer(admitted, "late"))
		backup = admitted
	})
	assert.Equal(t, "http://127.0.0.1:15123", envOf(backup, "late", "HTTP_PROXY"))
	assert.Empty(t, warningsOf(t, backup))
	assert.Equal(t, backup.Spec, r.admit(backup).Spec)

	// The route has changed since the backup.
	r.apply(podRuntime(pod.Name, pod.Name, strings.Replace(routeToTheTool, "tools/weather", "tools/other", 1)))
	tool := r.startReadyAgent(r.withRuntime(agentPod(), "auth: {inbound: {audiences: [tools/other]}}"))

	routed := r.startReadyAgent(backup).callOut("http://weather-tool/mcp", "")

	assert.Equal(t, "company", routed.Server, "only the proxy still has the app's own HTTP_PROXY")
	assert.Equal(t, passed, tool.outcomeWith(routed.Token))
}
