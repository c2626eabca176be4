package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// The tests in this file run bin/kagenti-proxy from a Pod that the API server admitted, so they cover the whole way
// from a value to an answer. Every issuer must be on loopback, since the proxy calls it.

// agent is the running proxy of a Pod. Its app answers with the headers that it received, as JSON.
type agent struct {
	*testenv.Proxy
	t *testing.T
	// audience is the Pod's default one.
	audience string
}

// startAgent stores a Pod, starts its proxy, and does not wait for it. A Pod with the default name gets one of its own.
func (r *release) startAgent(pod *corev1.Pod) agent {
	r.t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_ = json.NewEncoder(w).Encode(request.Header) // The caller reports an answer that is cut short.
	}))
	r.t.Cleanup(app.Close)

	if pod.Name == agentPod().Name {
		pod.Name = uniqueObjectName("agent")
	}
	proxy, err := r.StartProxy(r.t.Context(), r.createPod(pod), app.Listener.Addr().String())
	require.NoError(r.t, err)
	r.t.Cleanup(proxy.Kill)
	return agent{Proxy: proxy, t: r.t, audience: r.name + "/" + pod.Name}
}

// startReadyAgent is startAgent that waits for the readiness probe.
func (r *release) startReadyAgent(pod *corev1.Pod) agent {
	r.t.Helper()
	a := r.startAgent(pod)
	require.NoError(r.t, a.AwaitReady(r.t.Context()))
	return a
}

func (a agent) call(method, path, token string) testenv.Answer {
	a.t.Helper()
	answer, err := a.Call(a.t.Context(), method, path, token)
	require.NoError(a.t, err)
	return answer
}

// passed is the outcome of a call that reached the app.
const passed = "200 from the app"

// outcome returns passed, or the status and the reason of a refusal.
func (a agent) outcome(method, path, token string) string {
	a.t.Helper()
	answer := a.call(method, path, token)
	return fmt.Sprintf("%d %s", answer.Status, cmp.Or(answer.Reason, "from the app"))
}

// outcomeWith is the outcome of a call to a path that is not open.
func (a agent) outcomeWith(token string) string {
	a.t.Helper()
	return a.outcome(http.MethodPost, "/mcp", token)
}

// headersAtTheApp returns what the app receives with a token that must be accepted.
func (a agent) headersAtTheApp(token string) http.Header {
	a.t.Helper()
	answer := a.call(http.MethodPost, "/mcp", token)
	require.Equal(a.t, http.StatusOK, answer.Status, answer.Body)
	var headers http.Header
	require.NoError(a.t, json.Unmarshal([]byte(answer.Body), &headers))
	return headers
}

// awaitNoKeys waits until the status has an error that contains the cause, and checks that nobody gets in.
func (a agent) awaitNoKeys(cause, token string) {
	a.t.Helper()
	eventually(a.t, func(t *assert.CollectT) {
		text, err := a.Status()
		require.NoError(t, err)
		var status struct {
			Ready     bool
			LastError string
		}
		require.NoError(t, json.Unmarshal([]byte(text), &status))
		assert.False(t, status.Ready)
		assert.Contains(t, status.LastError, cause)
	})
	require.ErrorContains(a.t, a.Ready(), "503")
	assert.Equal(a.t, "503 no-keys", a.outcomeWith(token))
}

// token returns one of a namespace's default ServiceAccount.
func (r *release) token(namespace string, audiences ...string) string {
	r.t.Helper()
	token, err := r.Token(r.t.Context(), namespace, "default", audiences...)
	require.NoError(r.t, err)
	return token
}

// serveIssuer runs a Keycloak-like realm named agents over HTTP, and returns it with the server's URL.
func serveIssuer(t *testing.T) (issuer *issuertest.Issuer, serverURL string) {
	issuer = issuertest.New("")
	server := httptest.NewUnstartedServer(issuer)
	issuer.URL = "http://" + server.Listener.Addr().String() + "/realms/agents"
	server.Start()
	t.Cleanup(server.Close)
	return issuer, server.URL
}

func TestTheClusterIsTheDefaultIssuerByVersion(t *testing.T) {
	r := install(t, "")
	pods := map[string]*corev1.Pod{
		"a plain Pod":                     agentPod(),
		"no token for the app":            podWith(agentLabel, "automountServiceAccountToken: false"),
		"capture port":                    agentAnnotated("kagenti.io/capture", "port"),
		"the proxy as a normal container": agentAnnotated("kagenti.io/native-sidecars", "false"),
	}
	for name, pod := range pods {
		r.subtest(name, func(t *testing.T) {
			a := r.startReadyAgent(pod)

			assert.Equal(t, "401 no-token", a.outcomeWith(""))
			assert.Equal(t, passed, a.outcomeWith(r.token(r.name, a.audience)))
			assert.Equal(t, "403 caller-not-allowed", a.outcomeWith(r.token("default", a.audience)))
			assert.Equal(t, "401 wrong-audience", a.outcomeWith(r.token(r.name, r.name+"/another")))
			assert.Equal(t, "401 wrong-audience", a.outcomeWith(r.token(r.name)), "a token for the API server")
		})
	}

	r.subtest("the challenge and the caller's identity", func(t *testing.T) {
		a := r.startReadyAgent(agentPod())
		assert.Regexp(t, "^Bearer", a.call(http.MethodGet, "/", "").Header.Get("WWW-Authenticate"))

		token := r.token(r.name, a.audience)
		headers := a.headersAtTheApp(token)
		assert.Equal(t, "Bearer "+token, headers.Get("Authorization"))
		assert.Equal(t, "system:serviceaccount:"+r.name+":default", headers.Get("X-Kagenti-Subject"))
		assert.Equal(t, a.Address, headers.Get("X-Forwarded-Host"))
	})
}

