package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadWorkload(t *testing.T) {
	cluster := fakeCluster{
		objects: []string{
			object("apps/v1", "Deployment", "namespace: team1, name: weather", template(agentLabel)),
			object("v1", "ConfigMap", "namespace: team1, name: weather", ""),
		},
		forbidden: []string{"jobs"},
	}
	reader := cluster.connect(t)

	tests := []struct {
		resource string
		wantErr  string
	}{
		{resource: "Deployment"},
		{resource: "deployments.apps"},
		{resource: "deploy"},
		{resource: "gadget", wantErr: `the cluster has no kind "gadget"`},
		{resource: "pod", wantErr: `namespace team1 has no Pod named "weather"`},
		{resource: "job", wantErr: "jobs is forbidden"},
		{resource: "configmap", wantErr: "ConfigMap weather has no Pod template"},
	}
	for _, test := range tests {
		t.Run(test.resource, func(t *testing.T) {
			s, err := reader.Read(t.Context(), Want{Workload: &WorkloadName{Resource: test.resource, Namespace: "team1", Name: "weather"}})
			if test.wantErr != "" {
				require.ErrorContains(t, err, test.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "Deployment/weather", s.Named.String())
		})
	}
}
