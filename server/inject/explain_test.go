package inject_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestExplainListsWhatThePodGets(t *testing.T) {
	given := scenario{
		config: mirrorConfig + "}, trace: {endpoint: a, protocol: grpc}, " +
			addon("env: [{name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/json}]"),
		annotations: "kagenti.io/authbridge-proxy-cpu-limit: '1'",
		spec:        "containers: [{name: app, env: [{name: OTEL_SERVICE_NAME, value: own}]}]",
		runtimes:    []string{runtimeFor("name: mine", "trace: {endpoint: b}")},
	}
	explained := given.injector(t).Explain(given.request(t, given.podJSON(t)))

	assert.Subset(t, explained, []inject.Setting{
		{Name: "proxy", Value: "true", Source: "built-in default"},
		{Name: "authbridge-proxy image", Value: given.admit(t).container(t, "authbridge-proxy").Image, Source: "mirror"},
		{Name: "authbridge-proxy cpu limit", Value: "1", Source: "annotation kagenti.io/authbridge-proxy-cpu-limit"},
		{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: "b", Source: "AgentRuntime mine"},
		{Name: "OTEL_EXPORTER_OTLP_PROTOCOL", Value: "http/json", Source: "add-on a"},
		{Name: "OTEL_SERVICE_NAME", Value: "its own, on container app", Source: "the Pod"},
		{Name: "add-on", Value: "a", Source: "config.yaml"},
		{Name: "mirror every image", Value: "false", Source: "config.yaml"},
	})
}

func explainedLines(t *testing.T, given scenario) []string {
	var lines []string
	for _, setting := range given.injector(t).Explain(given.request(t, given.podJSON(t))) {
		lines = append(lines, setting.Name+" = "+setting.Value+" ("+setting.Source+")")
	}
	return lines
}

func TestExplainListsAudiencesURLsAndRoutes(t *testing.T) {
	scenario{
		auth: testIssuer + ", jwksURL: 'http://keys', tokenURL: 'http://tokens', audiences: [more], " +
			"routes: [{host: a, targetAudience: b, tokenURL: 'http://other'}]",
		annotations: operatorSecret,
	}.run(t, func(t *testing.T, given scenario) {
		assert.Subset(t, explainedLines(t, given), []string{
			"issuer = https://issuer.example/realms/agents (config.yaml)",
			"jwksURL = http://keys (config.yaml)",
			"tokenURL = http://tokens (config.yaml)",
			"client ID audience = the client ID in Secret weather.credentials (built-in default)",
			"further audience = more (config.yaml)",
			"route = a: audience b (config.yaml)",
			"tokenURL of a = http://other (config.yaml)",
			"namespace's routes = those in ConfigMap authproxy-routes, if it exists (built-in default)",
		})
	})
}

func TestExplainSaysWhereTheProxyGetsWhatIsNotSet(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	for _, test := range []struct {
		given scenario
		want  []string
	}{
		{scenario{}, []string{"audience = team1/weather (built-in default)"}},
		{scenario{auth: noIssuer, annotations: operatorSecret}, []string{
			"issuer = from ConfigMap authbridge-config (built-in default)",
			"jwksURL = from ConfigMap authbridge-config (built-in default)",
			"tokenURL = from ConfigMap authbridge-config (built-in default)",
		}},
		{scenario{profile: builtin, auth: noIssuer}, []string{"jwksURL = the API server's (built-in default)"}},
		{scenario{profile: builtin, auth: testIssuer + fmt.Sprintf(", publicURL: 'https://a.example', caBundle: %q", bundle)}, []string{
			"jwksURL = found by discovery (built-in default)",
			"public URL = https://a.example (config.yaml)",
			"caBundle = set (config.yaml)",
		}},
		{scenario{profile: proxySidecar, annotations: operatorSecret}, []string{
			"jwksURL = https://issuer.example/realms/agents/protocol/openid-connect/certs (built-in default)",
			"tokenURL = https://issuer.example/realms/agents/protocol/openid-connect/token (built-in default)",
		}},
	} {
		test.given.run(t, func(t *testing.T, given scenario) { assert.Subset(t, explainedLines(t, given), test.want) })
	}
}
