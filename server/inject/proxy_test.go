package inject_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

const proxyConfigAnnotation = "kagenti.io/authbridge-config"

// proxyConfig returns the part of the proxy's configuration at a path, as JSON.
func (a admitted) proxyConfig(t *testing.T, path ...string) string {
	t.Helper()
	part := json.RawMessage(sidecar.ExposureOf(&a.pod).ProxyConfig)
	for _, key := range path {
		var children map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(part, &children), "reasons: %v", a.Reasons)
		part = children[key]
	}
	return string(part)
}

func TestTheRedirectLeavesTheAppAsItIs(t *testing.T) {
	given := scenario{}
	var submitted corev1.Pod
	require.NoError(t, json.Unmarshal(given.podJSON(t), &submitted))
	got := given.admit(t)
	assert.Equal(t, submitted.Spec.Containers, got.pod.Spec.Containers)
}

func TestPortCaptureMovesTheApp(t *testing.T) {
	got := scenario{profile: proxySidecar, annotations: portCapture, spec: `containers: [{
		name: app,
		ports: [{name: http, containerPort: 8000}],
		env: [{name: PORT, value: "8000"}, {name: A, value: a}, {name: PORT, valueFrom: {fieldRef: {fieldPath: a}}}],
		livenessProbe: {httpGet: {path: /healthz, port: http}},
		readinessProbe: {httpGet: {path: /readyz, port: 8000}},
		lifecycle: {preStop: {httpGet: {path: /livez, port: http}}}}]`,
	}.admit(t)
	assert.Equal(t, "listen-address-replaced", codesOf(got.Warnings))
	assert.Equal(t, "authbridge-proxy", containerNames(got.pod.Spec.InitContainers))
	assert.Equal(t, `":8000"`, got.proxyConfig(t, "listener", "reverse_proxy_addr"))
	assert.Equal(t, `"http://127.0.0.1:15125"`, got.proxyConfig(t, "listener", "reverse_proxy_backend"))

	taken := corev1.ContainerPort{Name: "http", ContainerPort: 8000, Protocol: corev1.ProtocolTCP}
	assert.Equal(t, []corev1.ContainerPort{taken}, got.container(t, "authbridge-proxy").Ports)

	app := got.container(t, "app")
	assert.Equal(t, []corev1.ContainerPort{{ContainerPort: 15125, Protocol: corev1.ProtocolTCP}}, app.Ports)
	assert.Equal(t, []corev1.EnvVar{
		{Name: "PORT", Value: "15125"},
		{Name: "A", Value: "a"},
		{Name: "PORT", Value: "15125"},
		{Name: "HOST", Value: "127.0.0.1"},
	}, app.Env)
	for _, call := range []*corev1.HTTPGetAction{
		app.LivenessProbe.HTTPGet, app.ReadinessProbe.HTTPGet, app.Lifecycle.PreStop.HTTPGet,
	} {
		assert.Equal(t, intstr.FromInt32(8000), call.Port, call.Path)
	}
}

func TestCredentialsThatArriveAfterTheProxyAreApplied(t *testing.T) {
	const operator = `[{"op": "add", "value": "late",
		"path": "/metadata/annotations/kagenti.io~1keycloak-client-credentials-secret-name"}]`
	scenario{}.run(t, func(t *testing.T, given scenario) {
		late := given.admitJSON(t, applyPatch(t, given.admit(t).encoded, []byte(operator)))
		given.annotations = "kagenti.io/keycloak-client-credentials-secret-name: late"
		early := given.admit(t)

		assert.Equal(t, early.proxyConfig(t), late.proxyConfig(t))
		assert.Equal(t, early.pod.Spec, late.pod.Spec)
	})
}

func TestAPodKeepsTheCaptureThatItCarries(t *testing.T) {
	redirected := scenario{}
	moved := scenario{config: "proxy: {capture: port}"}

	for _, earlier := range []scenario{redirected, moved} {
		first := earlier.admit(t)
		for _, later := range []scenario{redirected, moved} {
			second := later.admitJSON(t, first.encoded)
			assert.Equal(t, first.pod.Spec.Containers, second.pod.Spec.Containers)
			assert.Equal(t, containerNames(first.pod.Spec.InitContainers), containerNames(second.pod.Spec.InitContainers))
			assert.Empty(t, second.Reasons)

			sameSettings := earlier.config == later.config
			assert.Equal(t, sameSettings, first.Status.Revision == second.Status.Revision,
				"from {%s} to {%s}: the Pod is outdated exactly when the settings differ", earlier, later)
		}
	}
}

func TestTheRevisionFollowsTheProxysConfiguration(t *testing.T) {
	scenario{}.run(t, func(t *testing.T, given scenario) {
		usual := given.admit(t).Status.Revision
		given.auth = testIssuer + ", audience: other"
		assert.NotEqual(t, usual, given.admit(t).Status.Revision)
	})
}

func TestTheExistingSettingsWorkWithTheProxy(t *testing.T) {
	got := scenario{
		profile: proxySidecar,
		config:  mirrorConfig + "}, fsGroup: 5, " + addon("initContainers: [{name: a, image: a}], sidecars: [{name: b, image: b}]"),
		annotations: `kagenti.io/authbridge-proxy-memory-limit: 1Gi, kagenti.io/inbound-ports-exclude: 9100-9101,
			kagenti.io/inbound-bypass-paths: /metrics`,
		runtimes: []string{runtimeFor("name: mine", "trace: {endpoint: 'http://collector'}")},
	}.admit(t)
	assert.Empty(t, got.Warnings)
	assert.Equal(t, "a proxy-init authbridge-proxy b", containerNames(got.pod.Spec.InitContainers))
	assert.Equal(t, "9100:9101", got.env(t, "proxy-init")["EXCLUDED_PORTS"])
	assert.Contains(t, got.proxyConfig(t), `"/livez","/metrics"]`)
	assert.Equal(t, "http://collector", got.env(t, "app")["OTEL_EXPORTER_OTLP_ENDPOINT"])
	assert.Equal(t, new(int64(5)), got.pod.Spec.SecurityContext.FSGroup)

	proxy := got.container(t, "authbridge-proxy")
	assert.Equal(t, "1Gi", proxy.Resources.Limits.Memory().String())
	assert.Equal(t, "m.example/all/ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0", proxy.Image)

	ordinary := scenario{annotations: `kagenti.io/native-sidecars: "false"`}.admit(t)
	assert.Equal(t, "app authbridge-proxy", containerNames(ordinary.pod.Spec.Containers))
	assert.Equal(t, "no-proxy", codesOf(scenario{labels: noProxy}.admit(t).Reasons))
}

func TestExplainShowsTheProxysSettings(t *testing.T) {
	given := scenario{annotations: portCapture}
	explained := given.injector(t).Explain(given.request(t, given.podJSON(t)))
	assert.Subset(t, explained, []inject.Setting{
		{Name: "capture", Value: "port", Source: "annotation kagenti.io/capture"},
		{Name: "inbound port", Value: "8000", Source: "the Pod"},
		{Name: "audience", Value: "team1/weather", Source: "built-in default"},
	})
}
