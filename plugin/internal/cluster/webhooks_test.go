package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

func TestReadWebhooks(t *testing.T) {
	reader := fakeCluster{objects: []string{
		object(webhooks.Group+"/v1", webhooks.ValidatingKind, "name: a", "webhooks: [{name: hook}]"),
		webhookConfiguration("name: d", viaService),
		webhookConfiguration("name: c", viaService),
		webhookConfiguration("name: b", viaService),
		object(webhooks.Group+"/v1", policyKind.Kind, "name: policy", `spec: {reinvocationPolicy: Never,
			matchConstraints: {resourceRules: [{apiGroups: [""], operations: [CREATE], resources: [pods]}]}}`),
		namespace("team1", "team: one"),
		object("v1", "Namespace", `name: leaving, deletionTimestamp: "2030-01-01T00:00:00Z"`, ""),
	}}.connect(t)

	var ids []string
	for _, w := range reader.Webhooks {
		ids = append(ids, w.ID())
	}
	assert.Equal(t, []string{"b/hook", "c/hook", "d/hook", "a/hook"}, ids, "every page is read, in call order")
	policy := Policy{Name: "policy", Rules: []string{"CREATE pods"}, FailurePolicy: "Fail", ReinvocationPolicy: "Never"}
	assert.Equal(t, []Policy{policy}, reader.Policies)
	assert.Equal(t, map[string]labels.Set{"team1": {"team": "one"}}, reader.Namespaces)
}
