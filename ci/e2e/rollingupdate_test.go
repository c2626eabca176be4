//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// connectionFlag tells the doubles' load command how to connect.
type connectionFlag string

const (
	newConnections connectionFlag = "-keep-alive=false"
	// keptConnections stay on their Pod after it has left the Service.
	keptConnections connectionFlag = "-keep-alive=true"
)

// runRollingUpdateCases has one case without the proxy, which shows that the app loses no request by itself.
func (f *fixture) runRollingUpdateCases(t *testing.T, loads ...connectionFlag) {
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
			w.containerFields = outlivesItsEndpoint
			f.testRollingUpdate(t, w, loads)
		})
	}
}

// outlivesItsEndpoint keeps an app serving for as long as its Service sends it new connections.
const outlivesItsEndpoint = "readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 5}, " +
	"lifecycle: {preStop: {sleep: {seconds: 5}}},"

// testRollingUpdate sends POSTs, because a client would hide the failure of a GET by sending it again.
func (f *fixture) testRollingUpdate(t *testing.T, w workload, loads []connectionFlag) {
	n := f.newNamespace(t)
	agent := f.deploy(n, w)
	token := f.tokenFor(t, agent, defaultAudience(agent))
	oldPods := n.podNames()

	stops := map[connectionFlag]func() loadReport{}
	for _, connections := range loads {
		stops[connections] = f.caller.withFlags("-token="+token, "-size=1000", string(connections)).startLoad(t, agent.url)
	}
	require.NoError(t, n.kubectl("rollout", "restart", "deployment/"+w.name).Err)
	n.eventually(func(t *assert.CollectT) {
		for _, pod := range n.pods(t, w.name) {
			require.NotContains(t, oldPods, "pod/"+pod.Name)
		}
	})

	for connections, stop := range stops {
		report := stop()
		assert.Zero(t, report.Failed, "with %s: %s", connections, report.LastError)
	}
}
