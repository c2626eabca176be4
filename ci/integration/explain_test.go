package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// explainCase is one run of helm kagenti explain.
type explainCase struct {
	name         string
	args         string
	wantExitCode int
	// want has regular expressions that the output must match.
	want []string
}

// run runs the case as a subtest, in the namespace of the release's agents.
func (c explainCase) run(t *testing.T, r *release) {
	t.Helper()
	t.Run(c.name, func(t *testing.T) {
		args := append([]string{"kagenti", "explain", "-n", r.name}, strings.Fields(c.args)...)
		output := r.Run(t.Context(), testenv.Helm3, args...)
		assert.Equal(t, c.wantExitCode, output.ExitCode)
		for _, pattern := range c.want {
			assert.Regexp(t, pattern, output.Stdout+output.Stderr)
		}
	})
}

func TestExplain(t *testing.T) {
	r := healthy(t, `
featureGates: {injectTools: false}
defaults: {trace: {protocol: grpc}, spiffe: {trustDomain: example.org}}
`)

	// The API server calls a before our webhook and z after it. It does not call b for this namespace.
	noPatch := func(*corev1.Pod) string { return "" }
	podWebhook := trustedWebhook(t, noPatch) + ", " + rules("", "pods")
	r.apply(configuration("Mutating", "a", podWebhook) +
		configuration("Mutating", "b", only("elsewhere")+podWebhook) +
		configuration("Mutating", "z", podWebhook))

	tool := strings.Replace(deployment("tool", ""), agentLabel, "kagenti.io/type: tool", 1)
	notAnAgent := strings.Replace(deployment("plain", ""), agentLabel+",", "", 1)
	r.apply(tool + notAnAgent + deployment("refused", "hostNetwork: true"))
	pod := r.pods("app=weather-agent", 1)[0].Name

	tests := []explainCase{
		{
			name: "an agent",
			args: "deploy/weather-agent",
			want: []string{
				"a new Pod is injected",
				"✓ namespaceSelector",
				"AgentRuntime +weather-agent,",
				"1 of 1 are up to date",
				`OTEL_EXPORTER_OTLP_PROTOCOL +AgentRuntime weather-agent +http/protobuf`,
				`SPIFFE_TRUST_DOMAIN +config.yaml +example.org`,
				`To see \d+ settings at the default, add --all-settings`,
				`a/a.example.com .*\n +kagenti-webhook/inject.kagenti.io .*\n +z/z.example.com`,
			},
		},
		{
			name: "every setting",
			args: "deploy/weather-agent --all-settings",
			want: []string{`authbridge-proxy memory limit +built-in default +384Mi`},
		},
		{
			name: "a Pod",
			args: "pod " + pod,
			want: []string{
				"it is injected",
				`Pod/` + pod + ` -> ReplicaSet/weather-agent-\w+ -> Deployment/weather-agent`,
			},
		},
		{
			name: "a tool",
			args: "deployment/tool",
			want: []string{"not injected", `✗ gates +\[tools-disabled\]`},
		},
		{
			name: "no type label",
			args: "deployments.apps/plain",
			want: []string{"✗ objectSelector +needs kagenti.io/type", `✗ labels +\[not-an-agent\]`},
		},
		{
			name:         "a refusal, as JSON",
			args:         "deployment/refused -o json",
			wantExitCode: 1,
			want:         []string{`"outcome": "refused"`, `"code": "host-network"`},
		},
		{
			name:         "a missing object",
			args:         "deployment/absent",
			wantExitCode: 2,
			want:         []string{"has no Deployment named"},
		},
		{
			name:         "an object without Pods",
			args:         "serviceaccount/weather-agent",
			wantExitCode: 2,
			want:         []string{"has no Pod template"},
		},
		{
			name:         "an unknown kind",
			args:         "nonsense/a",
			wantExitCode: 2,
			want:         []string{"no kind"},
		},
	}
	for _, test := range tests {
		test.run(t, r)
	}

	upgradeToDefaults := r.upgrading("")
	upgradeToDefaults()
	explainCase{
		name: "after a change of values",
		args: "deployment/weather-agent",
		want: []string{"1 of 1 run an earlier configuration", "rollout restart deployment/weather-agent"},
	}.run(t, r)

	upgradeToMirrorAndAddon := r.upgrading(`
defaults:
  mirror: {registry: m.example}
  addons: [{name: a, selector: {}, env: [{name: OTEL_SERVICE_NAME, value: ours}]}]
`)
	upgradeToMirrorAndAddon()
	r.kubectl("label", "namespace", r.name, "pod-security.kubernetes.io/enforce=baseline")
	explainCase{
		name:         "with a mirror, an add-on and Pod Security",
		args:         "deployment/weather-agent",
		wantExitCode: 1,
		want: []string{
			"a new Pod is refused",
			"✗ Pod Security",
			"OTEL_SERVICE_NAME +add-on a +ours",
			"proxy-init image +mirror +m.example/",
		},
	}.run(t, r)
}
