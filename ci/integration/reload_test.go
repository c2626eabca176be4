package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The test never syncs the mounted files, so the server can learn of the change only from the API server.
func TestAnUpgradeIsLiveBeforeTheKubeletNotices(t *testing.T) {
	r := install(t, "")

	r.mustUpgrade("featureGates: {globalEnabled: false}")

	r.eventually(agentPod(), hasNoSidecars)
}

func TestAFailedUpgradeDoesNotTakeTheWebhookDownLater(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: good}}")
	// The schema cannot compare quantities, so this reaches the ConfigMap.
	r.mustUpgrade("defaults: {trace: {endpoint: bad}, resources: {authbridgeProxy: {requests: {cpu: 9}}}}")

	// A replica of the new template exits, so that helm --wait fails.
	upgraded := r.startServer(testenv.FreeAddress())
	require.Error(t, upgraded.AwaitReady(t.Context()))
	assert.Regexp(t, "cannot run.*fallback/config.yaml is invalid: resources.authbridgeProxy", upgraded.Log())

	// After a drain, a replica of the old template starts from its own copy, and reports the bad file.
	r.server.Kill()
	replacement, err := r.StartReplacement(t.Context(), r.server)
	require.NoError(t, err)
	t.Cleanup(replacement.Kill)
	r.server = replacement
	require.NoError(t, replacement.AwaitReady(t.Context()))
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, defaultSidecars, initNames(pod))
		assert.Equal(t, "good", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
	})
	assert.Contains(t, replacement.Log(), "configuration rejected")

	// It loads the next good file.
	r.mustUpgrade("defaults: {trace: {endpoint: better}}")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "better", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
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
  authbridgeProxy:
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
