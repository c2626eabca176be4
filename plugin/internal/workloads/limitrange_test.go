package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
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
		want      []LimitViolation
	}{
		{name: "within the range", container: sidecar, item: "min: {cpu: 50m}, max: {memory: 256Mi}"},
		{name: "defaults fill an app in", container: "{name: app}", item: "min: {cpu: 1}, max: {cpu: 2}"},
		{
			name:      "a minimum above the limit",
			container: sidecar,
			item:      "min: {cpu: 300m}",
			want: []LimitViolation{{
				Cause:  "container authbridge-proxy requests 50m, below the minimum cpu of 300m",
				Values: []string{values + "requests.cpu=300m", values + "limits.cpu=300m"},
			}},
		},
		{
			name:      "a maximum",
			container: sidecar,
			item:      "max: {memory: 100Mi}",
			want: []LimitViolation{{
				Cause:  "container authbridge-proxy has a limit of 256Mi, above the maximum memory of 100Mi",
				Values: []string{values + "limits.memory=100Mi"},
			}},
		},
		{
			name:      "a ratio",
			container: sidecar,
			item:      "maxLimitRequestRatio: {cpu: 4, memory: 3}",
			want: []LimitViolation{{
				Cause:  "container authbridge-proxy has a memory limit of 256Mi, over 3 times its request of 64Mi",
				Values: []string{values + "requests.memory=86Mi"},
			}},
		},
		{
			name:      "the app's own container",
			container: "{name: app, resources: {limits: {cpu: 10m}}}",
			item:      "min: {cpu: 20m}",
			want:      []LimitViolation{{Cause: "container app requests 10m, below the minimum cpu of 20m"}},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod := parseWorkload(t, object("v1", "Pod", "spec: {containers: ["+test.container+"]}")).Pod
			limitRange := new(corev1.LimitRange)
			require.NoError(t, yaml.Unmarshal([]byte("spec: {limits: [{type: Container, "+test.item+"}]}"), limitRange))

			got := LimitRangeViolations(limitRange, []*corev1.LimitRange{limitRange}, pod)

			assert.Equal(t, test.want, got)
		})
	}
}
