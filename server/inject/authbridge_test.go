package inject_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// authBridgeFiles has the settings of each file in testdata/authbridge.
var authBridgeFiles = map[string]scenario{
	"issuer":           {},
	"namespace-issuer": {auth: "issuer: ''"},
	"no-port":          {spec: "containers: [{name: app}]"},
	"port-capture":     {annotations: "kagenti.io/capture: port", config: "proxy: {port: 7001}"},
	"other-ports":      {spec: appWithPorts("{containerPort: 81}"), config: "proxy: {port: 7001, inboundProxyPort: 7002}"},
	"strict-mtls":      {auth: "issuer: 'https://issuer.example/realms/agents/', mtls: strict, audience: agents"},
	"credentials":      {auth: "issuer: ''", annotations: operatorSecret},
	"dollar-signs": {
		auth:        "issuer: 'https://issuer.example/$REALM', audience: '<$(A) & é>'",
		annotations: `kagenti.io/inbound-bypass-paths: '/${HOME}/", /healthz, /public/**'`,
	},
	"token-exchange": {
		annotations: operatorSecret,
		auth: `issuer: 'https://issuer.example/realms/agents', jwksURL: 'http://keys', tokenURL: 'http://tokens',
			audience: unused, identity: spiffe, mtls: permissive, noTokenPolicy: allow,
			routes: [{host: '*.tools', targetAudience: tools, tokenScopes: a b, tokenURL: 'http://other'},
				{host: open, action: passthrough}]`,
	},
}

// Release 0.2.0 wrote these files, so -update leaves them alone. Upstream's proxy ignores a key that it
// does not know, so run it with a file before you change one: see E2E_AUTHBRIDGE.
func TestUpstreamsConfigurationIsThatOfRelease020(t *testing.T) {
	for name, given := range authBridgeFiles {
		t.Run(name, func(t *testing.T) {
			want, err := os.ReadFile("testdata/authbridge/" + name + ".json")
			require.NoError(t, err)
			got := given.in(proxySidecar).admit(t)
			assert.Equal(t, string(want), got.pod.Annotations[proxyConfigAnnotation]+"\n")
		})
	}
}

func TestWhatUpstreamsProxyNeeds(t *testing.T) {
	plain := scenario{profile: proxySidecar}.admit(t)
	assert.Empty(t, plain.Warnings)
	assert.Empty(t, plain.env(t, "app"), "outbound traffic is left alone")
	assert.Empty(t, describeNeeds(t, plain))

	exchanging := authBridgeFiles["token-exchange"].in(proxySidecar).admit(t)
	assert.Empty(t, exchanging.Warnings)
	assert.Equal(t, []string{"CSIDriver csi.spiffe.io", "Secret weather.credentials client-id.txt"}, describeNeeds(t, exchanging))
}

func TestWithoutAnIssuerTheNamespaceNamesIt(t *testing.T) {
	got := scenario{auth: "issuer: ''"}.in(proxySidecar).admit(t)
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
	}.in(proxySidecar).admit(t)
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
	ours := scenario{profile: proxySidecar}.admit(t)
	brought := scenario{annotations: proxyConfigAnnotation + ": '{}'"}.in(proxySidecar).admit(t)
	assert.Equal(t, ours.proxyConfig(t), brought.proxyConfig(t))
	assert.Equal(t, "setting-ignored", codesOf(brought.Warnings))

	const tamper = `[{"op": "add", "path": "/metadata/annotations/kagenti.io~1authbridge-config", "value": "{}"}]`
	again := scenario{profile: proxySidecar}.admitJSON(t, applyPatch(t, ours.encoded, []byte(tamper)))
	assert.Equal(t, inject.Completed, again.Outcome)
	assert.Equal(t, ours.pod, again.pod)
}

func TestOutboundCallsGoThroughTheProxyOnlyWithCredentials(t *testing.T) {
	envOf := func(own string) (map[string]string, string) {
		spec := "containers: [{name: app, ports: [{containerPort: 8000}], env: [" + own + "]}]"
		got := scenario{annotations: operatorSecret, spec: spec}.in(proxySidecar).admit(t)
		return got.env(t, "app"), codesOf(got.Warnings)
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
			got := test.given.in(proxySidecar).admit(t)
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