func TestAProxyThatMayNotReadTheClustersKeysSaysSo(t *testing.T) {
	t.Parallel()
	const discovery = "system:service-account-issuer-discovery"
	r := newRelease(t, ownPlane(t)).up("")
	r.eventually(agentPod(), hasDefaultSidecars)
	r.kubectl("delete", "clusterrolebinding", discovery)
	eventually(t, func(t *assert.CollectT) {
		canRead := r.tryKubectl("auth can-i get /openid/v1/jwks --as=system:serviceaccount:" + r.name + ":default")
		assert.Equal(t, "no\n", canRead.Stdout)
	})

	a := r.startAgent(agentPod())
	token := r.token(r.name, a.audience)
	a.awaitNoKeys("ClusterRoleBinding "+discovery, token)

	r.kubectl("create", "clusterrolebinding", discovery, "--clusterrole="+discovery, "--group=system:serviceaccounts")
	require.NoError(t, a.AwaitReady(t.Context()))
	assert.Equal(t, passed, a.outcomeWith(token))
}

func TestTheProxyFollowsItsIssuerWithoutARestart(t *testing.T) {
	issuer := issuertest.New("")
	var isUp atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !isUp.Load() {
			http.Error(w, "starting", http.StatusBadGateway)
			return
		}
		issuer.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	issuer.URL = server.URL + "/realms/agents"
	r := install(t, fmt.Sprintf("defaults: {auth: {issuer: %q}}", issuer.URL))

	a := r.startAgent(agentPod())
	oldToken := issuer.Token(a.audience, nil)
	a.awaitNoKeys("502", oldToken)

	isUp.Store(true)
	require.NoError(t, a.AwaitReady(t.Context()))
	assert.Equal(t, passed, a.outcomeWith(oldToken))

	issuer.Rotate()
	newToken := issuer.Token(a.audience, nil)
	eventually(t, func(collect *assert.CollectT) {
		answer, err := a.Call(t.Context(), http.MethodPost, "/mcp", newToken)
		require.NoError(collect, err)
		assert.Equal(collect, http.StatusOK, answer.Status)
	})
	assert.Equal(t, "401 bad-signature", a.outcomeWith(oldToken), "its key is withdrawn, though the token was cached")

	isUp.Store(false)
	assert.Equal(t, passed, a.outcomeWith(issuer.Token(a.audience, nil)), "the last keys outlast the issuer")
}

func TestAnIssuerUnderAPrivateCA(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA("private", testenv.Year)
	issuer := issuertest.New("")
	issuer.URL = serveTLS(t, ca.Issue("127.0.0.1", testenv.Year), issuer) + "/realms/agents"
	values := fmt.Sprintf("defaults: {auth: {issuer: %q}}", issuer.URL)
	r := newRelease(t, shared).up(values)

	untrusting := r.startAgent(agentPod())
	untrusting.awaitNoKeys("unknown authority", issuer.Token(untrusting.audience, nil))

	r.mustUpgrade(values, "--set-file", "defaults.auth.caBundle="+tempFile(t, string(ca.PEM())))
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, string(ca.PEM()), proxyConfigOf(t, pod).Issuer.CABundle)
	})
	a := r.startReadyAgent(agentPod())

	headers := a.headersAtTheApp(issuer.Token(a.audience, issuertest.Claims{"sub": "bob", "azp": "ui", "scope": "read"}))
	assert.Equal(t, "bob", headers.Get("X-Kagenti-Subject"))
	assert.Equal(t, "ui", headers.Get("X-Kagenti-Client"))
	assert.Equal(t, "read", headers.Get("X-Kagenti-Scopes"))
	assert.Equal(t, "401 wrong-issuer", a.outcomeWith(r.token(r.name, a.audience)), "the cluster is no longer an issuer")
}

func TestAWrongIssuerIsNeverReadyAndSaysWhy(t *testing.T) {
	t.Parallel()
	issuer, serverURL := serveIssuer(t)
	tests := []struct {
		name      string
		url       string
		wantCause string
	}{
		{name: "nothing listens", url: "http://" + testenv.FreeAddress(), wantCause: "connection refused"},
		// The server gives the realm's document for any path, and the document names the real issuer.
		{name: "another name than the issuer's own", url: serverURL + "/realms/typo", wantCause: issuer.URL},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := install(t, fmt.Sprintf("defaults: {auth: {issuer: %q}}", test.url))

			a := r.startAgent(agentPod())

			a.awaitNoKeys(test.wantCause, issuer.Token(a.audience, nil))
		})
	}
}

