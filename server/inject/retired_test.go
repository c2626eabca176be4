package inject_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// The files in testdata/retired are Pods as release 0.2.0 injected them in the classic profile.
func TestAPodOfTheClassicProfile(t *testing.T) {
	for file, wantRetired := range map[string][]string{
		"separate": {"spiffe-helper", "kagenti-client-registration", "proxy-init", "envoy-proxy"},
		"combined": {"proxy-init", "authbridge"},
	} {
		t.Run(file, func(t *testing.T) {
			text, err := os.ReadFile("testdata/retired/" + file + ".yaml")
			require.NoError(t, err)
			encoded := toJSON(t, string(text))
			var pod corev1.Pod
			require.NoError(t, json.Unmarshal(encoded, &pod))

			assert.Equal(t, sidecar.Exposure{Retired: wantRetired, HasRetiredProxy: true}, sidecar.ExposureOf(&pod))
			status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
			require.NoError(t, err)
			assert.Equal(t, wantRetired, status.Sidecars)

			for _, given := range []scenario{{}, {config: "proxy: {capture: port}"}} {
				got := given.admitJSON(t, encoded)
				require.Equal(t, "retired-sidecars", codesOf(got.Reasons))
				assert.Contains(t, got.Reasons[0].Cause, strings.Join(wantRetired, ", "))
			}
		})
	}
}

func TestAForeignRedirectIsRefused(t *testing.T) {
	const foreign = "initContainers: [{name: proxy-init, env: [{name: PROXY_PORT}, {name: PROXY_UID}, {name: INBOUND_PROXY_PORT}]}]"
	for _, given := range []scenario{{spec: foreign}, {spec: foreign, annotations: portCapture}} {
		got := given.admit(t)
		require.Equal(t, "retired-sidecars", codesOf(got.Reasons))
		assert.Contains(t, got.Reasons[0].Cause, "proxy-init")
		assert.Zero(t, sidecar.ExposureOf(&got.pod), "it is not taken for ours")
	}
	assert.Equal(t, inject.Skipped, scenario{spec: foreign, labels: noProxy}.admit(t).Outcome, "the opt-out holds")
}

func TestAnAppsOwnEnvoyIsNotTakenForARetiredSidecar(t *testing.T) {
	got := scenario{spec: `
		volumes: [{name: envoy-config, configMap: {name: envoy-config}}, {name: shared-data, emptyDir: {}}],
		containers: [{name: app}, {name: spiffe-helper}, {name: envoy-proxy,
			volumeMounts: [{name: envoy-config, mountPath: /etc/envoy}, {name: shared-data, mountPath: /shared}]}]`,
	}.admit(t)
	assert.Equal(t, inject.Injected, got.Outcome, got.Reasons)
}
