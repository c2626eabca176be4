package cmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPreviewSaysWhy(t *testing.T) {
	const enforceMirror = "--set guard.enabled=true,defaults.mirror.enforce=true,defaults.mirror.registry=m.example"
	const baselineNamespace = "---\n{apiVersion: v1, kind: Namespace, " +
		"metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: baseline}}}"
	agent := deployment("a", agentLabels, "")
	unlabelled := deployment("a", "app: a", "")
	hostNetwork := deployment("a", agentLabels, "hostNetwork: true")
	withUnknownField := podTemplate(agentLabels, "later: kept")

	tests := []struct {
		name     string
		manifest string
		flags    string
		// want is a regular expression for standard output, followed by standard error.
		want         string
		wantExitCode int
	}{
		{
			name:     "an agent",
			manifest: agent,
			want: `(?s)Deployment default/a: injected\n.*requests added: 10m CPU, 24Mi memory` +
				`.*\n\+    - name: authbridge-proxy\n`,
		},
		{
			name:     "a Rollout, as YAML",
			manifest: object("argoproj.io/v1alpha1", "Rollout", "a", "template: "+withUnknownField),
			flags:    "-o yaml",
			want:     `(?s)kind: Pod.*"audiences":\["default/a"\].*later: kept.*kind: List`,
		},
		{
			name:     "a Sandbox",
			manifest: object("agents.x-k8s.io/v1alpha1", "Sandbox", "a", "podTemplate: "+withUnknownField),
			want:     "Sandbox default/a: injected",
		},
		{
			name:         "a refusal",
			manifest:     hostNetwork,
			want:         `a: refused\n  error \[host-network\] stdin:2`,
			wantExitCode: 1,
		},
		{
			name:         "a refusal, as Markdown",
			manifest:     hostNetwork,
			flags:        "-o markdown",
			want:         "error.. .`host-network`.*#host-network. `Deployment default/a`",
			wantExitCode: 1,
		},
		{
			name:         "a refusal, as JSON",
			manifest:     hostNetwork,
			flags:        "-o json",
			want:         `"items": \[\]\n}\nerror \[host-network\] stdin:2 Deployment default/a`,
			wantExitCode: 1,
		},
		{
			name:         "a refusal, as SARIF",
			manifest:     hostNetwork,
			flags:        "-o sarif",
			want:         `"ruleId": "host-network"`,
			wantExitCode: 1,
		},
		{
			name:     "a system namespace",
			manifest: agent,
			flags:    "-n kube-system",
			want:     `a: skipped\n  \[agent-excluded\] .*namespaceSelector`,
		},
		{
			name:     "a Namespace that is not in the input",
			manifest: agent,
			flags:    "--set webhook.requireNamespaceLabel=true",
			want:     "Namespace default is not in the input",
		},
		{
			name:     "no type label",
			manifest: unlabelled,
			want:     `\[not-an-agent\]`,
		},
		{
			name:     "a type label that the operator will add",
			manifest: unlabelled + agentRuntime("a", "1"),
			want:     `(?s)a: injected.*as kagenti-operator will label it`,
		},
		{
			name:         "Pod Security",
			manifest:     agent + baselineNamespace,
			want:         `\[pod-security\](?s).*proxy-init`,
			wantExitCode: 1,
		},
		{
			name:         "an unquoted boolean in one of two workloads",
			manifest:     deployment("a", agentLabels+", canary: true", "") + deployment("b", agentLabels, ""),
			want:         `(?s)b: injected.*unreadable-input\] stdin:2 .*boolean.*quote it`,
			wantExitCode: 2,
		},
		{
			name:     "an AgentRuntime whose target is missing",
			manifest: agent + agentRuntime("typo", "1"),
			want:     `\[runtime-target-missing\] AgentRuntime default/b`,
		},
		{
			name:         "an AgentRuntime with a value of the wrong type",
			manifest:     agent + agentRuntime("a", "all"),
			want:         "spec.trace.sampling.rate: text is the wrong type",
			wantExitCode: 2,
		},
		{
			name:         "an image outside the mirror",
			manifest:     agent,
			flags:        enforceMirror,
			want:         `(?s)rejected by the guard.*\[outside-mirror\].*image app`,
			wantExitCode: 1,
		},
		{
			name:     "every image in the mirror",
			manifest: agent,
			flags:    enforceMirror + ",defaults.mirror.scope=pod",
			want:     "a: injected",
		},
		{
			name:     "a misspelt label value",
			manifest: deployment("a", "kagenti.io/type: Agent", ""),
			want:     `\[mislabelled\](?s).*is "Agent"`,
		},
		{
			name:     "a misspelt label key",
			manifest: deployment("a", "kagenti.io/typ: agent", ""),
			want:     "kagenti.io/typ is misspelt",
		},
		{
			name:         "empty input",
			want:         "holds no Kubernetes object",
			wantExitCode: 2,
		},
		{
			name:         "values that would not install",
			manifest:     agent,
			flags:        "--set replicas=1",
			want:         "did you mean replicaCount",
			wantExitCode: 2,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := run(test.manifest, strings.Fields("preview - "+test.flags)...)
			assert.Regexp(t, test.want, got.stdout+got.stderr)
			assert.Equal(t, test.wantExitCode, got.exitCode)
		})
	}
}

func TestPreviewAgainstOldValues(t *testing.T) {
	withProxy := deployment("a", agentLabels, "")
	withoutProxy := deployment("b", agentLabels+`, kagenti.io/envoy-proxy-inject: "false"`, "")
	oldValues := tempFile(t, "logLevel: warn")

	got := run(withProxy+withoutProxy,
		"preview", "--against", oldValues, "--set", "defaults.images.proxy=proxy:9.9.9")

	require.Zero(t, got.exitCode, got.stderr)
	assert.Regexp(t,
		`(?s)^authbridge-proxy image: \S+ -> proxy:9.9.9\n.*\n\+      image: proxy:9.9.9\n.*a: injected; needs a restart.*b: skipped; no change.*1 to restart`,
		got.stdout)
	assert.NotContains(t, got.stdout, "+    - name: proxy-init")
}

func TestPreviewRefusesAnAbsurdQuantity(t *testing.T) {
	manifest := deployment("a", agentLabels, `overhead: {cpu: "1e-999999999"}`)

	got := run(manifest, "preview", "-")

	assert.Equal(t, 2, got.exitCode)
	assert.Contains(t, got.stdout, "spec.template.spec.overhead.cpu")
}
