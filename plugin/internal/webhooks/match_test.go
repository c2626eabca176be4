package webhooks

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
)

// rule returns a rule for a resource of the core group, as flow-style YAML.
func rule(operation, resource string) string {
	return fmt.Sprintf(`{operations: [%s], apiGroups: [""], apiVersions: [v1], resources: [%s]}`, operation, resource)
}

func condition(expression string) string {
	return fmt.Sprintf("matchConditions: [{name: condition, expression: %q}]", expression)
}

// createAgent is a request in a namespace whose labels are only partly known.
func createAgent() Request {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name:      "agent",
		Namespace: "team",
		Labels:    map[string]string{"app": "agent"},
	}}
	return CreatePod(pod, Labels{Set: labels.Set{"tier": "test"}, Partial: true})
}

func TestMatch(t *testing.T) {
	const namespaceOptOut = "namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}"
	tests := []struct {
		name       string
		fields     string
		want       Answer
		wantReason string
	}{
		{name: "no selectors", want: Yes},
		{
			name:   "both selectors match",
			fields: "namespaceSelector: {matchLabels: {tier: test}}, objectSelector: {matchLabels: {app: agent}}",
			want:   Yes,
		},
		{
			name:       "the first selector that fails is the reason",
			fields:     "namespaceSelector: {matchLabels: {tier: live}}, objectSelector: {matchLabels: {app: tool}}",
			want:       No,
			wantReason: "namespaceSelector tier=live",
		},
		{
			name:       "the namespace may opt out",
			fields:     namespaceOptOut,
			want:       Maybe,
			wantReason: "namespaceSelector !skip",
		},
		{
			name:       "No wins over Maybe",
			fields:     namespaceOptOut + ", objectSelector: {matchLabels: {app: tool}}",
			want:       No,
			wantReason: "objectSelector app=tool",
		},
		{name: "condition on the object", fields: condition("object.metadata.name == 'agent'"), want: Yes},
		{
			name:       "condition on the user",
			fields:     condition("!request.userInfo.username.endsWith(':replicaset-controller')"),
			want:       No,
			wantReason: "matchConditions condition",
		},
		{
			name:       "condition that asks the authorizer",
			fields:     condition("authorizer.group('').resource('pods').check('get').allowed()"),
			want:       Maybe,
			wantReason: "matchConditions that ask the authorizer",
		},
		{
			name:       "failing condition under Fail",
			fields:     condition("object.absent == 1"),
			want:       Maybe,
			wantReason: `matchConditions that fail here \(.*no such key: absent\)`,
		},
		{
			name:       "failing condition under Ignore",
			fields:     "failurePolicy: Ignore, " + condition("object.absent == 1"),
			want:       No,
			wantReason: `matchConditions that fail, and are ignored \(.*no such key: absent\)`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			webhook := webhookWith(t, "rules: ["+rule("CREATE", "pods")+"], "+test.fields)
			match := webhook.Match(createAgent())
			assert.Equal(t, test.want, match.Answer)
			assert.Regexp(t, "^"+test.wantReason+"$", match.String())
		})
	}
}

func TestMatchNeedsARule(t *testing.T) {
	webhook := webhookWith(t, "rules: ["+rule("CREATE", "services")+", "+rule("UPDATE", "pods")+"]")
	request := createAgent()
	assert.Equal(t, Match{Answer: No, Field: "rules"}, webhook.Match(request))

	request.Operation = admission.Update
	assert.Same(t, &webhook.Rules[1], webhook.RuleFor(request))

	request.Subresource = "status"
	assert.Nil(t, webhook.RuleFor(request))
}

func TestANamespaceSelectorDoesNotExcludeNodes(t *testing.T) {
	webhook := webhookWith(t, "rules: ["+rule("CREATE", "nodes")+"], namespaceSelector: {matchLabels: {a: b}}")
	request := Request{
		Operation: admission.Create,
		Kind:      corev1.SchemeGroupVersion.WithKind("Node"),
		Object:    &corev1.Node{},
	}
	assert.Equal(t, Match{Answer: Yes}, webhook.Match(request))
}

func TestConditionErrors(t *testing.T) {
	assert.Empty(t, webhookWith(t, "").ConditionErrors())
	assert.Empty(t, webhookWith(t, condition("true")).ConditionErrors())

	errs := webhookWith(t, condition("object.name ==")).ConditionErrors()
	require.Len(t, errs, 1)
	assert.ErrorContains(t, errs[0], "compilation failed")
}
