package cmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const guardedAgent = `apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  template:
    metadata:
      labels: {kagenti.io/type: agent}
      annotations: {kagenti.io/require-auth: "true"}
    spec: {containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]}
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: r}
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  auth:
    inbound:
      allow:
        - serviceAccounts: [team2/planner]
`

func TestPreviewOfRules(t *testing.T) {
	const rule = "        - serviceAccounts: [team2/planner]\n"
	tests := map[string]struct {
		old, edited  string
		want         string
		wantExitCode int
	}{
		"sound":                 {"", "", `protection: full\n  allow: serviceAccounts team2/planner\n`, 0},
		"nobody":                {"allow:\n" + rule, "allow: []\n", `allow: nobody\n`, 0},
		"allow without a value": {rule, "", `error.*\[invalid-auth\][^$]*spec.auth.inbound.allow: has no value`, 1},
		"a misspelt key":        {"allow:", "alow:", `error.*\[invalid-auth\][^$]*inbound.alow: unknown key`, 1},
		"a misspelt auth":       {"  auth:", "  auht:", `error.*\[runtime-misspelt-field\][^$]*did you mean auth`, 1},
		"auth beside spec":      {"  auth:", "auth:", `error.*\[runtime-misspelt-field\][^$]*directly under spec`, 1},
		"allow twice":           {rule, rule + "      allow: []\n", `allow: nobody[^$]*error.*\[runtime-duplicate-key\]`, 1},
		"a forgotten dash":      {rule, rule + "          serviceAccounts: [a/b]\n", `spec.auth.inbound.allow.0.serviceAccounts appears again`, 1},
		"not required":          {`"true"`, `"false"`, `warning.*\[auth-not-required\]`, 0},
		"a version":             {`require-auth: "true"`, `auth-version: "1"`, `error.*\[auth-missing\]`, 1},
		"opted out":             {"type: agent}", "type: agent, kagenti.io/inject: disabled}", `error.*\[auth-unenforced\]`, 1},
		"not labelled":          {"kagenti.io/type: agent", "app: a", `error.*\[auth-unenforced\]`, 1},
		"another group":         {"agent.kagenti.dev", "kagenti.io", `error.*\[runtime-misspelt-field\][^$]*agent.kagenti.dev/v1alpha1`, 1},
		"another namespace":     {"name: a}\n  auth", "name: a, namespace: b}\n  auth", `error.*\[runtime-misspelt-field\][^$]*targetRef.namespace`, 1},
		"another target":        {"Deployment, name: a", "Deployment, name: b", `error.*\[runtime-target-missing\]`, 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := run(strings.Replace(guardedAgent, test.old, test.edited, 1), "preview", "-", "--no-diff")
			assert.Regexp(t, test.want, got.stdout)
			assert.Equal(t, test.wantExitCode, got.exitCode, got.stderr)
			assert.Equal(t, name == "not required", strings.Contains(got.stdout, "auth-not-required"))
		})
	}
}

func TestPreviewComparesRules(t *testing.T) {
	looser := strings.Replace(guardedAgent, "team2/planner", "team2/*", 1)

	got := run(looser, "preview", "-", "--against-manifests", tempFile(t, guardedAgent), "--fail-on=warning", "-o", "markdown")
	assert.Equal(t, 1, got.exitCode)
	assert.Contains(t, got.stdout, "`proxy configuration allow`: `serviceAccounts team2/planner` → `serviceAccounts team2/*`")
	assert.Contains(t, got.stdout, "protection-reduced")

	got = run(guardedAgent, "preview", "-", "--against-manifests", tempFile(t, looser), "--fail-on=warning")
	assert.Zero(t, got.exitCode, got.stdout)
	assert.Contains(t, got.stdout, "needs a restart")
}

func TestPreviewOfAToolWithoutItsLabel(t *testing.T) {
	tool := strings.NewReplacer("kagenti.io/type: agent", "app: a", "type: agent", "type: tool").Replace(guardedAgent)
	alone, _, _ := strings.Cut(tool, "---")
	tests := map[string]struct {
		manifests, want string
		wantExitCode    int
	}{
		"required":        {tool, `error.*\[auth-unenforced\][^$]*kagenti.io/type: tool;`, 1},
		"no AgentRuntime": {alone, `error.*\[auth-unenforced\]`, 1},
		"not required":    {strings.Replace(tool, `"true"`, `"false"`, 1), `warning.*\[runtime-target-unlabelled\][^$]*kagenti.io/type: tool\n`, 0},
		"Rossoctl's":      {strings.Replace(tool, "agent.kagenti.dev", "agent.rossoctl.dev", 1), `protection: full`, 0},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := run(test.manifests, "preview", "-", "--no-diff", "--set", "rossoctl.enabled=true")
			assert.Regexp(t, test.want, got.stdout)
			assert.Equal(t, test.wantExitCode, got.exitCode, got.stderr)
		})
	}
}

func TestPreviewRefusesValuesThatLoseTheirRules(t *testing.T) {
	values := tempFile(t, "defaults:\n  auth: {allow: [{serviceAccounts: [a/b]}]}\n  auth: {noTokenPolicy: deny}\n")
	got := run(guardedAgent, "preview", "-", "-f", values)
	assert.NotZero(t, got.exitCode)
	assert.Contains(t, got.stderr, "appears again")
}

func TestPreviewTakesTheLastDocumentOfAnAgentRuntime(t *testing.T) {
	_, runtime, _ := strings.Cut(guardedAgent, "---")

	got := run(guardedAgent+"---"+strings.Replace(runtime, "team2/planner", "team2/last", 1), "preview", "-", "--no-diff")
	assert.Regexp(t, `allow: serviceAccounts team2/last\n[^$]*error.*\[duplicate-agent-runtime\][^$]*a later document`, got.stdout)
	assert.NotContains(t, got.stdout, "applies instead")

	got = run(guardedAgent+"---"+runtime, "preview", "-", "--no-diff")
	assert.Zero(t, got.exitCode, "a copy loses no rule")
}
