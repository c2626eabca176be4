package cluster

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

func TestReadAgents(t *testing.T) {
	const labelled = "labels: {" + agentLabel + "}"
	agent := template(agentLabel)
	reader := fakeCluster{objects: healthyInstall(
		namespace("empty", `kagenti-enabled: "true"`),
		namespace("unrelated", ""),
		object("apps/v1", "Deployment", "namespace: team1, name: weather", agent),
		object("apps/v1", "Deployment", "namespace: team1, name: plain", template("")),
		object("apps/v1", "Deployment", "namespace: team1, name: typo", template("kagenti.io/type: agnet")),
		object("apps/v1", "ReplicaSet", "namespace: team2, name: owner-1, "+ownedByDeployment, ""),
		object("batch/v1", "Job", "namespace: team1, name: running", agent),
		object("batch/v1", "Job", "namespace: team1, name: done", agent+", status: {conditions: [{type: Complete}]}"),
		object("batch/v1", "Job", "namespace: team1, name: owned, "+ownedByDeployment, agent),
		object("example.com/v1", "Widget", "namespace: team1, name: custom", agent),
		object("example.com/v1", "Widget", "namespace: team1, name: opaque", ""),
		object("example.com/v1", "Widget", "namespace: team1, name: untargeted", agent),
		agentRuntime("plain", "apps/v1", "Deployment", "identiy: {}"),
		agentRuntime("custom", "example.com/v1", "Widget", ""),
		agentRuntime("opaque", "example.com/v1", "Widget", ""),
		agentRuntime("lost", "unserved.example/v1", "Gadget", ""),
		object("v1", "Pod", "namespace: team2, name: running, "+labelled, "status: {phase: Running}"),
		object("v1", "Pod", "namespace: team2, name: ended, "+labelled, "status: {phase: Succeeded}"),
		object("v1", "Pod", "namespace: team2, name: plain", ""),
		object("v1", "ServiceAccount", "namespace: team1, name: weather", ""),
		object("v1", "ServiceAccount", "namespace: unrelated, name: default", ""),
	)}.connect(t)
	require.NoError(t, reader.readInstall("", ""))
	reader.readAgents(metav1.NamespaceAll)
	require.Empty(t, reader.Unread)

	t.Run("workloads are labelled, and will make Pods", func(t *testing.T) {
		assert.Equal(t, []string{"Deployment/weather", "Job/running", "Widget/custom"}, namesOf(reader.Workloads))
	})
	t.Run("Pods are labelled, and have not ended", func(t *testing.T) {
		require.Len(t, reader.Pods, 1)
		assert.Equal(t, "running", reader.Pods[0].Name)
	})
	t.Run("the controllers of the Pods' owners are known", func(t *testing.T) {
		key := workloads.Key{Namespace: "team2", Link: owner.Link{Group: "apps", Kind: "ReplicaSet", Name: "owner-1"}}
		require.Contains(t, reader.Owners, key)
		assert.Equal(t, "owner", reader.Owners[key].Name)
	})
	t.Run("targets exist, with or without a template", func(t *testing.T) {
		hasTemplate := map[string]bool{}
		for key, workload := range reader.Targets {
			hasTemplate[key.Name] = workload != nil
		}
		assert.Equal(t, map[string]bool{"plain": true, "custom": true, "opaque": false}, hasTemplate)
	})
	t.Run("typos are found", func(t *testing.T) {
		require.Len(t, reader.Suspects, 1)
		assert.NotEmpty(t, reader.Suspects[0].TypeLabelTypos())
		assert.NotEmpty(t, reader.RuntimeObjects)
	})
	t.Run("ServiceAccounts are read in the agents' namespaces", func(t *testing.T) {
		assert.Equal(t, []string{"empty", "team1", "team2"}, reader.AgentNamespaces())
		want := []types.NamespacedName{{Namespace: "team1", Name: "weather"}}
		assert.Equal(t, want, slices.Collect(maps.Keys(reader.Accounts)))
	})
}

func TestReadAgentsOfOneNamespace(t *testing.T) {
	reader := fakeCluster{objects: []string{
		object("apps/v1", "Deployment", "namespace: team1, name: weather", template(agentLabel)),
		object("apps/v1", "ReplicaSet", "namespace: team1, name: weather-1", ""),
		object("apps/v1", "Deployment", "namespace: team2, name: news", template(agentLabel)),
	}}.connect(t)
	reader.readAgents("team1")

	assert.Equal(t, []string{"Deployment/weather"}, namesOf(reader.Workloads))
	assert.Len(t, reader.Owners, 1, "owners are read even if no Pod is labelled")
}

func TestReadAgentsFollowsAPodThroughThePodThatOwnsIt(t *testing.T) {
	const ownedByDriver = "ownerReferences: [{apiVersion: v1, kind: Pod, name: driver, controller: true}]"
	for _, driverLabels := range []string{"", agentLabel} {
		reader := fakeCluster{objects: []string{
			object("v1", "Pod", "namespace: team1, name: a-worker, labels: {"+agentLabel+"}, "+ownedByDriver, ""),
			object("v1", "Pod", "namespace: team1, name: driver, labels: {"+driverLabels+"}, "+ownedByDeployment, ""),
		}}.connect(t)
		reader.readAgents("team1")

		require.Equal(t, "a-worker", reader.Pods[0].Name)
		assert.Equal(t, "Deployment/owner", reader.Owners.Top(reader.Pods[0]).String())
	}
}

func TestReadAgentsTakesWhatRequiresAuthWithoutALabel(t *testing.T) {
	const required = `annotations: {kagenti.io/require-auth: "true"}`
	reader := fakeCluster{objects: healthyInstall(
		object("apps/v1", "Deployment", "namespace: team1, name: tool",
			"spec: {template: {metadata: {"+required+"}, spec: {containers: [{name: app}]}}}"),
		object("v1", "Pod", "namespace: team2, name: bare, "+required, "status: {phase: Running}"),
		object("v1", "Pod", "namespace: team2, name: plain", "status: {phase: Running}"),
	)}.connect(t)
	reader.readAgents(metav1.NamespaceAll)

	assert.Equal(t, []string{"Deployment/tool"}, namesOf(reader.Workloads))
	require.Len(t, reader.Pods, 1)
	assert.Equal(t, "bare", reader.Pods[0].Name)
}

func TestAMislabelledPodWithoutAControllerIsFound(t *testing.T) {
	const dotted = "labels: {kagenti.io.type: agent}"
	reader := fakeCluster{objects: []string{
		object("v1", "Pod", "namespace: team1, name: bare, "+dotted, ""),
		object("v1", "Pod", "namespace: team1, name: owned, "+dotted+", "+ownedByDeployment, ""),
		object("v1", "Pod", "namespace: team1, name: plain", ""),
	}}.connect(t)
	reader.readAgents(metav1.NamespaceAll)

	require.Len(t, reader.Suspects, 1)
	assert.Equal(t, "Pod team1/bare", reader.Suspects[0].Subject().Object)
}
