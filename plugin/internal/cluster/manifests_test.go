package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestFromManifests(t *testing.T) {
	s := FromManifests(parseObjects(t,
		namespace("hooks", "team: platform"),
		webhookConfiguration("name: b", viaService),
		webhookConfiguration("name: a", viaService),
		webhookConfiguration("name: c", `url: "https://hook.example"`),
		serverService,
		object("apps/v1", "Deployment", "name: server", template("app: server")),
		object("apps/v1", "ReplicaSet", "name: server-1, "+ownedByDeployment, template("app: server")),
		object("apps/v1", "Deployment", "name: other", template("app: other")),
		object("v1", "ServiceAccount", "name: account", ""),
		agentRuntime("weather", "apps/v1", "Deployment", "identiy: {}"),
	), "hooks")
	require.Empty(t, s.Problems)
	require.Len(t, s.Webhooks, 3)

	t.Run("webhooks are in call order, and have no namespace", func(t *testing.T) {
		assert.Equal(t, "a/hook", s.Webhooks[0].ID())
		assert.Equal(t, "b/hook", s.Webhooks[1].ID())
		assert.Empty(t, s.Webhooks[0].Configuration.GetNamespace())
	})
	t.Run("webhooks share the backend of their Service", func(t *testing.T) {
		assert.Same(t, s.Webhooks[0].Backend, s.Webhooks[1].Backend)
		assert.Equal(t, []string{"Deployment/server"}, namesOf(s.Webhooks[0].Backend.Workloads))
		assert.Equal(t, "https", s.Webhooks[0].ServicePort().Name)
		assert.Equal(t, []string{"hooks"}, s.ServiceNamespaces)
	})
	t.Run("a URL has no backend", func(t *testing.T) {
		assert.Nil(t, s.Webhooks[2].Backend)
		assert.Nil(t, s.Webhooks[2].ServicePort())
	})
	t.Run("the engine gets its inputs", func(t *testing.T) {
		assert.Equal(t, []string{"Deployment/server", "ReplicaSet/server-1", "Deployment/other"}, namesOf(s.Workloads))
		assert.Equal(t, "owner", s.Owners[s.Workloads[1].Key].Name)
		assert.Contains(t, s.Accounts, types.NamespacedName{Namespace: "hooks", Name: "account"})
		assert.Len(t, s.Runtimes, 1)
		assert.Len(t, s.RuntimeObjects, 1)
	})
	t.Run("only a Namespace in the input has known labels", func(t *testing.T) {
		known := webhooks.Labels{Set: labels.Set{"team": "platform", corev1.LabelMetadataName: "hooks"}}
		assert.Equal(t, known, s.NamespaceLabels("hooks"))
		partial := webhooks.Labels{Set: labels.Set{corev1.LabelMetadataName: "other"}, Partial: true}
		assert.Equal(t, partial, s.NamespaceLabels("other"))
	})
}

func TestFromManifestsReportsMalformedObjects(t *testing.T) {
	tests := []struct {
		name   string
		object string
	}{
		{name: "Service", object: object("v1", "Service", "name: a", "spec: {ports: many}")},
		{name: "AgentRuntime", object: agentRuntime("a", "apps/v1", "Deployment", "type: [agent]")},
		{name: "policy", object: object(webhooks.Group+"/v1", policyKind.Kind, "name: a", "spec: {failurePolicy: []}")},
		{name: "workload", object: object("apps/v1", "Deployment", "name: a", template("replicas: 1"))},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := FromManifests(parseObjects(t, test.object), "default")
			assert.Equal(t, []codes.Code{codes.UnreadableInput}, codesOf(s.Problems))
		})
	}
}
