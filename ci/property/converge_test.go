package property

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The API server may call the webhook again with the Pod that it has just patched. In each profile, with each capture and under
// each prefix, that call changes nothing and finds the Pod up to date, and the proxy is configured to check tokens.
func TestInjectionConvergesOnAProtectedPod(t *testing.T) {
	t.Parallel()
	const (
		configs       = 400 / sampleDivisor
		podsPerConfig = 8
	)
	reached := map[string]int{}
	cases := podgen.Reached{}
	for seed := range uint64(configs) {
		generator := podgen.New(seed)
		injector := newInjector(t, generator.Config(), generator.Gates())
		for index := range podsPerConfig {
			original := generator.VariedPod()
			encoded := encodePod(t, original)
			runtimes := generateRuntimes(generator, podgen.Pick(generator, 0, 0, 1))
			first := callEngine(t, injector, encoded, runtimes...)
			reached[string(first.Outcome)]++
			if first.Patch == nil {
				continue
			}
			encoded = applyPatch(t, encoded, first.Patch)
			second := callEngine(t, injector, encoded, runtimes...)
			require.Equal(t, inject.Unchanged, second.Outcome,
				"seed %d, Pod %d: %s %v", seed, index, second.Patch, second.Reasons)
			require.Equal(t, first.Status.Revision, second.Status.Revision, "seed %d, Pod %d", seed, index)

			var pod corev1.Pod
			require.NoError(t, json.Unmarshal(encoded, &pod))
			reached[first.Status.Profile+" with "+kindOf(&pod, first.Status)]++
			if slices.Contains(first.Status.Sidecars, "authbridge-proxy") {
				requireProtected(t, seed, original, &pod, first.Status.Profile)
				cases.Add(original)
			}
		}
	}

	assertEveryCaseWasInjected(t, cases)
	assert.Positive(t, reached[string(inject.Refused)])
	assert.Positive(t, reached[string(inject.Skipped)])
	for _, profile := range podgen.Profiles {
		for _, form := range []string{"iptables", "port"} {
			for _, prefix := range []string{"kagenti.io", "rossoctl.io"} {
				kind := profile + " with " + form + " under " + prefix
				assert.Greater(t, reached[kind], configs/40, kind)
			}
		}
	}
}

// A backup may be restored under any later configuration. The Pod is then refused, or keeps its one proxy,
// which still checks tokens and has all that its configuration names.
func TestARestoredPodIsRefusedOrStaysProtected(t *testing.T) {
	t.Parallel()
	const pods = 1500 / sampleDivisor
	reached := map[string]int{}
	cases := podgen.Reached{}
	for seed := range uint64(pods) {
		generator := podgen.New(seed)
		original := generator.VariedPod()
		first, pod := admit(t, newInjector(t, generator.Config(), "{}"), original)
		if !slices.Contains(first.Status.Sidecars, "authbridge-proxy") {
			continue
		}
		laterConfig := generator.Config()
		later := newInjector(t, laterConfig, "{}")
		second, restored := admit(t, later, pod)
		if second.Outcome == inject.Refused || second.Outcome == inject.Skipped {
			reached[string(second.Outcome)]++
			continue
		}
		reached[first.Status.Profile+" under "+parsedConfigs.get(t, laterConfig).Profile]++

		require.Equal(t, first.Status.Profile, second.Status.Profile, "seed %d", seed)
		require.Equal(t, first.Status.Sidecars, second.Status.Sidecars, "seed %d", seed)
		requireProtected(t, seed, original, restored, second.Status.Profile)
		cases.Add(original)
		third, _ := admit(t, later, restored)
		require.Equal(t, inject.Unchanged, third.Outcome, "seed %d: %s %v", seed, third.Patch, third.Reasons)
	}

	assertEveryCaseWasInjected(t, cases)
	assert.Positive(t, reached[string(inject.Refused)])
	for _, made := range podgen.Profiles {
		for _, restored := range podgen.Profiles {
			assert.Positive(t, reached[made+" under "+restored], "%s under %s", made, restored)
		}
	}
}

// assertEveryCaseWasInjected asks that only of the full sample.
func assertEveryCaseWasInjected(t *testing.T, cases podgen.Reached) {
	if sampleDivisor == 1 {
		assert.Empty(t, cases.Missing())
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
	case patch.Env{Own: containerNamed(pod, "authbridge-proxy").Env}.Has("KAGENTI_PORT_CAPTURE"):
		return "port under " + prefix
	}
	return "iptables under " + prefix
}

func requireProtected(t *testing.T, seed uint64, original, pod *corev1.Pod, profile string) {
	proxy := containerNamed(pod, "authbridge-proxy")
	for _, mount := range proxy.VolumeMounts {
		require.True(t, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }), mount.Name)
	}
	if profile == "builtin" {
		requireBuiltinCanStart(t, proxy)
		requireCallsAreForwarded(t, seed, original, pod)
		requireAppIsServed(t, seed, original, pod)
		return
	}
	requireValidationPlugin(t, pod)
	if strings.Contains(pod.Annotations[proxyConfigAnnotation], "${ISSUER}") {
		require.True(t, patch.Env{Own: proxy.Env}.Has("ISSUER"))
	}
}

// requireBuiltinCanStart reads the configuration as the proxy does, which has no way to run without the check.
func requireBuiltinCanStart(t *testing.T, proxy *corev1.Container) {
	env := patch.Env{Own: proxy.Env}
	require.NotContains(t, env.Value("KAGENTI_PROXY_CONFIG"), "$")
	config, err := proxyconfig.Decode(env.Value("KAGENTI_PROXY_CONFIG"))
	require.NoError(t, err)

	if config.Issuer.FromNamespace {
		require.True(t, env.Has("ISSUER"))
	}
	if config.Issuer.Cluster != nil {
		require.NotNil(t, mountAt(proxy, path.Dir(config.Issuer.Cluster.TokenFile)))
	}
	if config.ClientIDFile != "" {
		require.NotNil(t, mountAt(proxy, path.Dir(config.ClientIDFile)))
	}
}

// requireValidationPlugin matters because upstream's proxy reports ready, and lets every request in, without it.
func requireValidationPlugin(t *testing.T, pod *corev1.Pod) {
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
