package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
)

func TestPodSecurityViolations(t *testing.T) {
	tests := []struct {
		name        string
		labels      map[string]string
		hostNetwork bool
		want        string
	}{
		{name: "no level allows anything", hostNetwork: true, want: "^$"},
		{name: "baseline allows a plain Pod", labels: map[string]string{agents.EnforceLabel: "baseline"}, want: "^$"},
		{
			name:        "baseline rejects the host's network",
			labels:      map[string]string{agents.EnforceLabel: "baseline"},
			hostNetwork: true,
			want:        "hostNetwork=true",
		},
		{name: "a malformed level is restricted", labels: map[string]string{agents.EnforceLabel: "x"}, want: "runAsNonRoot"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			spec := corev1.PodSpec{HostNetwork: test.hostNetwork, Containers: []corev1.Container{{Name: "app"}}}
			assert.Regexp(t, test.want, agents.PodSecurityViolations(test.labels, &corev1.Pod{Spec: spec}))
		})
	}
}
