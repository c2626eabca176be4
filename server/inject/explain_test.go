package inject_test

import (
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
