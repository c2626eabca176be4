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
	part := json.RawMessage(a.pod.Annotations[proxyConfigAnnotation])
	for _, key := range path {
		var children map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(part, &children), "reasons: %v", a.Reasons)
		part = children[key]
	}
	return string(part)
}

func TestTheProxysConfigurationWithoutCredentials(t *testing.T) {
	got := scenario{}.admit(t)
	assert.Empty(t, got.Warnings)
	assert.Equal(t, "proxy-init authbridge-proxy", containerNames(got.pod.Spec.InitContainers))
	assert.Equal(t, "proxy-sidecar", got.Status.Profile)
	assert.Empty(t, got.env(t, "app"), "outbound traffic is left alone")
	assert.Empty(t, sidecar.Needs(&got.pod))
	assert.JSONEq(t, `{
		"mode": "proxy-sidecar",
		"listener": {
			"reverse_proxy_addr": ":15124", "reverse_proxy_backend": "http://127.0.0.1:8000",
			"forward_proxy_addr": "127.0.0.1:15123", "transparent_proxy_addr": "127.0.0.1:0"},
		"stats": {"address": "127.0.0.1:0"},
		"session": {"enabled": false},
		"pipeline": {"inbound": {"plugins": [{"name": "jwt-validation", "config": {
			"issuer": "https://issuer.example/realms/agents",
			"jwks_url": "https://issuer.example/realms/agents/protocol/openid-connect/certs",
			"audience": "team1/weather",
			"bypass_paths": ["/.well-known/*", "/healthz", "/readyz", "/livez"]}}]}}}`, got.proxyConfig(t))
}

func TestTheProxysConfigurationWithCredentials(t *testing.T) {
	got := scenario{
		annotations: operatorSecret,
		auth: testIssuer + `, jwksURL: 'http://keys', tokenURL: 'http://tokens', audience: unused,
			identity: spiffe, mtls: permissive, noTokenPolicy: allow,
			routes: [{host: '*.tools', targetAudience: tools, tokenScopes: a b}, {host: open, action: passthrough}]`,
	}.admit(t)
	assert.Empty(t, got.Warnings)
	assert.JSONEq(t, `{"mirror_files": false}`, got.proxyConfig(t, "spiffe"))
	assert.JSONEq(t, `{"mode": "permissive"}`, got.proxyConfig(t, "mtls"))
	assert.JSONEq(t, `{
		"inbound": {"plugins": [{"name": "jwt-validation", "config": {
			"issuer": "https://issuer.example/realms/agents",
			"jwks_url": "http://keys",
			"audience_file": "/shared/client-id.txt",
			"bypass_paths": ["/.well-known/*", "/healthz", "/readyz", "/livez"]}}]},
		"outbound": {"plugins": [{"name": "token-exchange", "config": {
			"token_url": "http://tokens",
			"no_token_policy": "allow",
			"identity": {"type": "spiffe", "jwt_audience": "https://issuer.example/realms/agents"},
			"routes": {"rules": [
				{"host": "*.tools", "target_audience": "tools", "token_scopes": "a b"},
				{"host": "open", "action": "passthrough"}]}}}]}}`, got.proxyConfig(t, "pipeline"))
	assert.Equal(t, []string{"CSIDriver csi.spiffe.io", "Secret weather.credentials client-id.txt"}, describeNeeds(t, got))
}

func TestWithoutAnIssuerTheNamespaceNamesIt(t *testing.T) {
	got := scenario{auth: "issuer: ''"}.admit(t)
	assert.Contains(t, got.proxyConfig(t), `"issuer":"${ISSUER}","jwks_url":"${KEYCLOAK_URL}/realms/${KEYCLOAK_REALM}/`)
	assert.Equal(t, []string{
		"ConfigMap authbridge-config ISSUER",
		"ConfigMap authbridge-config KEYCLOAK_REALM",
		"ConfigMap authbridge-config KEYCLOAK_URL",
	}, describeNeeds(t, got))
}

