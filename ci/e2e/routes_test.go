//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runRouteCases has the outbound cases that need a kubelet, with the cluster as the issuer.
func (f *fixture) runRouteCases(t *testing.T) {
	runInParallel(t, "call as the app starts", f.testFirstCall)
	runInParallel(t, "each name of a Service", f.testServiceNames)
	runInParallel(t, "company proxy in envFrom", f.testCompanyProxy)
}

// deployToolFor starts a tool that lets in one ServiceAccount. It returns the spec.auth of a caller with a route to it.
func (f *fixture) deployToolFor(n *namespace, account string) (auth string) {
	n.t.Helper()
	w := newAgent()
	w.name = "tool"
	w.auth = fmt.Sprintf("{inbound: {allow: [{serviceAccounts: [%s/%s]}]}}", n.name, account)
	tool := f.deploy(n, w)
	return fmt.Sprintf("{outbound: [{destination: {host: tool}, audiences: [%s]}]}", defaultAudience(tool))
}

func (n *namespace) subjectOf(account string) string {
	return "system:serviceaccount:" + n.name + ":" + account
}

// testFirstCall has an app that calls the tool at once and never again, so its proxy must already listen.
func (f *fixture) testFirstCall(t *testing.T) {
	for name, isNative := range map[string]bool{"native": true, "ordinary": false} {
		runInParallel(t, name+" sidecar", func(t *testing.T) {
			n := f.newNamespace(t)
			auth := f.deployToolFor(n, "default")
			n.apply(agentRuntime("v1", "Pod", "agent", auth))
			pod := fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: agent
  labels: {app: agent, kagenti.io/type: agent}
  annotations: {%s: "true", kagenti.io/native-sidecars: "%t"}
spec:
  restartPolicy: Never
  containers: [{name: app, image: %q, args: [request, %q]}]
`, requireAuth, isNative, testImage("app"), httpURL("tool", appPort))
			// The webhook refuses the Pod until it has seen the AgentRuntime, and no controller tries again for us.
			n.eventually(func(collect *assert.CollectT) {
				_, err := n.cluster.Apply(t.Context(), n.name, pod)
				require.NoError(collect, err)
			})
			n.eventually(func(t *assert.CollectT) {
				require.NotEmpty(t, n.kubectl("logs", "agent", "--container=app").Stdout)
			})

			started := n.pod(t, "agent")
			require.Equal(t, isNative, containerNamed(t, &started, "authbridge-proxy").RestartPolicy != nil)
			assert.Equal(t, n.subjectOf("default"), printedReport(t, n.kubectl("logs", "agent", "--container=app").Stdout).Subject)
		})
	}
}

// printedReport decodes the log of an app that made one request, which must have reached an agent's double.
func printedReport(t *testing.T, log string) agentReport {
	t.Helper()
	var result outcome
	require.NoError(t, json.Unmarshal([]byte(log), &result), log)
	require.Equal(t, http.StatusOK, result.Status, log)
	var report agentReport
	require.NoError(t, json.Unmarshal([]byte(result.Body), &report), log)
	return report
}

func (f *fixture) testServiceNames(t *testing.T) {
	n := f.newNamespace(t)
	w := newAgent()
	w.auth = f.deployToolFor(n, w.name)
	app := n.callerIn(f.deploy(n, w).pod)

	service := "tool." + n.name
	for _, host := range []string{"tool", "TOOL", service, service + ".svc", service + ".svc.cluster.local", service + ".svc.cluster.local."} {
		assert.Equal(t, n.subjectOf(w.name), app.reachAgent(t, httpURL(host, appPort), "").Subject, host)
	}

	other := f.newNamespace(t)
	f.deploy(other, workload{name: "tool", args: []string{"agent"}, port: appPort})
	arrived := app.reachAgent(t, httpURL("tool."+other.name, appPort), "")
	assert.Empty(t, arrived.Token, "a Service of that name in another namespace has no route")
}

// testCompanyProxy has an agent's double as that proxy. It answers each call itself, so its address shows the way.
func (f *fixture) testCompanyProxy(t *testing.T) {
	n := f.newNamespace(t)
	n.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: company-proxy}
data: {HTTP_PROXY: %q, NO_PROXY: .svc}
`, f.plainApp.url))
	w := newAgent()
	w.containerFields = "envFrom: [{configMapRef: {name: company-proxy}}],"
	w.auth = f.deployToolFor(n, w.name)
	agent := f.deploy(n, w)
	app := n.callerIn(agent.pod)
	const partner = "http://partner.example"

	arrived := app.reachAgent(t, partner, "api-key")
	assert.Equal(t, hostPort(f.plainApp.pod.Status.PodIP, appPort), arrived.Address)
	assert.Equal(t, "api-key", arrived.Token)

	arrived = app.reachAgent(t, partner, f.serviceAccountToken(t, n.name, defaultAudience(agent)))
	assert.Empty(t, arrived.Token, "a caller's token goes to no host without a route")

	arrived = app.reachAgent(t, httpURL("tool."+n.name+".svc", appPort), "")
	assert.Equal(t, n.subjectOf(w.name), arrived.Subject, "NO_PROXY skips the company's proxy, and not the route")
}
