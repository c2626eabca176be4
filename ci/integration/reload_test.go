package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// The test never syncs the mounted files, so the server can learn of the change only from the API server.
func TestAnUpgradeIsLiveBeforeTheKubeletNotices(t *testing.T) {
	r := install(t, "")

	r.mustUpgrade("featureGates: {spiffeHelper: false}")

	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, []string{"proxy-init", "envoy-proxy"}, initNames(pod))
	})
}

func TestBadConfigurationKeepsTheLastGoodOne(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: good}}")
	countRejections := func() int {
		return strings.Count(r.server.Log(), "configuration rejected")
	}

	tests := []struct {
		name   string
		config string
	}{
		{
			name:   "empty file",
			config: "",
		},
		{
			name: "unknown key",
			config: `
trace: {endpoint: bad}
imagse: {}
`,
		},
		{
			name: "invalid value",
			config: `
trace: {endpoint: bad}
images: {pullPolicy: Sometimes}
`,
		},
		{
			name: "request above its limit",
			config: `
trace: {endpoint: bad}
resources:
  envoyProxy:
    requests: {cpu: 9}
`,
		},
	}
	filesWritten := 0
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			r.writeMountedConfig(test.config)
			filesWritten++
			eventually(t, func(t *assert.CollectT) {
				assert.Equal(t, filesWritten, countRejections(), "each bad file is logged once")
			})

			pod := r.admit(agentPod())
			assert.Equal(t, "good", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
		})
	}

	// The next good file is loaded.
	r.writeMountedConfig("trace: {endpoint: better}")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "better", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
	})
}
