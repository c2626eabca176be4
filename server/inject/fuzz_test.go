package inject_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// assertConverges is the promise for any input: a refusal with its cause, or a patch after which nothing is missing.
func assertConverges(t *testing.T, injector *inject.Injector, encoded []byte) {
	first := withPatchApplied(t, encoded, injector.Inject(scenario{}.request(t, encoded)))
	if first.Patch == nil {
		require.NotEmpty(t, first.Reasons)
		return
	}
	second := injector.Inject(scenario{}.request(t, first.encoded))
	assert.Equal(t, inject.Unchanged, second.Outcome)
}

func FuzzAnnotations(f *testing.F) {
	f.Add("inbound-ports-exclude", "80; 8000 - 8010,")
	f.Add("inbound-ports-exclude", "70000")
	f.Add("inbound-bypass-paths", "/a/*,/[")
	f.Add("inbound-bypass-paths", "/$(A)/**")
	f.Add("native-sidecars", "False")
	f.Add("authbridge-proxy-cpu-limit", "1e99")
	f.Add("proxy-init-memory-request", ".5Gi")
	f.Add("keycloak-client-credentials-secret-name", "a.b")
	f.Add("injection-status", `{"version":2}`)
	f.Add("injekt", "$(HOME)")
	f.Add("capture", "Port")
	f.Add("inbound-port", "15125")
	f.Add("authbridge-config", "{}")

	var injectors []*inject.Injector
	for _, profile := range profiles {
		injector, err := injectorFor("profile: "+profile, "{}")
		require.NoError(f, err)
		injectors = append(injectors, injector)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		pod, err := json.Marshal(corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:        "a",
				Labels:      map[string]string{"kagenti.io/type": "agent"},
				Annotations: map[string]string{"kagenti.io/" + key: value},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		})
		require.NoError(t, err)
		for _, injector := range injectors {
			assertConverges(t, injector, pod)
		}
	})
}

func FuzzConfiguration(f *testing.F) {
	for _, config := range []string{
		"",
		"{}",
		"a: &a [*a]",
		"fsGroup: 0\n---\n{}",
		"proxy: {port: 1, inboundPortsExclude: [1, 2-3]}",
		"trace: {sampling: {rate: 1}}",
		"{profile: proxy-sidecar, proxy: {capture: port}, auth: {issuer: 'http://a/$b', mtls: strict}}",
		mirrorConfig + ", scope: pod}",
		addon("sidecars: [{name: s, image: x}], defaultResources: {limits: {cpu: 1}}"),
		"resources: {authbridgeProxy: {limits: {cpu: null, memory: 1e3}}}",
		"images: {authbridgeProxy: 'a@sha256:00'}",
		"{chartImage: a, images: {pullSecrets: [a, a]}, proxy: {healthPort: 1}}",
		"auth: {openPaths: ['/**', '/[a-z]?'], audience: $(A), caBundle: '-----BEGIN'}",
	} {
		f.Add(config, "injectTools: false")
	}
	f.Fuzz(func(t *testing.T, config, gates string) {
		injector, err := injectorFor(config, gates)
		if err != nil {
			require.ErrorAs(t, err, new(problem.Problems))
			return
		}
		assertConverges(t, injector, toJSON(t, plainAgent))
	})
}
