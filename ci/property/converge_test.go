package property

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// The API server may call the webhook again with the Pod that it has just patched. With each capture and under each
// prefix, that call changes nothing and finds the Pod up to date, and the proxy is configured to check tokens.
func TestInjectionConvergesOnAProtectedPod(t *testing.T) {
	t.Parallel()
	const (
		configs       = 400 / sampleDivisor
		podsPerConfig = 8
	)
	reached := map[string]int{}
	for seed := range uint64(configs) {
		generator := podgen.New(seed)
		injector := newInjector(t, generator.Config(), generator.Gates())
		for index := range podsPerConfig {
			encoded := encodePod(t, generator.VariedPod())
			first := callEngine(t, injector, encoded)
			reached[string(first.Outcome)]++
			if first.Patch == nil {
				continue
			}
			encoded = applyPatch(t, encoded, first.Patch)
			second := callEngine(t, injector, encoded)
			require.Equal(t, inject.Unchanged, second.Outcome,
				"seed %d, Pod %d: %s %v", seed, index, second.Patch, second.Reasons)
			require.Equal(t, first.Status.Revision, second.Status.Revision, "seed %d, Pod %d", seed, index)

			var pod corev1.Pod
			require.NoError(t, json.Unmarshal(encoded, &pod))
			reached[kindOf(&pod, first.Status)]++
			if slices.Contains(first.Status.Sidecars, "authbridge-proxy") {
				requireTokensAreChecked(t, &pod)
			}
		}
	}

	assert.Positive(t, reached[string(inject.Refused)])
	assert.Positive(t, reached[string(inject.Skipped)])
	for _, form := range []string{"iptables", "port"} {
		for _, prefix := range []string{"kagenti.io", "rossoctl.io"} {
			assert.Greater(t, reached[form+" under "+prefix], configs/20, "%s under %s", form, prefix)
		}
	}
}

// kindOf names the Pod's capture, and the prefix that selected it.
func kindOf(pod *corev1.Pod, status inject.Status) string {
	prefix := "kagenti.io"
	if pod.Labels["kagenti.io/type"] == "" {
		prefix = "rossoctl.io"
	}
	switch {
	case len(status.Sidecars) == 0:
		return "no sidecars"
	case slices.Contains(status.Sidecars, "proxy-init"):
		return "iptables under " + prefix
	}
	return "port under " + prefix
}

// requireTokensAreChecked matters because the proxy reports ready, and lets every request in, without this plugin.
func requireTokensAreChecked(t *testing.T, pod *corev1.Pod) {
	var file struct {
		Pipeline struct {
			Inbound struct {
				Plugins []struct {
					Name    string         `json:"name"`
					OnError string         `json:"on_error"`
					Config  map[string]any `json:"config"`
				} `json:"plugins"`
			} `json:"inbound"`
		} `json:"pipeline"`
	}
	text := pod.Annotations["kagenti.io/authbridge-config"]
	require.NoError(t, json.Unmarshal([]byte(text), &file))
	require.Len(t, file.Pipeline.Inbound.Plugins, 1, text)

	plugin := file.Pipeline.Inbound.Plugins[0]
	require.Equal(t, "jwt-validation", plugin.Name)
	require.Empty(t, plugin.OnError, "anything but the default lets a request without a token in")
	require.NotEmpty(t, plugin.Config["issuer"], text)
	require.NotEmpty(t, plugin.Config["bypass_paths"], text)
	require.True(t, plugin.Config["audience"] != nil || plugin.Config["audience_file"] != nil, text)
}
