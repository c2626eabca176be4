//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const authBridgeConfigAnnotation = "kagenti.io/authbridge-config"

// configWithoutChecks has no pipeline, so upstream's proxy would let every request in.
var configWithoutChecks = fmt.Sprintf(`{"mode": "proxy-sidecar", "listener": {"reverse_proxy_addr": ":%d", `+
	`"reverse_proxy_backend": %q}}`, inboundProxyPort, httpURL("127.0.0.1", appPort))

// proxySidecarFixture adds two tools, which report the token that they get.
type proxySidecarFixture struct {
	*fixture
	// The values route to the first, and a routes.yaml or an AgentRuntime may route to the second.
	valuesTool deployed
	fileTool   deployed
}

// TestProxySidecar runs upstream's own proxy.
func TestProxySidecar(t *testing.T) {
	profile := proxySidecarValues(t)
	f := &proxySidecarFixture{fixture: newFixture(newRelease(t, testenv.Helm4, defaultName))}
	f.release.baseValues = profile
	// The proxy fetches the keys only once, so the issuer must answer before any agent starts.
	f.startIssuer()
	f.valuesTool = f.plainApp
	f.fileTool = f.deploy(f.outside, workload{name: "file-tool", args: []string{"agent"}, port: appPort})

	// This comes first, so that no policy of the guard can be left over.
	t.Run("issuer of the namespace", f.testIssuerOfTheNamespace)

	f.release.upgrade(fmt.Sprintf(`
guard: {enabled: true}
defaults:
  auth:
    issuer: %q
    routes: [{host: %q, targetAudience: values-tool, tokenScopes: read write}]
`, f.issuer.url(), f.valuesTool.serviceIP))
	f.trustsIssuer = true

	t.Run("issuer in the values", func(t *testing.T) {
		f.runCasesOfBothProfiles(t)
		// This proxy does not ask callers to leave, so a connection that is kept alive outlasts the app.
		f.runRollingUpdateCases(t, newConnections)
		runInParallel(t, "bad tokens", func(t *testing.T) {
			f.assertBadTokensRefused(t, f.deploy(f.newNamespace(t), newAgent()))
		})
		runInParallel(t, "exchange by a route in the values", f.testRouteInValues)
		runInParallel(t, "exchange by a route in routes.yaml", f.testRouteInFile)
		runInParallel(t, "audiences and a route in an AgentRuntime", f.testAgentRuntime)
		runInParallel(t, "Job as root with credentials", f.testJobWithCredentials)
		runInParallel(t, "Pod with a configuration of its own", f.testOwnConfiguration)
		runInParallel(t, "status", f.testStatus)
	})
}

// proxySidecarValues chooses the profile, and the image that run.sh has provided.
func proxySidecarValues(t *testing.T) string {
	t.Helper()
	if os.Getenv("E2E_REAL_IMAGES") != "" {
		return "defaults: {profile: proxy-sidecar}"
	}
	require.NotEmpty(t, os.Getenv("E2E_AUTHBRIDGE"), "set E2E_AUTHBRIDGE to a build of upstream's proxy, or E2E_REAL_IMAGES=1")
	return fmt.Sprintf("defaults: {profile: proxy-sidecar, images: {authbridgeProxy: %q}}", testImage("authbridge-proxy"))
}

// testStatus shows that the grade is no worse than the proxy deserves.
func (f *proxySidecarFixture) testStatus(t *testing.T) {
	n := f.newNamespace(t)
	agent := f.deploy(n, newAgent())
	f.caller.reachAgent(t, agent.url+dottedPath, "")

	status, _, err := f.release.Status(t.Context(), "-n", n.name, "--probe")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"agent": "partial dotted-paths-open keys-never-refreshed"}, status.Protections())
}

func (f *proxySidecarFixture) testOwnConfiguration(t *testing.T) {
	w := newAgent()
	w.annotations = map[string]string{authBridgeConfigAnnotation: configWithoutChecks}
	agent := f.deploy(f.newNamespace(t), w)

	assert.Contains(t, agent.pod.Annotations[authBridgeConfigAnnotation], "jwt-validation")
	f.assertProtected(t, agent, defaultAudience(agent))
}

// testIssuerOfTheNamespace installs the chart with no issuer and no guard. It sets only an audience.
func (f *proxySidecarFixture) testIssuerOfTheNamespace(t *testing.T) {
	// The proxy has both variables, and must expand them in the issuer's settings but not here.
	const audience = "$ISSUER-${KEYCLOAK_REALM}"

	f.release.in(t).upgrade(fmt.Sprintf(`defaults: {auth: {audience: %q}}`, audience))
	n := f.newNamespace(t)
	n.apply(f.issuer.platformConfigMap())
	toolWorkload := newAgent()
	toolWorkload.name = "tool"
	toolWorkload.labels = map[string]string{"kagenti.io/type": "tool"}
	n.apply(toolWorkload.manifest()) // It starts while the agent does.
	agent := f.deploy(n, newAgent())
	tool := f.deploy(n, toolWorkload)
	valid := f.issuer.mint(t, url.Values{"issuer": {publicIssuer}, "audience": {audience}})

	t.Run("a dollar sign in the audience", func(t *testing.T) {
		expanded := f.issuer.mint(t, url.Values{"issuer": {publicIssuer}, "audience": {publicIssuer + "-" + issuerRealm}})
		otherIssuer := f.issuer.tokenFor(t, audience)
		f.caller.assertUnauthorized(t, agent.url, "")
		f.caller.reachAgent(t, agent.url, valid)
		f.caller.assertUnauthorized(t, agent.url, expanded)
		f.caller.assertUnauthorized(t, agent.url, otherIssuer)
	})
	t.Run("a tool is protected", func(t *testing.T) {
		f.caller.assertUnauthorized(t, tool.url, "")
		f.caller.reachAgent(t, tool.url, valid)
	})
	t.Run("no edit of a running Pod turns its check off", func(t *testing.T) {
		pod := "pod/" + agent.pod.Name
		changed := n.kubectl("annotate", pod, "--overwrite", authBridgeConfigAnnotation+"="+configWithoutChecks)
		require.ErrorContains(t, changed.Err, "[proxy-config-changed]")
		removed := n.kubectl("annotate", pod, authBridgeConfigAnnotation+"-")
		require.ErrorContains(t, removed.Err, "[proxy-config-changed]")

		f.caller.assertUnauthorized(t, agent.url, "")
		f.caller.reachAgent(t, agent.url, valid)
	})
}
