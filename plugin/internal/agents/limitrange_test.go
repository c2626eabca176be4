package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
)

func TestLimitRangeViolations(t *testing.T) {
	const (
		sidecar = "{name: authbridge-proxy, volumeMounts: [{name: kagenti-authbridge-config}], " +
			"resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {cpu: 200m, memory: 256Mi}}}"
		values = "defaults.resources.authbridgeProxy."
	)
	tests := []struct {
		name      string
		container string
		item      string
		want      []agents.LimitViolation
	}{
		{name: "within the range", container: sidecar, item: "min: {cpu: 50m}, max: {memory: 256Mi}"},
		{name: "defaults fill an app in", container: "{name: app}", item: "min: {cpu: 1}, max: {cpu: 2}"},
		{
			name:      "a minimum above the limit",
			container: sidecar,
			item:      "min: {cpu: 300m}",
			want: []agents.LimitViolation{{
				Cause:  "container authbridge-proxy requests 50m, below the minimum cpu of 300m",
				Values: []string{values + "requests.cpu=300m", values + "limits.cpu=300m"},
			}},
		},
		{
			name:      "a maximum",
			container: sidecar,
			item:      "max: {memory: 100Mi}",
			want: []agents.LimitViolation{{
				Cause:  "container authbridge-proxy has a limit of 256Mi, above the maximum memory of 100Mi",
				Values: []string{values + "limits.memory=100Mi"},
			}},
		},
		{
			name:      "a ratio",
			container: sidecar,
			item:      "maxLimitRequestRatio: {cpu: 4, memory: 3}",
			want: []agents.LimitViolation{{
				Cause:  "container authbridge-proxy has a memory limit of 256Mi, over 3 times its request of 64Mi",
				Values: []string{values + "requests.memory=86Mi"},
			}},
		},
		{
			name:      "the app's own container",
			container: "{name: app, resources: {limits: {cpu: 10m}}}",
			item:      "min: {cpu: 20m}",
			want:      []agents.LimitViolation{{Cause: "container app requests 10m, below the minimum cpu of 20m"}},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod := agentstest.Files(t, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: ["+test.container+"]}}").Workloads[0].Pod
			limitRange := new(corev1.LimitRange)
			require.NoError(t, yaml.Unmarshal([]byte("spec: {limits: [{type: Container, "+test.item+"}]}"), limitRange))

			got := agents.LimitRangeViolations(limitRange, []*corev1.LimitRange{limitRange}, pod)

			assert.Equal(t, test.want, got)
		})
	}
}
