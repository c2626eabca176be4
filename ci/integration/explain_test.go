package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestExplain(t *testing.T) {
	r := healthy(t, "defaults: {trace: {protocol: grpc}, spiffe: {trustDomain: example.org}}")
	other := trustedWebhook(t, func(*corev1.Pod) string { return "" }) + ", " + rules("", "pods")
	r.apply(configuration("Mutating", "a", other) + configuration("Mutating", "b", only("elsewhere")+other) + configuration("Mutating", "z", other) +
		strings.Replace(deployment("tool", ""), agentLabel, "kagenti.io/type: tool", 1) +
		strings.Replace(deployment("plain", ""), agentLabel+",", "", 1) + deployment("refused", "hostNetwork: true"))
	explain := func(args string, exitCode int, want ...string) {
		t.Helper()
		output := r.Run(t.Context(), testenv.Helm3, append([]string{"kagenti", "explain", "-n", r.name}, strings.Fields(args)...)...)
		assert.Equal(t, exitCode, output.ExitCode, args)
		for _, pattern := range want {
			assert.Regexp(t, pattern, output.Stdout+output.Stderr)
		}
	}

	explain("deploy/weather-agent", 0, "a new Pod is injected", "✓ namespaceSelector", "AgentRuntime +weather-agent,", "1 of 1 are up to date",
		`OTEL_EXPORTER_OTLP_PROTOCOL +AgentRuntime weather-agent +http/protobuf`, `SPIFFE_TRUST_DOMAIN +config.yaml +example.org`,
		`client registration +label kagenti.io/client-registration-inject +true`, `envoy-proxy memory limit +built-in default +256Mi`,
		`a/a.example.com .*\n +kagenti-webhook/inject.kagenti.io .*\n +z/z.example.com`)
	pod := r.pods("app=weather-agent", 1)[0].Name
	explain("pod "+pod, 0, "it is injected", `Pod/`+pod+` -> ReplicaSet/weather-agent-\w+ -> Deployment/weather-agent`)
	explain("deployment/tool", 0, "not injected", `✗ gates +\[tools-disabled\]`)
	explain("deployments.apps/plain", 0, "✗ objectSelector +needs kagenti.io/type", `✗ labels +\[not-an-agent\]`)
	explain("deployment/refused -o json", 1, `"outcome": "refused"`, `"code": "host-network"`)
	explain("deployment/absent", 2, "has no Deployment named")
	explain("configmap/envoy-config", 2, "has no Pod template")
	explain("nonsense/a", 2, "no kind")

	r.upgrading("")()
	explain("deployment/weather-agent", 0, "1 of 1 run an earlier configuration", "rollout restart deployment/weather-agent")

	r.upgrading("defaults: {mirror: {registry: m.example}, addons: [{name: a, selector: {}, env: [{name: OTEL_SERVICE_NAME, value: ours}]}]}")()
	r.kubectl("label", "namespace", r.name, "pod-security.kubernetes.io/enforce=baseline")
	explain("deployment/weather-agent", 1, "a new Pod is refused", "✗ Pod Security", "OTEL_SERVICE_NAME +add-on a +ours", "proxy-init image +mirror +m.example/")
}
