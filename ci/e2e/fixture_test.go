//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The test issuer lets this client exchange tokens.
const (
	clientID     = "agent-client"
	clientSecret = "agent-secret"
)

// credentialsSecret has a dot in its name, which the name of a volume may not have.
const credentialsSecret = `---
apiVersion: v1
kind: Secret
metadata: {name: client.v1}
stringData: {client-id.txt: ` + clientID + `, client-secret.txt: ` + clientSecret + `}
`

const credentialsAnnotation = "kagenti.io/keycloak-client-credentials-secret-name"

var credentialsAnnotations = map[string]string{credentialsAnnotation: "client.v1"}

// dottedPath is an open path to a proxy that cleans it, and another path to some apps.
const dottedPath = "/mcp/../healthz"

// fixture is what the tests of running agents share: a release, and Pods without sidecars around the agents.
type fixture struct {
	release *release
	// outside is the namespace of those Pods.
	outside  *namespace
	plainApp deployed
	// caller is in the Pod of plainApp.
	caller caller
	// issuer has an address from the start, and answers after startIssuer.
	issuer testIssuer
	// trustsIssuer says that the values name that issuer. Otherwise agents take ServiceAccount tokens.
	trustsIssuer bool
}

// newFixture installs no chart, since the values may need the addresses of the fixture's Services.
func newFixture(r *release) *fixture {
	r.t.Helper()
	n := newNamespace(r.t, r.Cluster, nil)
	app := workload{name: "app", args: []string{"agent"}, port: appPort}
	n.apply(app.manifest() + newIssuer().service())

	f := &fixture{release: r, outside: n, plainApp: n.await(app)}
	f.caller = n.callerIn(f.plainApp.pod)
	f.issuer = testIssuer{caller: f.caller, host: n.serviceIP(newIssuer().name)}
	return f
}

// newIssuer returns the workload of the issuer's double, with the given further flags.
func newIssuer(flags ...string) workload {
	args := append([]string{"issuer", "-client-id=" + clientID, "-client-secret=" + clientSecret}, flags...)
	return workload{name: "issuer", args: args, port: issuerPort}
}

// startIssuer returns once the issuer answers through its Service.
func (f *fixture) startIssuer(flags ...string) {
	f.outside.t.Helper()
	f.outside.apply(newIssuer(flags...).deployment())
	f.outside.eventually(func(t *assert.CollectT) {
		require.NotEmpty(t, f.issuer.tokenFor(t, "anyone"))
	})
}

// publicIssuer is the issuer's name in platformConfigMap. As on the platform, Pods cannot reach it there.
const publicIssuer = "https://keycloak.example/realms/" + issuerRealm

// platformConfigMap names the issuer for the agents of one namespace.
func (i testIssuer) platformConfigMap() string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata: {name: authbridge-config}
data: {ISSUER: %q, KEYCLOAK_URL: %q, KEYCLOAK_REALM: %q}
`, publicIssuer, httpURL(i.host, issuerPort), issuerRealm)
}

func (f *fixture) newNamespace(t *testing.T) *namespace {
	t.Helper()
	return newNamespace(t, f.release.Cluster, nil)
}

// newAgent returns a workload that asks for the sidecars, with the given flags for the agent's double.
func newAgent(flags ...string) workload {
	return workload{name: "agent", labels: agentLabels, args: append([]string{"agent"}, flags...), port: appPort}
}

// deploy returns once the agent answers through its Service.
func (f *fixture) deploy(n *namespace, w workload) deployed {
	n.t.Helper()
	n.apply(w.manifest())
	return f.awaitAnswer(n, w)
}

// awaitAnswer is deploy for a workload that was applied.
func (f *fixture) awaitAnswer(n *namespace, w workload) deployed {
	n.t.Helper()
	agent := n.await(w)
	n.eventually(func(t *assert.CollectT) {
		result := f.caller.request(t, agent.url+"/healthz", "")
		require.Equal(t, http.StatusOK, result.Status, "%+v", result)
	})
	return agent
}

// awaitInjectionOf waits until every replica of the server gives the namespace's agents a Pod with that text.
func (n *namespace) awaitInjectionOf(t *testing.T, text string) {
	t.Helper()
	inSubtest := *n
	inSubtest.t = t
	inSubtest.eventually(func(t *assert.CollectT) {
		for range steadyInjections {
			output := n.kubectl("run", "try", "--image=app", "--labels=kagenti.io/type=agent", "--port=8000",
				"--dry-run=server", "--output=json")
			require.Contains(t, output.Stdout, text)
		}
	})
}

// defaultAudience is what an agent without credentials accepts.
func defaultAudience(agent deployed) string {
	return fmt.Sprintf("%s/%s", agent.pod.Namespace, agent.pod.Labels["app"])
}

// serviceAccountToken returns a token of the namespace's default ServiceAccount.
func (f *fixture) serviceAccountToken(t *testing.T, namespace, audience string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	response, err := f.release.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), "default", request, metav1.CreateOptions{})
	require.NoError(t, err)
	return response.Status.Token
}

// tokenFor returns a token from the issuer that the agent trusts.
func (f *fixture) tokenFor(t *testing.T, agent deployed, audience string) string {
	t.Helper()
	if f.trustsIssuer {
		return f.issuer.tokenFor(t, audience)
	}
	return f.serviceAccountToken(t, agent.pod.Namespace, audience)
}

// assertProtected checks the answers to no token, a valid one, one for another audience, and a health check.
// It returns what the agent saw of the valid request.
func (f *fixture) assertProtected(t *testing.T, agent deployed, audience string) agentReport {
	t.Helper()
	f.caller.assertUnauthorized(t, agent.url, "")

	token := f.tokenFor(t, agent, audience)
	report := f.caller.reachAgent(t, agent.url, token)
	assert.Equal(t, token, report.Token)

	f.caller.assertUnauthorized(t, agent.url, f.tokenFor(t, agent, "another-audience"))
	f.caller.reachAgent(t, agent.url+"/healthz", "")
	return report
}

// assertClosed checks that a port answers neither through the Service nor at the Pod's address.
func (f *fixture) assertClosed(t *testing.T, agent deployed, port int) {
	t.Helper()
	f.caller.assertNoAnswer(t, httpURL(agent.serviceIP, port))
	f.caller.assertNoAnswer(t, httpURL(agent.pod.Status.PodIP, port))
}
