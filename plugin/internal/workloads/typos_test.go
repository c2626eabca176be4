package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestMislabelled(t *testing.T) {
	tests := []struct {
		name           string
		workloadLabels map[string]string
		podMetadata    string
		wantCause      string
	}{
		{name: "an agent", podMetadata: "labels: {kagenti.io/type: agent}"},
		{name: "an ordinary workload", podMetadata: "labels: {app: a}"},
		{name: "another project's label", podMetadata: "labels: {magenta.io/type: agent}"},
		{
			name:        "a misspelt value",
			podMetadata: "labels: {kagenti.io/type: Agent}",
			wantCause:   `its label kagenti.io/type is "Agent"`,
		},
		{
			name:        "a misspelt key",
			podMetadata: "labels: {kagenti.io/typ: tool}",
			wantCause:   "its label kagenti.io/typ is misspelt",
		},
		{name: "a label of the kagent project", podMetadata: "labels: {kagent.dev/type: agent}"},
		{name: "a similar key with another kind of value", podMetadata: "labels: {kagenti.io.type: database}"},
		{
			name:        "a dot for the slash",
			podMetadata: "labels: {kagenti.io.type: agent}",
			wantCause:   "its label kagenti.io.type is misspelt",
		},
		{
			name:        "a misspelt key and value",
			podMetadata: "labels: {ROSSOCTL_IO_TYPE: Agent}",
			wantCause:   "its label ROSSOCTL_IO_TYPE is misspelt",
		},
		{
			name:        "the API group as the prefix",
			podMetadata: "labels: {agent.kagenti.dev/type: tool}",
			wantCause:   "its label agent.kagenti.dev/type is misspelt",
		},
		{
			name:        "a misspelt annotation",
			podMetadata: "annotations: {kagenti/type: agent}",
			wantCause:   "its annotation kagenti/type looks like the label kagenti.io/type",
		},
		{
			name:           "a misspelt label on the workload",
			workloadLabels: map[string]string{"kagenti.io.type": "agent"},
			wantCause:      "the Deployment's own label kagenti.io.type looks like the Pod label kagenti.io/type",
		},
		{name: "a Rossoctl agent", podMetadata: "labels: {rossoctl.io/type: agent}"},
		{
			name:        "a misspelt Rossoctl value",
			podMetadata: "labels: {rossoctl.io/type: agnet}",
			wantCause:   `its label rossoctl.io/type is "agnet"`,
		},
		{
			name:        "a misspelt Rossoctl key",
			podMetadata: "labels: {rosoctl.io/type: agent}",
			wantCause:   "its label rosoctl.io/type is misspelt",
		},
		{
			name:           "a Rossoctl label on the workload",
			workloadLabels: map[string]string{RossoctlNames.TypeLabel: "agent"},
			wantCause:      "rossoctl.io/type is on the Deployment, not on its Pod template",
		},
		{
			name:        "an annotation",
			podMetadata: "annotations: {kagenti.io/type: agent}",
			wantCause:   "kagenti.io/type is an annotation, not a label",
		},
		{
			name:           "a label on the workload",
			workloadLabels: map[string]string{names.TypeLabel: "agent"},
			wantCause:      "kagenti.io/type is on the Deployment, not on its Pod template",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			workload := parseWorkload(t, deployment("{metadata: {"+test.podMetadata+"}, spec: {containers: []}}"))
			workload.Object.SetLabels(test.workloadLabels)

			findings := workload.TypeLabelTypos()

			if test.wantCause == "" {
				assert.Empty(t, findings)
				return
			}
			require.Len(t, findings, 1)
			assert.Equal(t, codes.Mislabelled, findings[0].Code)
			assert.Equal(t, "it is not injected: "+test.wantCause, findings[0].Message)
		})
	}
}

func TestMisspeltFields(t *testing.T) {
	tests := []struct {
		name string
		spec string
		want []string
	}{
		{name: "known fields", spec: "{type: agent, trace: {sampling: {rate: 1}}}"},
		{name: "a field that resembles none", spec: "{authBridgeMode: proxy}"},
		{name: "a typo beside the right field", spec: "{trace: {endpont: a, endpoint: b}}"},
		{
			name: "typos at two levels",
			spec: "{trace: {endpont: a}, identiy: {}}",
			want: []string{
				"spec.trace.endpont has no effect; did you mean endpoint?",
				"spec.identiy has no effect; did you mean identity?",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			runtime := parseObjects(t, object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "spec: "+test.spec))[0]
			var got []string
			for _, f := range RuntimeFieldTypos(runtime) {
				got = append(got, f.Message+"; "+f.Fix)
			}
			assert.ElementsMatch(t, test.want, got)
		})
	}
}