func TestAUsersDollarSignIsNotExpanded(t *testing.T) {
	got := scenario{
		annotations: `kagenti.io/inbound-bypass-paths: '/${HOME}/"'`,
		auth:        "issuer: 'https://issuer.example/$REALM', audience: $AUDIENCE",
	}.admit(t)
	assert.NotContains(t, got.proxyConfig(t), "$")

	var decoded any
	require.NoError(t, json.Unmarshal([]byte(got.proxyConfig(t)), &decoded))
	plain, err := json.Marshal(decoded)
	require.NoError(t, err)
	for _, text := range []string{`"$AUDIENCE"`, `/$REALM"`, `"/${HOME}/\""`} {
		assert.Contains(t, string(plain), text)
	}
}

func TestAConfigurationThatArrivesIsNeverKept(t *testing.T) {
	ours := scenario{}.admit(t)
	brought := scenario{annotations: proxyConfigAnnotation + ": '{}'"}.admit(t)
	assert.Equal(t, ours.proxyConfig(t), brought.proxyConfig(t))
	assert.Equal(t, "setting-ignored", codes(brought.Warnings))

	const tamper = `[{"op": "add", "path": "/metadata/annotations/kagenti.io~1authbridge-config", "value": "{}"}]`
	again := scenario{}.admitJSON(t, applyPatch(t, ours.encoded, []byte(tamper)))
	assert.Equal(t, inject.Completed, again.Outcome)
	assert.Equal(t, ours.pod, again.pod)
}

func TestWhichPortIsTheApps(t *testing.T) {
	const twoContainers = `containers: [
		{name: app, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 9100}]},
		{name: other, ports: [{containerPort: 8000}]}]`
	tests := []struct {
		given scenario
		want  string
	}{
		{given: scenario{spec: twoContainers}, want: "9100"},
		{given: scenario{spec: twoContainers, annotations: "kagenti.io/inbound-ports-exclude: '9100'"}, want: "8000"},
		{given: scenario{spec: twoContainers, annotations: "kagenti.io/inbound-port: '8000'"}, want: "8000"},
		{
			given: scenario{spec: "containers: [{name: app}]", annotations: "kagenti.io/inbound-port: ' 81 '"},
			want:  "81",
		},
		{given: scenario{spec: "containers: [{name: app}], initContainers: [{name: a, ports: [{containerPort: 1}]}]"}},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			assert.Equal(t, test.want, test.given.admit(t).env(t, "proxy-init")["KAGENTI_APP_PORT"])
		})
	}
}

func TestAContainerFromALaterWebhookDoesNotBecomeTheApp(t *testing.T) {
	const mesh = `[{"op": "add", "path": "/spec/containers/0", "value": {"name": "mesh", "ports": [{"containerPort": 15090}]}}]`
	for _, capture := range []string{"iptables", "port"} {
		given := scenario{config: "proxy: {capture: " + capture + "}"}
		first := given.admit(t)
		second := given.admitJSON(t, applyPatch(t, first.encoded, []byte(mesh)))
		assert.Equal(t, inject.Unchanged, second.Outcome, capture)
		assert.Equal(t, first.Status.Revision, second.Status.Revision, capture)
	}
}

func TestTheRedirectLeavesTheAppAsItIs(t *testing.T) {
	given := scenario{}
	var submitted corev1.Pod
	require.NoError(t, json.Unmarshal(given.podJSON(t), &submitted))
	got := given.admit(t)
	assert.Equal(t, submitted.Spec.Containers, got.pod.Spec.Containers)

	script := got.container(t, "proxy-init").Command[2]
	assert.NotContains(t, script, "$(", "Kubernetes would expand it")
	assert.NotContains(t, script, "$$", "Kubernetes would make it one")
}

