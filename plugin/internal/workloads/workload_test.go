package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

const agentTemplate = "{metadata: {labels: {kagenti.io/type: agent}}, spec: {containers: [{name: app, image: app}]}}"

// parseObjects reads YAML documents, and puts each object in the namespace team1.
func parseObjects(t *testing.T, manifest string) []manifests.Object {
	t.Helper()
	var input manifests.Input
	input.Add("test.yaml", []byte(manifest))
	require.Empty(t, input.Problems)
	for _, object := range input.Objects {
		object.SetNamespace("team1")
	}
	return input.Objects
}

func parseWorkload(t *testing.T, manifest string) *Workload {
	t.Helper()
	var problems finding.List
	workload := From(parseObjects(t, manifest)[0], &problems)
	require.Empty(t, problems)
	require.NotNil(t, workload)
	return workload
}

// object returns the manifest of an object named "a".
func object(apiVersion, kind, fields string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: a}, " + fields + "}"
}

func deployment(template string) string {
	return object("apps/v1", "Deployment", "spec: {template: "+template+"}")
}

func TestFromFindsTheTemplate(t *testing.T) {
	tests := []struct {
		name     string
		manifest string
		wantPath []string
	}{
		{
			name:     "Pod",
			manifest: object("v1", "Pod", "spec: {containers: [{name: app, image: app}]}"),
		},
		{
			name:     "Deployment",
			manifest: deployment(agentTemplate),
			wantPath: []string{"spec", "template"},
		},
		{
			name:     "CronJob",
			manifest: object("batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: "+agentTemplate+"}}}"),
			wantPath: []string{"spec", "jobTemplate", "spec", "template"},
		},
		{
			name:     "Sandbox",
			manifest: object("agents.x-k8s.io/v1alpha1", "Sandbox", "spec: {podTemplate: "+agentTemplate+"}"),
			wantPath: []string{"spec", "podTemplate"},
		},
		{
			name:     "ScaledJob",
			manifest: object("keda.sh/v1alpha1", "ScaledJob", "spec: {jobTargetRef: {template: "+agentTemplate+"}}"),
			wantPath: []string{"spec", "jobTargetRef", "template"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			workload := parseWorkload(t, test.manifest)
			assert.Equal(t, test.wantPath, workload.TemplatePath)
			assert.Equal(t, test.name+" team1/a", workload.Subject().Object)
			assert.Equal(t, "team1", workload.Pod.Namespace)
			assert.Equal(t, "app", workload.Pod.Spec.Containers[0].Name)
		})
	}
}

func TestFromReturnsNil(t *testing.T) {
	tests := []struct {
		name         string
		manifest     string
		wantProblems int
	}{
		{name: "no template", manifest: object("v1", "ConfigMap", "data: {a: b}")},
		{name: "a Pod without containers", manifest: object("v1", "Pod", "spec: {}")},
		{name: "a broken template", manifest: deployment("{spec: {containers: text}}"), wantProblems: 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var problems finding.List
			assert.Nil(t, From(parseObjects(t, test.manifest)[0], &problems))
			assert.Len(t, problems, test.wantProblems)
		})
	}
}

func TestReplicas(t *testing.T) {
	tests := []struct {
		name      string
		kind      string
		fields    string
		wantCount int
		wantFixed bool
	}{
		{name: "set", kind: "Deployment", fields: "replicas: 3, ", wantCount: 3, wantFixed: true},
		{name: "zero", kind: "Deployment", fields: "replicas: 0, ", wantCount: 0, wantFixed: true},
		{name: "defaulted", kind: "StatefulSet", wantCount: 1, wantFixed: true},
		{name: "one on each node", kind: "DaemonSet", wantCount: 1, wantFixed: false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			manifest := object("apps/v1", test.kind, "spec: {"+test.fields+"template: "+agentTemplate+"}")
			count, fixed := parseWorkload(t, manifest).Replicas()
			assert.Equal(t, test.wantCount, count)
			assert.Equal(t, test.wantFixed, fixed)
		})
	}
}

func TestChainStartsAtTheController(t *testing.T) {
	replicaSet := parseWorkload(t, `
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: a-1
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: a, controller: true}]
spec: {template: `+agentTemplate+`}`)

	owners := replicaSet.Chain()

	assert.Equal(t, []owner.Link{
		{Group: "apps", Kind: "Deployment", Name: "a"},
		{Group: "apps", Kind: "ReplicaSet", Name: "a-1"},
	}, owners.Chain)
	assert.Equal(t, "a", owners.Controller.Name)
}
