package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

func TestAgentRuntimeMergesOverDefaultsAndUnderTheContainer(t *testing.T) {
	got := scenario{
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
	}, got.env(t, "app"))
	assert.Equal(t, "mine", got.Status.AgentRuntime)
}

func TestOldestAgentRuntimeWins(t *testing.T) {
	got := scenario{runtimes: []string{
		runtimeFor("name: a, creationTimestamp: '2026-02-01T00:00:00Z'", ""),
		runtimeFor("name: c, creationTimestamp: '2026-01-01T00:00:00Z'", ""),
		runtimeFor("name: b, creationTimestamp: '2026-01-01T00:00:00Z'", ""),
	}}.admit(t)
	assert.Equal(t, "b", got.Status.AgentRuntime)
	assert.Equal(t, "duplicate-agent-runtime", codesOf(got.Warnings))
}

func TestPortListsAsPeopleTypeThem(t *testing.T) {
	env := scenario{
		config:      "proxy: {inboundPortsExclude: [5432, '7000:7001']}",
		annotations: "kagenti.io/inbound-ports-exclude: ' 443; 8100 - 8110, 8080  5432,'",
	}.admit(t).env(t, "proxy-init")
	assert.Equal(t, "5432,7000:7001,443,8100:8110,8080", env["EXCLUDED_PORTS"])
}

func TestBypassPathsAddToTheBuiltInOnes(t *testing.T) {
	got := scenario{profile: proxySidecar, annotations: "kagenti.io/inbound-bypass-paths: '/metrics, /healthz'"}.admit(t)
	assert.Contains(t, got.proxyConfig(t), `["/.well-known/*","/healthz","/readyz","/livez","/metrics"]`)
}

func TestResourceLayers(t *testing.T) {
	resources := scenario{
		config:      "resources: {authbridgeProxy: {requests: {memory: 70Mi}, limits: {cpu: null}}}",
		annotations: "kagenti.io/authbridge-proxy-cpu-request: '2'",
	}.admit(t).container(t, "authbridge-proxy").Resources
	assert.Equal(t, "2", resources.Requests.Cpu().String())
	assert.Equal(t, "70Mi", resources.Requests.Memory().String())
	assert.Equal(t, "384Mi", resources.Limits.Memory().String())
	assert.Len(t, resources.Limits, 1)
}

func TestTheProxyNamesAUserOnlyWhenItWouldInheritRoot(t *testing.T) {
	proxyUser := func(profile, podUser string) *int64 {
		got := scenario{profile: profile, spec: "securityContext: {runAsUser: " + podUser + "}"}.admit(t)
		return got.container(t, "authbridge-proxy").SecurityContext.RunAsUser
	}
	assert.Nil(t, proxyUser(builtin, "5"))
	assert.Nil(t, proxyUser(proxySidecar, "5"))
	assert.Equal(t, new(int64(65532)), proxyUser(builtin, "0"))
	assert.Equal(t, new(int64(1001)), proxyUser(proxySidecar, "0"))
}

func TestThePodsOwnFSGroupWins(t *testing.T) {
	fsGroup := func(spec string) *int64 {
		return scenario{config: "fsGroup: 0", spec: spec}.admit(t).pod.Spec.SecurityContext.FSGroup
	}
	assert.Equal(t, new(int64(0)), fsGroup(""))
	assert.Equal(t, new(int64(0)), fsGroup("securityContext: {runAsUser: 5}"))
	assert.Equal(t, new(int64(7)), fsGroup("securityContext: {fsGroup: 7}"))
}

func TestAPodThatAnotherPodOwns(t *testing.T) {
	admit := func(given scenario, reference metav1.OwnerReference, ownersController *metav1.OwnerReference) inject.Result {
		request := given.request(t, given.podJSON(t))
		request.Pod.Metadata.Name = "child"
		request.Pod.Metadata.OwnerReferences = []metav1.OwnerReference{reference}
		workload, err := owner.Follow(&request.Pod.Metadata.ObjectMeta, func(metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
			return ownersController, true, nil
		})
		require.NoError(t, err)
		request.Workload = workload
		return given.injector(t).Inject(request)
	}
	controller := func(name string) metav1.OwnerReference {
		return metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: name, Controller: new(true)}
	}
	withRuntime := scenario{runtimes: []string{runtimeFor("name: mine", "")}}

	got := admit(withRuntime, controller("weather"), nil)
	assert.Equal(t, "mine", got.Status.AgentRuntime)
	assert.Empty(t, got.Warnings)

	got = admit(withRuntime, controller("weather-x7k2p"), nil)
	assert.Equal(t, "owner-runtime-ignored", codesOf(got.Warnings), "the owner has a generated name")
	assert.Empty(t, admit(withRuntime, controller("travel-x7k2p"), nil).Warnings)

	got = admit(withRuntime, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "weather"}, nil)
	assert.Equal(t, "owner-runtime-ignored", codesOf(got.Warnings), "the owner is no controller")

	got = admit(scenario{auth: "operatorCredentials: true"}, controller("launcher-0"), &statefulSet)
	assert.Equal(t, "StatefulSet/db", got.Status.Workload)
	assert.NotContains(t, string(got.Patch), "keycloak-client-credentials", "the operator may not register that workload")
}