func TestPortCaptureMovesTheApp(t *testing.T) {
	got := scenario{annotations: portCapture, spec: `containers: [{
		name: app,
		ports: [{name: http, containerPort: 8000, hostPort: 80}],
		env: [{name: PORT, value: "8000"}, {name: A, value: a}, {name: PORT, valueFrom: {fieldRef: {fieldPath: a}}}],
		livenessProbe: {httpGet: {path: /healthz, port: http}},
		readinessProbe: {httpGet: {path: /readyz, port: 8000}},
		lifecycle: {preStop: {httpGet: {path: /livez, port: http}}}}]`,
	}.admit(t)
	assert.Equal(t, "listen-address-replaced", codes(got.Warnings))
	assert.Equal(t, "authbridge-proxy", containerNames(got.pod.Spec.InitContainers))
	assert.JSONEq(t, `":8000"`, got.proxyConfig(t, "listener", "reverse_proxy_addr"))
	assert.JSONEq(t, `"http://127.0.0.1:15125"`, got.proxyConfig(t, "listener", "reverse_proxy_backend"))

	taken := corev1.ContainerPort{Name: "http", ContainerPort: 8000, HostPort: 80, Protocol: corev1.ProtocolTCP}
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

func TestOutboundCallsGoThroughTheProxyOnlyWithCredentials(t *testing.T) {
	envOf := func(own string) (map[string]string, string) {
		spec := "containers: [{name: app, ports: [{containerPort: 8000}], env: [" + own + "]}]"
		got := scenario{annotations: operatorSecret, spec: spec}.admit(t)
		return got.env(t, "app"), codes(got.Warnings)
	}

	env, warnings := envOf("")
	assert.Empty(t, warnings)
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"} {
		assert.Equal(t, "http://127.0.0.1:15123", env[name], name)
	}
	assert.Contains(t, env["NO_PROXY"], ",$(KUBERNETES_SERVICE_HOST),")
	assert.Equal(t, env["NO_PROXY"], env["no_proxy"])

	env, warnings = envOf("{name: https_proxy, value: own}")
	assert.Equal(t, "own-proxy-settings", warnings)
	assert.Equal(t, map[string]string{"https_proxy": "own"}, env)

	env, warnings = envOf("{name: NO_PROXY, value: own}")
	assert.Equal(t, "own-proxy-settings", warnings)
	assert.Equal(t, "http://127.0.0.1:15123", env["HTTP_PROXY"])
	assert.Equal(t, "$(NO_PROXY)", env["no_proxy"])
}

func TestCredentialsThatArriveAfterTheProxyAreApplied(t *testing.T) {
	const operator = `[{"op": "add", "value": "late",
		"path": "/metadata/annotations/kagenti.io~1keycloak-client-credentials-secret-name"}]`
	given := scenario{}
	late := given.admitJSON(t, applyPatch(t, given.admit(t).encoded, []byte(operator)))
	early := scenario{annotations: "kagenti.io/keycloak-client-credentials-secret-name: late"}.admit(t)

	assert.Equal(t, early.proxyConfig(t), late.proxyConfig(t))
	assert.Equal(t, early.pod.Spec, late.pod.Spec)
}

func TestOnlyMTLSAndASPIFFEIdentityBringInSPIRE(t *testing.T) {
	tests := []struct {
		given scenario
		want  bool
	}{
		{given: scenario{}},
		{given: scenario{auth: "mtls: permissive"}, want: true},
		{given: scenario{auth: "identity: spiffe"}},
		{given: scenario{auth: "identity: spiffe", annotations: operatorSecret}, want: true},
		{given: scenario{auth: "mtls: permissive", labels: "kagenti.io/spire: disabled"}},
		{given: scenario{auth: "mtls: permissive", labels: `kagenti.io/spiffe-helper-inject: "false"`}},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			require.Equal(t, inject.Injected, got.Outcome)
			if test.want {
				assert.Contains(t, string(got.encoded), "csi.spiffe.io")
				assert.NotEmpty(t, got.proxyConfig(t, "spiffe"))
			} else {
				assert.NotContains(t, string(got.encoded), "csi.spiffe.io")
				assert.Empty(t, got.proxyConfig(t, "mtls"), "mTLS without SPIRE is fatal")
			}
		})
	}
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
	usual := scenario{}.admit(t).Status.Revision
	assert.NotEqual(t, usual, scenario{auth: testIssuer + ", audience: other"}.admit(t).Status.Revision)
}

func TestTheExistingSettingsWorkWithTheProxy(t *testing.T) {
	got := scenario{
		config: mirrorConfig + "}, fsGroup: 5, " + addon("initContainers: [{name: a, image: a}], sidecars: [{name: b, image: b}]"),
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
	assert.Equal(t, "no-sidecars", codes(scenario{labels: noProxy}.admit(t).Reasons))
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
