package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestPodSecurityViolations(t *testing.T) {
	tests := []struct {
		name        string
		labels      map[string]string
		hostNetwork bool
		want        string
	}{
		{name: "no level allows anything", hostNetwork: true, want: "^$"},
		{name: "baseline allows a plain Pod", labels: map[string]string{EnforceLabel: "baseline"}, want: "^$"},
		{
			name:        "baseline rejects the host's network",
			labels:      map[string]string{EnforceLabel: "baseline"},
			hostNetwork: true,
			want:        "hostNetwork=true",
		},
		{name: "a malformed level is restricted", labels: map[string]string{EnforceLabel: "x"}, want: "runAsNonRoot"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			spec := corev1.PodSpec{HostNetwork: test.hostNetwork, Containers: []corev1.Container{{Name: "app"}}}
			assert.Regexp(t, test.want, PodSecurityViolations(test.labels, &corev1.Pod{Spec: spec}))
		})
	}
}
