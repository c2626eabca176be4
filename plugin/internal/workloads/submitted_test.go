package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestSubmitted(t *testing.T) {
	tests := []struct {
		name string
		// claims are a StatefulSet's volumeClaimTemplates.
		claims   string
		spec     string
		wantSpec string
	}{
		{
			name:     "keeps unknown fields",
			spec:     "{containers: [{name: app, later: kept}]}",
			wantSpec: "{containers: [{name: app, later: kept}]}",
		},
		{
			name:     "reads the deprecated serviceAccount",
			spec:     "{containers: [], serviceAccount: old}",
			wantSpec: "{containers: [], serviceAccount: old, serviceAccountName: old}",
		},
		{
			name:     "prefers serviceAccountName",
			spec:     "{containers: [], serviceAccount: old, serviceAccountName: new}",
			wantSpec: "{containers: [], serviceAccount: old, serviceAccountName: new}",
		},
		{
			name:     "makes a volume without a source an emptyDir",
			spec:     "{containers: [], volumes: [{name: a}, {name: b, secret: {}}]}",
			wantSpec: "{containers: [], volumes: [{name: a, emptyDir: {}}, {name: b, secret: {}}]}",
		},
		{
			name: "defaults a container's requests to its limits",
			spec: "{containers: [{resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}}}]}",
			wantSpec: `{containers: [{resources: {
				limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1, memory: 1Gi}}}]}`,
		},
		{
			name: "defaults the Pod's requests to the sum of its containers'",
			spec: `{resources: {limits: {cpu: 4}},
				containers: [{resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 2}}}]}`,
			wantSpec: `{resources: {limits: {cpu: 4}, requests: {cpu: "3"}},
				containers: [{resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 2}}}]}`,
		},
		{
			name:     "defaults the Pod's requests to its limits where no container has any",
			spec:     "{resources: {limits: {cpu: 4}}, containers: [{name: app}]}",
			wantSpec: `{resources: {limits: {cpu: 4}, requests: {cpu: "4"}}, containers: [{name: app}]}`,
		},
		{
			name:   "puts claims ahead of the volumes, and in place of one with their name",
			claims: "{metadata: {name: data}}, {metadata: {name: logs}}",
			spec:   "{containers: [], volumes: [{name: tmp, emptyDir: {}}, {name: data, emptyDir: {}}]}",
			wantSpec: `{containers: [], volumes: [
				{name: data, persistentVolumeClaim: {claimName: data-a-0}},
				{name: logs, persistentVolumeClaim: {claimName: logs-a-0}},
				{name: tmp, emptyDir: {}}]}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			fields := "spec: {volumeClaimTemplates: [" + test.claims + "], template: {spec: " + test.spec + "}}"
			workload := parseWorkload(t, object("apps/v1", "StatefulSet", fields))
			original := workload.Object.DeepCopy()
			const header = "apiVersion: v1, kind: Pod, metadata: {generateName: a-, namespace: team1}"
			want, err := yaml.YAMLToJSON([]byte("{" + header + ", spec: " + test.wantSpec + "}"))
			require.NoError(t, err)

			assert.JSONEq(t, string(want), string(workload.Submitted()))
			assert.Equal(t, original, workload.Object.Unstructured, "the object is left as it was")
		})
	}
}
