package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func runtimeFor(metadata, spec string) string {
	return "{metadata: {" + metadata + "}, spec: {targetRef: {apiVersion: v1, kind: Pod, name: weather}, " + spec + "}}"
}

func TestAgentRuntimeMergesOverDefaultsAndUnderTheContainer(t *testing.T) {
	a := scenario{
		config:   "trace: {endpoint: default, protocol: http, sampling: {rate: 0.5}}, spiffe: {trustDomain: default.example}",
		runtimes: []string{runtimeFor("name: mine", "trace: {endpoint: 'http://$(HOST)', sampling: {rate: 0}}")},
		spec:     "containers: [{name: app, env: [{name: OTEL_SERVICE_NAME, value: own}]}]",
	}.admit(t)
	assert.Equal(t, map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT": "http://$$(HOST)",
		"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
		"OTEL_TRACES_SAMPLER":         "parentbased_traceidratio",
		"OTEL_TRACES_SAMPLER_ARG":     "0",
		"OTEL_SERVICE_NAME":           "own",
		"SPIFFE_TRUST_DOMAIN":         "default.example",
	}, a.env(t, "app"))
	assert.Equal(t, "mine", a.Status.AgentRuntime)
}

func TestOldestAgentRuntimeWins(t *testing.T) {
	a := scenario{runtimes: []string{
		runtimeFor("name: a, creationTimestamp: '2026-02-01T00:00:00Z'", ""),
		runtimeFor("name: c, creationTimestamp: '2026-01-01T00:00:00Z'", ""),
		runtimeFor("name: b, creationTimestamp: '2026-01-01T00:00:00Z'", ""),
	}}.admit(t)
	assert.Equal(t, "b", a.Status.AgentRuntime)
	assert.Equal(t, []string{"duplicate-agent-runtime"}, codes(a.Warnings))
}

func TestPortListsAsPeopleTypeThem(t *testing.T) {
	env := scenario{
		config:      "proxy: {outboundPortsExclude: [5432], inboundPortsExclude: ['7000:7001']}",
		annotations: "kagenti.io/outbound-ports-exclude: ' 443; 8000 - 8010, 8080  5432,', kagenti.io/inbound-ports-exclude: '9100'",
	}.admit(t).env(t, "proxy-init")
	assert.Equal(t, "8080,5432,443,8000:8010", env["OUTBOUND_PORTS_EXCLUDE"])
	assert.Equal(t, "7000:7001,9100", env["INBOUND_PORTS_EXCLUDE"])
}

func TestBypassPathsAddToTheBuiltInOnes(t *testing.T) {
	env := scenario{annotations: "kagenti.io/inbound-bypass-paths: '/metrics, /healthz'"}.admit(t).env(t, "envoy-proxy")
	assert.Equal(t, "/.well-known/*,/healthz,/readyz,/livez,/metrics", env["BYPASS_INBOUND_PATHS"])
}

func TestResourceLayers(t *testing.T) {
	resources := scenario{
		config:      "resources: {envoyProxy: {requests: {memory: 70Mi}, limits: {cpu: null}}}",
		annotations: "kagenti.io/envoy-proxy-cpu-request: '2'",
	}.admit(t).container(t, "envoy-proxy").Resources
	assert.Equal(t, "2", resources.Requests.Cpu().String())
	assert.Equal(t, "70Mi", resources.Requests.Memory().String())
	assert.Equal(t, "256Mi", resources.Limits.Memory().String())
	assert.Len(t, resources.Limits, 1)
}

func TestHelpersNameAUserOnlyWhenTheyWouldInheritRoot(t *testing.T) {
	assert.Nil(t, scenario{spec: "securityContext: {runAsUser: 5}"}.admit(t).container(t, "spiffe-helper").SecurityContext.RunAsUser)
	assert.EqualValues(t, 1001, *scenario{spec: "securityContext: {runAsUser: 0}"}.admit(t).container(t, "spiffe-helper").SecurityContext.RunAsUser)
}

func TestThePodsOwnFSGroupWins(t *testing.T) {
	assert.EqualValues(t, 0, *scenario{config: "fsGroup: 0"}.admit(t).pod.Spec.SecurityContext.FSGroup)
	assert.EqualValues(t, 7, *scenario{config: "fsGroup: 0", spec: "securityContext: {fsGroup: 7}"}.admit(t).pod.Spec.SecurityContext.FSGroup)
}

func TestCombinedSidecarGetsTheAdminSecretOnlyToRegister(t *testing.T) {
	s := scenario{gates: "combinedSidecar: true"}
	assert.Contains(t, s.admit(t).env(t, "authbridge"), "KEYCLOAK_ADMIN_PASSWORD")
	s.labels = "kagenti.io/client-registration-inject: null"
	assert.NotContains(t, s.admit(t).env(t, "authbridge"), "KEYCLOAK_ADMIN_PASSWORD")
}
