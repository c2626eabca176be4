package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestManifestsAreNumbered(t *testing.T) {
	tests := []struct {
		kind     string
		manifest func(number int) string
		wantName string
	}{
		{kind: "AgentRuntime", manifest: agentRuntimeManifest, wantName: "agent-7"},
		{kind: "Deployment", manifest: deploymentManifest, wantName: "agent-7"},
		{kind: "ReplicaSet", manifest: replicaSetManifest, wantName: "agent-7"},
		{kind: "MutatingWebhookConfiguration", manifest: otherWebhookManifest, wantName: "injector-7"},
	}
	for _, test := range tests {
		t.Run(test.kind, func(t *testing.T) {
			objects, err := testenv.ParseManifest(test.manifest(7))
			require.NoError(t, err)
			require.Len(t, objects, 1)
			assert.Equal(t, test.kind, objects[0].GetKind())
			assert.Equal(t, test.wantName, objects[0].GetName())
		})
	}
}

func TestScaledDeploymentIsAnAgentWithThatManyReplicas(t *testing.T) {
	var deployment appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict([]byte(scaledDeploymentManifest(7, 1000)), &deployment))

	assert.Equal(t, new(int32(1000)), deployment.Spec.Replicas)
	assert.Equal(t, map[string]string{"app": "agent-7"}, deployment.Spec.Selector.MatchLabels)
	assert.Equal(t, map[string]string{"app": "agent-7", "kagenti.io/type": "agent"}, deployment.Spec.Template.Labels)
}
