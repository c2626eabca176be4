package snapshot

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

func TestExamplePodDrawsNoWarning(t *testing.T) {
	tests := []struct {
		name   string
		config string
	}{
		{name: "iptables", config: "proxy: {capture: iptables}"},
		{name: "port", config: "proxy: {capture: port}"},
		{name: "strict mTLS", config: "profile: proxy-sidecar, auth: {mtls: strict}"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			parsed, err := config.Parse([]byte("{" + test.config + "}"))
			require.NoError(t, err)
			gates, err := config.ParseGates([]byte("{}"))
			require.NoError(t, err)
			s := newSnapshot()
			s.Engine.Injector = inject.New(parsed, gates)

			// A dry run cannot name an account of its own, since the API server rejects one that does not exist.
			pod := s.ExamplePod("team1")
			pod.Spec.ServiceAccountName = "agent"
			admission, err := s.Engine.AdmitPod(pod)

			require.NoError(t, err)
			assert.Equal(t, inject.Injected, admission.Outcome)
			assert.Empty(t, admission.Warnings)
		})
	}
}