// The kubelet expands $(NAME) and $$ in a variable, and the proxy's configuration is one.
func TestAnAudienceWithDollarSigns(t *testing.T) {
	const audience = "a$(KUBERNETES_SERVICE_HOST)b$$c$(X)"
	r := install(t, fmt.Sprintf("defaults: {auth: {audience: %q}}", audience))

	a := r.startReadyAgent(agentPod())

	assert.Equal(t, passed, a.outcomeWith(r.token(r.name, audience)))
	assert.Equal(t, "401 wrong-audience", a.outcomeWith(r.token(r.name, "a127.0.0.1b$c$(X)")))
}

func TestPathsThatNeedNoToken(t *testing.T) {
	r := install(t, "")
	const refused = "401 no-token"

	r.subtest("by default", func(t *testing.T) {
		a := r.startReadyAgent(agentPod())
		assert.Equal(t, passed, a.outcome(http.MethodGet, "/healthz", ""))
		assert.Equal(t, passed, a.outcome(http.MethodGet, "/.well-known/agent-card.json", ""))
		assert.Equal(t, refused, a.outcome(http.MethodPost, "/healthz", ""))
		assert.Equal(t, refused, a.outcome(http.MethodGet, "/mcp/../healthz", ""))
	})
	r.subtest("with the bypass annotation", func(t *testing.T) {
		a := r.startReadyAgent(agentAnnotated("kagenti.io/inbound-bypass-paths", "/hooks/*"))
		assert.Equal(t, passed, a.outcome(http.MethodPost, "/hooks/git", ""))
		assert.Equal(t, passed, a.outcome(http.MethodGet, "/healthz", ""))
		assert.Equal(t, refused, a.outcome(http.MethodPost, "/hooks/..", ""))
		assert.Equal(t, refused, a.outcome(http.MethodPost, "/mcp", ""))
	})
	r.subtest("with no open paths", func(t *testing.T) {
		r.mustUpgrade("defaults: {auth: {openPaths: []}}")
		r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
			assert.Empty(t, proxyConfigOf(t, pod).OpenPaths)
		})
		a := r.startReadyAgent(agentPod())
		assert.Equal(t, refused, a.outcome(http.MethodGet, "/healthz", ""))
		assert.Equal(t, refused, a.outcome(http.MethodGet, "/.well-known/agent-card.json", ""))
		assert.Equal(t, passed, a.outcome(http.MethodGet, "/healthz", r.token(r.name, a.audience)))
	})
}

func TestAPodWithCredentialsTrustsItsNamespacesIssuer(t *testing.T) {
	r := install(t, "")
	issuer, keycloakURL := serveIssuer(t)
	// As on the platform, tokens name a public URL that the proxy cannot reach.
	publicURL := "http://" + testenv.FreeAddress() + "/realms/agents"
	tokenFor := func(audience string) string { return issuer.Token(audience, issuertest.Claims{"iss": publicURL}) }
	r.apply(credentialsSecret)
	r.kubectl("create", "configmap", "authbridge-config",
		"--from-literal=ISSUER="+publicURL,
		"--from-literal=KEYCLOAK_URL="+keycloakURL,
		"--from-literal=KEYCLOAK_REALM=agents")

	r.subtest("it accepts the client ID beside the audience", func(t *testing.T) {
		a := r.startReadyAgent(agentAnnotated(credentialsSecretAnnotation, "credentials"))
		assert.Equal(t, passed, a.outcomeWith(tokenFor("weather-agent")))
		assert.Equal(t, passed, a.outcomeWith(tokenFor(a.audience)))
		assert.Equal(t, "401 wrong-audience", a.outcomeWith(tokenFor("another-client")))
		assert.Equal(t, "401 wrong-issuer", a.outcomeWith(issuer.Token(a.audience, nil)))
	})
	r.subtest("it does not start beside routes with an unknown key", func(t *testing.T) {
		r.kubectl("create", "configmap", "authproxy-routes",
			"--from-literal=routes.yaml=- {host: tool, target_audience: tool, token_scope: tools}")
		a := r.startAgent(agentAnnotated(credentialsSecretAnnotation, "credentials"))
		require.ErrorContains(t, a.AwaitReady(t.Context()), "token_scope")
	})
}

func TestARewrittenProbeReachesTheAppAndOpensNoPath(t *testing.T) {
	r := install(t, "")
	for _, capture := range []string{"iptables", "port"} {
		r.subtest(capture, func(t *testing.T) {
			pod := agentAnnotated("kagenti.io/capture", capture)
			app := &pod.Spec.Containers[0]
			action := &corev1.HTTPGetAction{Path: "/health", Port: intstr.FromInt32(app.Ports[0].ContainerPort)}
			app.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: action}, TimeoutSeconds: 30}
			a := r.startReadyAgent(pod)

			answer, err := a.CheckLiveness(app.Name)

			require.NoError(t, err)
			assert.Equal(t, "ok\n", answer, "the app's own answer is JSON")
			assert.Equal(t, "401 no-token", a.outcome(http.MethodGet, "/health", ""))
		})
	}
}
