//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runRollingUpdateCases updates one Deployment without the proxy, which shows that the app loses no request by itself.
func (f *fixture) runRollingUpdateCases(t *testing.T) {
	tests := []struct {
		name        string
		labels      map[string]string
		annotations map[string]string
	}{
		{name: "no proxy"},
		{name: "native sidecar", labels: agentLabels},
		{name: "ordinary sidecar", labels: agentLabels, annotations: map[string]string{"kagenti.io/native-sidecars": "false"}},
		{name: "port capture", labels: agentLabels, annotations: map[string]string{"kagenti.io/capture": "port"}},
	}
	for _, test := range tests {
		runInParallel(t, "rolling update with "+test.name, func(t *testing.T) {
			w := newAgent("-linger=3s")
			w.labels = test.labels
			w.annotations = test.annotations
			w.replicas = 2
			w.probes = outlivesItsEndpoint
			f.testRollingUpdate(t, w)
		})
	}
}

// outlivesItsEndpoint keeps an app serving for as long as its Service sends it new connections.
const outlivesItsEndpoint = "readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 5}, " +
	"lifecycle: {preStop: {sleep: {seconds: 5}}},"

// testRollingUpdate sends POSTs, because a client would hide the failure of a GET by sending it again.
// A connection that is kept alive stays on its Pod after the Pod has left the Service.
func (f *fixture) testRollingUpdate(t *testing.T, w workload) {
	n := f.newNamespace(t)
	agent := f.deploy(n, w)
	token := "-token=" + f.tokenFor(t, agent, defaultAudience(agent))
	oldPods := n.podNames()

	update := func() {
		require.NoError(t, n.kubectl("rollout", "restart", "deployment/"+w.name).Err)
		n.eventually(func(t *assert.CollectT) {
			for _, pod := range n.pods(t, w.name) {
				require.NotContains(t, oldPods, "pod/"+pod.Name)
			}
		})
	}
	var keptAlive loadReport
	newConnections := f.caller.withFlags(token, "-size=1000").underLoad(t, agent.url, func() {
		keptAlive = f.caller.withFlags(token, "-size=1000", "-keep-alive").underLoad(t, agent.url, update)
	})

	assert.Zero(t, newConnections.Failed, "on new connections: %s", newConnections.LastError)
	assert.Zero(t, keptAlive.Failed, "on connections that are kept alive: %s", keptAlive.LastError)
}
