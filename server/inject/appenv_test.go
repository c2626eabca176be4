package inject_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

const (
	fullTracing   = "trace: {endpoint: 'http://collector:4318', protocol: http, sampling: {rate: 0.5}}"
	fromConfigMap = "valueFrom: {configMapKeyRef: {name: a, key: a}}"
)

func appWithEnv(env string) string {
	return "containers: [{name: app, ports: [{containerPort: 8000}], env: [" + env + "]}, {name: plain}]"
}

// tracingVariables joins the last words of the names of a container's OTEL variables, without its first few.
func tracingVariables(t *testing.T, got admitted, container string, skipped int) string {
	t.Helper()
	var words []string
	for _, variable := range got.container(t, container).Env[skipped:] {
		if strings.HasPrefix(variable.Name, "OTEL_") {
			words = append(words, variable.Name[strings.LastIndex(variable.Name, "_")+1:])
		}
	}
	return strings.Join(words, " ")
}

func TestTracingVariablesFitTheContainersOwn(t *testing.T) {
	const everything = "ENDPOINT PROTOCOL SAMPLER ARG NAME"
	tests := []struct {
		own          string
		wantAdded    string
		wantConflict bool
	}{
		{own: "OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://own:4317'", wantAdded: "SAMPLER ARG NAME"},
		{own: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, " + fromConfigMap, wantAdded: "SAMPLER ARG NAME"},
		{own: "OTEL_EXPORTER_OTLP_PROTOCOL, value: grpc", wantAdded: "SAMPLER ARG NAME", wantConflict: true},
		{own: "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, value: grpc", wantAdded: "SAMPLER ARG NAME", wantConflict: true},
		{own: "OTEL_EXPORTER_OTLP_PROTOCOL, " + fromConfigMap, wantAdded: "SAMPLER ARG NAME", wantConflict: true},
		{own: "OTEL_EXPORTER_OTLP_PROTOCOL, value: http/json", wantAdded: "ENDPOINT SAMPLER ARG NAME"},
		{own: "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, value: http/protobuf", wantAdded: everything},
		{own: "OTEL_TRACES_SAMPLER, value: jaeger_remote", wantAdded: "ENDPOINT PROTOCOL NAME"},
		{own: "OTEL_TRACES_SAMPLER_ARG, value: 'endpoint=a'", wantAdded: "ENDPOINT PROTOCOL NAME"},
		{own: "OTEL_TRACES_SAMPLER_ARG, value: '0.1'", wantAdded: "ENDPOINT PROTOCOL SAMPLER NAME"},
		{own: "OTEL_RESOURCE_ATTRIBUTES, value: 'a=b, service.name =c'", wantAdded: "ENDPOINT PROTOCOL SAMPLER ARG"},
		{own: "OTEL_RESOURCE_ATTRIBUTES, value: 'a=b,$(MORE)'", wantAdded: "ENDPOINT PROTOCOL SAMPLER ARG"},
		{own: "OTEL_RESOURCE_ATTRIBUTES, " + fromConfigMap, wantAdded: "ENDPOINT PROTOCOL SAMPLER ARG"},
		{own: "OTEL_RESOURCE_ATTRIBUTES, value: 'service.namespace=$(A),b=service.name'", wantAdded: everything},
	}
	for _, test := range tests {
		t.Run(test.own, func(t *testing.T) {
			given := scenario{config: fullTracing, spec: appWithEnv("{name: " + test.own + "}")}
			got := given.admit(t)
			assert.Equal(t, test.wantAdded, tracingVariables(t, got, "app", 1))
			assert.Equal(t, everything, tracingVariables(t, got, "plain", 0))
			assert.Equal(t, test.wantConflict, slices.Contains(got.Status.Warnings, "trace-protocol-conflict"))
			assert.Nil(t, given.admitJSON(t, got.encoded).Patch, "the second call")
		})
	}
}

func TestAnEndpointWithoutAProtocolFitsAnyProtocol(t *testing.T) {
	got := scenario{
		config: "trace: {endpoint: 'http://collector:4317'}",
		spec:   appWithEnv("{name: OTEL_EXPORTER_OTLP_PROTOCOL, value: grpc}"),
	}.admit(t)
	assert.Equal(t, "ENDPOINT NAME", tracingVariables(t, got, "app", 1))
	assert.Empty(t, got.Warnings)
}

func TestTracingVariablesFitThoseOfAnAddon(t *testing.T) {
	given := scenario{config: fullTracing + ", " + addon(`env: [
		{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://localhost:4317'},
		{name: OTEL_RESOURCE_ATTRIBUTES, value: service.name=a}]`)}

	got := given.admit(t)
	assert.Equal(t, "SAMPLER ARG", tracingVariables(t, got, "app", 2))
	assert.Nil(t, given.admitJSON(t, got.encoded).Patch, "the second call")

	assert.Contains(t, given.injector(t).Explain(given.request(t, given.podJSON(t))), inject.Setting{
		Name:   "OTEL_EXPORTER_OTLP_PROTOCOL",
		Value:  "left out of container app, which has OTEL_EXPORTER_OTLP_ENDPOINT",
		Source: "the Pod",
	})
}

func TestAnEndpointWithoutASchemeDrawsAWarning(t *testing.T) {
	const variable = "{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'collector:4317'}"
	tests := []struct {
		given scenario
		// wantOrigin is empty when there must be no warning.
		wantOrigin string
	}{
		{given: scenario{config: "trace: {endpoint: 'collector:4317'}"}, wantOrigin: "from config.yaml"},
		{
			given:      scenario{runtimes: []string{runtimeFor("name: mine", "trace: {endpoint: 'collector:4317'}")}},
			wantOrigin: "from AgentRuntime mine",
		},
		{given: scenario{config: addon("env: [" + variable + "]")}, wantOrigin: "of container app"},
		{given: scenario{spec: appWithEnv(variable)}, wantOrigin: "of container app"},
		{given: scenario{spec: appWithEnv("{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: $(URL)}")}},
		{given: scenario{config: "trace: {endpoint: 'https://collector'}"}},
		{given: scenario{config: "trace: {endpoint: 'unix:/run/collector.sock'}"}},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			if test.wantOrigin == "" {
				assert.Empty(t, got.Warnings)
				return
			}
			require.Equal(t, "endpoint-without-scheme", codesOf(got.Warnings))
			assert.Contains(t, got.Warnings[0].Cause, `"collector:4317" `+test.wantOrigin)
			assert.Equal(t, got.Warnings, test.given.admitJSON(t, got.encoded).Warnings, "the second call")
		})
	}
}
