//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The test issuer lets this client exchange tokens.
const (
	clientID     = "agent-client"
	clientSecret = "agent-secret"
)

// proxySidecarFixture is what the tests of running agents share: a release, and Pods without sidecars around the agents.
type proxySidecarFixture struct {
	release *release
	issuer  testIssuer
	// caller is in another Pod and another namespace than the agents.
	caller caller
	// These report the token that they get. The values route to the first, and a routes.yaml may route to the second.
	valuesTool deployed
	fileTool   deployed
}

// newProxySidecarFixture starts the issuer and the tools. The chart comes later, since its values hold their addresses.
func newProxySidecarFixture(t *testing.T) *proxySidecarFixture {
	t.Helper()
	r := newRelease(t, testenv.Helm4, defaultName)
	n := newNamespace(t, r.Cluster, nil)

	issuerWorkload := workload{
		name: "issuer",
		args: []string{"issuer", "-client-id=" + clientID, "-client-secret=" + clientSecret},
		port: issuerPort,
	}
	valuesTool := workload{name: "values-tool", args: []string{"agent"}, port: appPort}
	fileTool := workload{name: "file-tool", args: []string{"agent"}, port: appPort}
	n.apply(issuerWorkload.manifest() + valuesTool.manifest() + fileTool.manifest())

	f := &proxySidecarFixture{release: r, valuesTool: n.await(valuesTool), fileTool: n.await(fileTool)}
	issuer := n.await(issuerWorkload)
	f.caller = n.callerIn(f.valuesTool.pod)
	f.issuer = testIssuer{caller: f.caller, host: issuer.serviceIP}

	// The real proxy fetches the keys only once, so the issuer must answer before any agent starts.
	n.eventually(func(t *assert.CollectT) {
		require.NotEmpty(t, f.issuer.tokenFor(t, "anyone"))
		f.caller.reachAgent(t, f.fileTool.url, "")
		n.callerIn(f.fileTool.pod).reachAgent(t, f.valuesTool.url, "")
	})
	return f
}

func (f *proxySidecarFixture) newNamespace(t *testing.T) *namespace {
	t.Helper()
	return newNamespace(t, f.release.Cluster, nil)
}

// newAgent returns a workload that asks for the sidecars, with the given flags for the agent's double.
func newAgent(flags ...string) workload {
	return workload{name: "agent", labels: agentLabels, args: append([]string{"agent"}, flags...), port: appPort}
}

// deploy returns once the agent answers through its Service.
func (f *proxySidecarFixture) deploy(n *namespace, w workload) deployed {
	n.t.Helper()
	n.apply(w.manifest())
	agent := n.await(w)
	n.eventually(func(t *assert.CollectT) {
		f.caller.reachAgent(t, agent.url+"/healthz", "")
	})
	return agent
}

// defaultAudience is what an agent without credentials accepts.
func defaultAudience(agent deployed) string {
	return fmt.Sprintf("%s/%s", agent.pod.Namespace, agent.pod.Labels["app"])
}

// assertProtected checks the answers to no token, a valid one, one for another audience, and a health check.
// It returns what the agent saw of the valid request.
func (f *proxySidecarFixture) assertProtected(t *testing.T, agent deployed, audience string) agentReport {
	t.Helper()
	f.caller.assertUnauthorized(t, agent.url, "")

	token := f.issuer.tokenFor(t, audience)
	report := f.caller.reachAgent(t, agent.url, token)
	assert.Equal(t, token, report.Token)

	f.caller.assertUnauthorized(t, agent.url, f.issuer.tokenFor(t, "another-audience"))
	f.caller.reachAgent(t, agent.url+"/healthz", "")
	return report
}

// assertClosed checks that a port answers neither through the Service nor at the Pod's address.
func (f *proxySidecarFixture) assertClosed(t *testing.T, agent deployed, port int) {
	t.Helper()
	f.caller.assertNoAnswer(t, httpURL(agent.serviceIP, port))
	f.caller.assertNoAnswer(t, httpURL(agent.pod.Status.PodIP, port))
}
