package inject_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// converges is the promise for any input: a refusal with its cause, or a patch after which nothing is missing.
func converges(t *testing.T, injector *inject.Injector, encoded []byte) {
	ask := func() inject.Result {
		pod, err := inject.DecodePod(encoded)
		require.NoError(t, err)
		return injector.Inject(inject.Request{Pod: pod, Namespace: "team1", Workload: inject.Workload{Chain: []inject.Link{{Kind: "Pod", Name: "a"}}}})
	}
	first := ask()
	if first.Patch == nil {
		require.NotEmpty(t, first.Reasons)
		return
	}
	encoded = applyPatch(t, encoded, first.Patch)
	require.NoError(t, json.Unmarshal(encoded, new(corev1.Pod)))
	assert.Equal(t, inject.Unchanged, ask().Outcome)
}

func injectorFor(config, gates string) (*inject.Injector, error) {
	parsedConfig, err := inject.ParseConfig([]byte(config))
	if err != nil {
		return nil, err
	}
	parsedGates, err := inject.ParseGates([]byte(gates))
	if err != nil {
		return nil, err
	}
	return inject.New(parsedConfig, parsedGates), nil
}

func FuzzAnnotations(f *testing.F) {
	for key, value := range map[string]string{
		"outbound-ports-exclude": "80; 8000 - 8010,", "inbound-ports-exclude": "70000", "inbound-bypass-paths": "/a/*,/[", "native-sidecars": "False",
		"envoy-proxy-cpu-limit": "1e99", "spiffe-helper-memory-request": ".5Gi", "keycloak-client-credentials-secret-name": "a.b",
		"injection-status": `{"version":2}`, "injekt": "$(HOME)",
	} {
		f.Add(key, value)
	}
	injector, err := injectorFor("{}", "{}")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, key, value string) {
		pod, err := json.Marshal(corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kagenti.io/type": "agent"}, Annotations: map[string]string{"kagenti.io/" + key: value}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		})
		require.NoError(t, err)
		converges(t, injector, pod)
	})
}

func FuzzConfiguration(f *testing.F) {
	for _, config := range []string{
		"", "{}", "a: &a [*a]", "fsGroup: 0\n---\n{}", "proxy: {port: 1, outboundPortsExclude: [1, 2-3]}", "trace: {sampling: {rate: 1}}",
		mirror + ", scope: pod}", addon("sidecars: [{name: s, image: x}], defaultResources: {limits: {cpu: 1}}"),
		"resources: {envoyProxy: {limits: {cpu: null, memory: 1e3}}}", "images: {envoyProxy: 'a@sha256:00'}",
	} {
		f.Add(config, "combinedSidecar: true")
	}
	f.Fuzz(func(t *testing.T, config, gates string) {
		injector, err := injectorFor(config, gates)
		if err != nil {
			require.ErrorAs(t, err, new(inject.Problems))
			return
		}
		converges(t, injector, toJSON(t, plainAgent))
	})
}
