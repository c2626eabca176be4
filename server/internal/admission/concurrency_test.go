package admission

import (
	"bytes"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// testAgent is a Deployment whose name is in every part of its Pod's admission.
type testAgent struct {
	name    string
	refused bool
	review  string
}

// addTestAgent puts an agent's ReplicaSet and AgentRuntime in the cluster. Agents differ in size and sidecar settings.
func addTestAgent(cluster *fakeCluster, index int) testAgent {
	agent := testAgent{name: fmt.Sprintf("agent-%d", index), refused: index%5 == 0}
	cluster.controllers[agent.name+"-rs"] = &metav1.OwnerReference{
		APIVersion: "apps/v1",
		Kind:       "Deployment",
		Name:       agent.name,
	}
	cluster.agentRuntimes[agent.name] = &v1alpha1.AgentRuntime{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team1", Name: agent.name},
		Spec:       v1alpha1.AgentRuntimeSpec{Trace: v1alpha1.Trace{Endpoint: "http://" + agent.name + ":4317"}},
	}
	pod := fmt.Sprintf(`{
		"metadata": {
			"labels": {"kagenti.io/type": "agent"},
			"annotations": {"kagenti.io/inbound-ports-exclude": "%d", "padding": %q},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": %q, "controller": true}]
		},
		"spec": {"hostNetwork": %t, "containers": [{"name": %q}]}}`,
		5000+index%7, strings.Repeat("x", index*50), agent.name+"-rs", agent.refused, agent.name)
	agent.review = reviewWith(`"u1"`, `"`+agent.name+`"`, agentPod, pod)
	return agent
}

func (a testAgent) checkResponse(t *testing.T, recorder *httptest.ResponseRecorder) {
	response := decodeResponse(t, recorder)
	assert.EqualValues(t, a.name, response.UID)
	require.Equal(t, !a.refused, response.Allowed)
	if a.refused {
		assert.Contains(t, response.Result.Message, "[host-network]")
		return
	}
	pod := patchedPod(t, a.review, response)
	assert.NotEmpty(t, pod.Spec.InitContainers)
	assert.Equal(t, a.name, pod.Spec.ServiceAccountName)
	endpoint := corev1.EnvVar{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: "http://" + a.name + ":4317"}
	assert.Contains(t, pod.Spec.Containers[0].Env, endpoint)
}

// The handler shares pooled buffers between admissions, and the engine shares cached sidecars.
func TestConcurrentAdmissionsEachGetTheirOwnAnswer(t *testing.T) {
	const (
		agentCount = 30
		rounds     = 10
	)
	cluster := &fakeCluster{
		controllers:   map[string]*metav1.OwnerReference{},
		agentRuntimes: map[string]*v1alpha1.AgentRuntime{},
	}
	var agents []testAgent
	for i := range agentCount {
		agents = append(agents, addTestAgent(cluster, i))
	}
	var log bytes.Buffer
	handler := newTestHandler(t, createAccounts, cluster, &log)

	var responses [agentCount][rounds]*httptest.ResponseRecorder
	start := make(chan struct{})
	var clients sync.WaitGroup
	for i, agent := range agents {
		clients.Go(func() {
			<-start
			for round := range rounds {
				responses[i][round] = post(handler, names.InjectPath, agent.review)
			}
		})
	}
	close(start)
	clients.Wait()

	for i, agent := range agents {
		t.Run(agent.name, func(t *testing.T) {
			alone := post(newTestHandler(t, createAccounts, cluster, io.Discard), names.InjectPath, agent.review)
			agent.checkResponse(t, alone)
			for _, response := range responses[i] {
				assert.Equal(t, alone.Body.String(), response.Body.String())
			}
			assert.Equal(t, rounds, strings.Count(log.String(), `"uid":"`+agent.name+`"`))
		})
	}
}
