package cmd

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	fluxKustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: agents, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./agents
  targetNamespace: team1
`
	fluxRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: kagenti-webhook, namespace: kagenti-webhook-system}
spec:
  chart: {spec: {chart: kagenti-webhook, sourceRef: {kind: HelmRepository, name: charts}}}
`
	wrapperApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: security}
spec:
  destination: {namespace: kagenti-webhook-system}
  source: {repoURL: "https://git.example/ops.git", path: wrapper, helm: {valueFiles: [values.yaml, prod.yaml]}}
`
	wrapperChart = `{apiVersion: v2, name: wrapper, version: 1.0.0, dependencies: [
  {name: kagenti-webhook, alias: auth, condition: auth.enabled, version: 0.3.0, repository: "oci://registry.example"}]}`
)

func rulesFor(target string) string {
	return object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "rules",
		"targetRef: {apiVersion: apps/v1, kind: Deployment, name: "+target+"}, auth: {inbound: {allow: [{serviceAccounts: [team1/planner]}]}}")
}

func agentRequiringAuth(name string) string {
	return strings.Replace(servingAgent(name, agentLabels), "{labels:", `{annotations: {kagenti.io/require-auth: "true"}, labels:`, 1)
}

// gate runs the documented workflow's last step, on two checkouts that differ by the changes.
func gate(t *testing.T, base, changes map[string]string, manifests, values string) result {
	t.Helper()
	files := map[string]string{"old/.git": "", "new/.git": ""}
	for name, text := range base {
		files["old/"+name] = text
		files["new/"+name] = text
	}
	for name, text := range changes {
		files["new/"+name] = text
	}
	inRepository(t, files)
	t.Chdir("new")
	return run("", "preview", manifests, "-f", values, "--no-diff", "--fail-on", "warning",
		"--against", "../old/"+values, "--against-manifests", "../old/"+manifests)
}

func TestTheGateSeesWhatFluxAndArgoCDDo(t *testing.T) {
	base := map[string]string{
		"cluster/agents.yaml":       fluxKustomization,
		"agents/kustomization.yaml": "resources: [a.yaml, rules.yaml]",
		"agents/a.yaml":             agentRequiringAuth("a"),
		"agents/rules.yaml":         rulesFor("a"),
		"platform/webhook.yaml":     wrapperApplication,
		"wrapper/Chart.yaml":        wrapperChart,
		"wrapper/values.yaml":       "auth: {replicaCount: 2}",
		"wrapper/prod.yaml":         "auth: {logLevel: info}",
	}
	const optOut = `  patches: [{target: {kind: Deployment}, patch: '[{"op": "replace", "path": "/spec/template/metadata",
    "value": {"labels": {"kagenti.io/type": "agent", "kagenti.io/inject": "disabled"}}}]'}]`
	const remoteChart = "---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r}, spec: {chartRef: {name: app}, values: {%s}}}"
	const reduced, notChecked = `warning \[protection-reduced\]`, `warning \[not-checked\]`
	type files = map[string]string

	for name, test := range map[string]struct {
		changes files
		// want is empty for a change that passes.
		want string
	}{
		"nothing":                  {},
		"a harmless field":         {changes: files{"cluster/agents.yaml": fluxKustomization + "  timeout: 5m"}},
		"a chart without agents":   {changes: files{"agents/rules.yaml": rulesFor("a") + fmt.Sprintf(remoteChart, "replicas: 2")}},
		"a new agent":              {changes: files{"agents/rules.yaml": rulesFor("a") + servingAgent("b", agentLabels)}},
		"a new name":               {changes: files{"agents/a.yaml": agentRequiringAuth("b"), "agents/rules.yaml": rulesFor("b")}},
		"a patch":                  {changes: files{"cluster/agents.yaml": fluxKustomization + optOut}, want: reduced},
		"the wrapper's values":     {changes: files{"wrapper/values.yaml": "auth: {featureGates: {globalEnabled: false}}"}, want: reduced},
		"the wrapper's condition":  {changes: files{"wrapper/prod.yaml": "auth: {enabled: false}"}, want: reduced},
		"the wrapper's dependency": {changes: files{"wrapper/Chart.yaml": strings.Replace(wrapperChart, "0.3.0", "0.4.0", 1)}, want: notChecked},
		"an unknown field":         {changes: files{"cluster/agents.yaml": fluxKustomization + "  future: 1"}, want: notChecked},
		"a targetNamespace": {
			changes: files{"cluster/agents.yaml": strings.Replace(fluxKustomization, "team1", "kube-system", 1)}, want: reduced,
		},
		"an agent in a chart": {
			changes: files{"agents/rules.yaml": rulesFor("a") + fmt.Sprintf(remoteChart, "podLabels: {kagenti.io/type: agent}")}, want: notChecked,
		},
		"a new agent that opts out": {
			changes: files{"agents/rules.yaml": rulesFor("a") + servingAgent("b", agentLabels+", kagenti.io/inject: disabled")},
			want:    reduced + `.*\n.*it is a new agent`,
		},
		"a new name, without the rules": {
			changes: files{"agents/a.yaml": servingAgent("b", agentLabels), "agents/rules.yaml": ""}, want: `(?s)in place of a.*` + reduced,
		},
		"a new name, without the label": {
			changes: files{"agents/a.yaml": servingAgent("b", "app: b"), "agents/rules.yaml": ""}, want: reduced,
		},
		"a pinned revision": {
			changes: files{"cluster/agents.yaml": fluxKustomization + object("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "ref: {tag: v1}")},
			want:    notChecked,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := gate(t, base, test.changes, "agents", "platform/webhook.yaml")
			assert.Regexp(t, cmp.Or(test.want, `team1/[ab]: injected`), got.stdout, got.stderr)
			assert.Equal(t, min(len(test.want), 1), got.exitCode, got.stdout)
		})
	}
}

func TestWhatIsTheSameOnBothSidesAndHidesNoAgentPassesTheGate(t *testing.T) {
	pinned := object("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "ref: {branch: production}")
	elsewhere := object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "crds", "path: ./config/crd")
	got := gate(t, map[string]string{
		"cluster/all.yaml":     fluxKustomization + pinned + elsewhere,
		"cluster/webhook.yaml": fluxRelease,
		"agents/a.yaml":        servingAgent("a", agentLabels),
	}, nil, ".", "cluster/webhook.yaml")
	assert.Equal(t, 0, got.exitCode, got.stdout)
	assert.Contains(t, got.stdout, "1 injected, 0 to restart, 2 things not checked")
}

func TestAComparisonSaysWhatBothSidesShare(t *testing.T) {
	inRepository(t, map[string]string{
		"new.yaml":      fluxKustomization + "---\n" + fluxRelease + "  values: {featureGates: {globalEnabled: false}}",
		"old.yaml":      fluxKustomization + "---\n" + fluxRelease,
		"agents/a.yaml": servingAgent("a", agentLabels),
	})
	got := run("", strings.Fields("preview new.yaml -f new.yaml --against-manifests old.yaml --fail-on warning")...)
	assert.Regexp(t, `warning \[not-checked\] .*agents\n.*both read this`, got.stdout)
	assert.Regexp(t, `warning \[not-checked\] the chart\n.*its release differs`, got.stdout)
	assert.Equal(t, 1, got.exitCode)
}

func TestValuesThatProtectLessFailTheGateWithoutAnyAgent(t *testing.T) {
	got := run(servingAgent("web", "app: web"), "preview", "--against", tempFile(t, "{}"), "--fail-on=warning",
		"--set=featureGates.globalEnabled=false")
	assert.Contains(t, got.stdout, "warning [protection-reduced] an agent with no settings of its own")
	assert.Equal(t, 1, got.exitCode)
}

func TestWhatIsNotKnownIsNoError(t *testing.T) {
	const release = "---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r, namespace: default}, spec: {chartRef: {name: app}}}\n"
	for manifest, want := range map[string]string{
		rulesFor("a") + release: "its target Deployment/a is not in the input, and may come from HelmRelease default/r",
		strings.Replace(servingAgent("a", agentLabels), "8000", "'${port}'", 1): "containerPort is a variable whose value is not known",
	} {
		got := run(manifest, "preview")
		assert.Contains(t, got.stdout, want)
		assert.Equal(t, 0, got.exitCode)
	}
}

func TestInputThatKubernetesWouldRejectIsNamed(t *testing.T) {
	for manifest, want := range map[string]string{
		strings.Replace(servingAgent("a", agentLabels), "Deployment", "DEPLOYMENT", 1): "Kubernetes has no kind DEPLOYMENT",
		strings.Replace(servingAgent("a", agentLabels), "{name: a}", "{}", 1):          "it has no name",
	} {
		got := run(manifest, "preview")
		assert.Contains(t, got.stdout, want)
		assert.Equal(t, 2, got.exitCode)
	}

	got := run(servingAgent("a", agentLabels), "preview", "--against", tempFile(t, " \n"), "--fail-on=warning")
	assert.Contains(t, got.stdout, "it is empty")
	assert.Equal(t, 1, got.exitCode)
}

func TestBadValuesAreReportedInTheChosenFormat(t *testing.T) {
	inRepository(t, map[string]string{"bad.yaml": "replicaCount: many"})
	for format, want := range map[string]string{
		"sarif":    `"ruleId": "invalid-value"`,
		"github":   `::error title=invalid-value,file=bad.yaml,line=1::replicaCount`,
		"markdown": `(?s)Nothing was previewed.*invalid-value`,
	} {
		for _, flag := range []string{"-f", "--against"} {
			got := run(servingAgent("a", agentLabels), "preview", flag, "bad.yaml", "-o", format)
			assert.Regexp(t, want, got.stdout)
			assert.Equal(t, 2, got.exitCode)
		}
	}
}
