package v1alpha1

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parseObject(t *testing.T, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
	return object
}

func TestFromUnstructuredKeepsOnlyIdentityAndAge(t *testing.T) {
	agentRuntime, err := FromUnstructured(parseObject(t, `metadata: {namespace: team1, name: weather,
  resourceVersion: "7", creationTimestamp: "2026-01-02T03:04:05Z", labels: {a: b}, annotations: {c: d}}`))

	require.NoError(t, err)
	assert.Equal(t, metav1.ObjectMeta{
		Namespace:         "team1",
		Name:              "weather",
		ResourceVersion:   "7",
		CreationTimestamp: metav1.NewTime(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC).Local()),
	}, agentRuntime.ObjectMeta)
}

func TestFromUnstructuredSpec(t *testing.T) {
	tests := []struct {
		name    string
		spec    string
		want    AgentRuntimeSpec
		wantErr string
	}{
		{name: "no spec", spec: "null"},
		{
			name: "unknown fields are ignored",
			spec: "{type: agent, later: true, targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather}}",
			want: AgentRuntimeSpec{
				Type:      "agent",
				TargetRef: TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "weather"},
			},
		},
		{
			name: "a rate of zero is kept",
			spec: "{trace: {sampling: {rate: 0}}}",
			want: AgentRuntimeSpec{Trace: Trace{Sampling: Sampling{Rate: new(0.0)}}},
		},
		{
			name:    "a rate of the wrong type does not become zero",
			spec:    "{type: agent, trace: {sampling: {rate: half}}}",
			want:    AgentRuntimeSpec{Type: "agent"},
			wantErr: "trace.sampling.rate",
		},
		{
			name:    "a field of the wrong type leaves the others",
			spec:    "{identity: 7, trace: {sampling: {rate: 0.5}}}",
			want:    AgentRuntimeSpec{Trace: Trace{Sampling: Sampling{Rate: new(0.5)}}},
			wantErr: "identity",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			agentRuntime, err := FromUnstructured(parseObject(t, "spec: "+test.spec))

			assert.Equal(t, test.want, agentRuntime.Spec)
			if test.wantErr == "" {
				assert.NoError(t, err)
				return
			}
			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}
