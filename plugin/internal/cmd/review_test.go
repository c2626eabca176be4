package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inRepository makes a folder with those files the working directory.
func inRepository(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	files[".git/HEAD"] = ""
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

// servingAgent declares a port, and draws no warning.
func servingAgent(name, labels string) string {
	return object("apps/v1", "Deployment", name, "replicas: 2, template: {metadata: {labels: {"+labels+"}}, "+
		"spec: {serviceAccountName: agent, containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]}}")
}

func TestAnImageBumpOverAFleetIsAShortComment(t *testing.T) {
	var agents strings.Builder
	for i := range 600 {
		agents.WriteString(servingAgent(fmt.Sprint("agent-", i), agentLabels))
	}
	inRepository(t, map[string]string{
		"agents.yaml": agents.String() + servingAgent("web", "app: web"),
		"old.yaml":    "defaults: {images: {proxy: 'proxy:1.0.0'}}",
		"new.yaml": "defaults: {images: {proxy: 'proxy:2.0.0'}, trace: {endpoint: 'http://collector'}, " +
			"resources: {authbridgeProxy: {requests: {cpu: 20m}}}}",
	})
	comment := run("", "preview", "agents.yaml", "-f", "new.yaml", "--against", "old.yaml", "-o", "markdown").stdout

	assert.Less(t, len(comment), 8000)
	assert.Contains(t, strings.Split(comment, "\n")[:8], "- `authbridge-proxy image`: `proxy:1.0.0` → `proxy:2.0.0`")
	assert.Contains(t, comment, "This reaches **600 workloads**")
	assert.Contains(t, comment, "It adds 12 CPU in total.")
	assert.Contains(t, comment, "Not an agent or a tool: 1 workload.")
	assert.Equal(t, 1, strings.Count(comment, "```diff"))
}

func TestLessProtectionFailsTheReview(t *testing.T) {
	inbound := func(fields string) string {
		return object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "a",
			"targetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, auth: {inbound: {"+fields+"}}")
	}
	inRepository(t, map[string]string{
		"upstream.yaml":   "defaults: {profile: proxy-sidecar}",
		"audience.yaml":   inbound("audiences: [playground]"),
		"rule.yaml":       inbound("allow: [{serviceAccounts: [default/planner]}]"),
		"wider.yaml":      inbound("allow: [{serviceAccounts: [default/planner, default/writer]}]"),
		"bypass.yaml":     strings.Replace(servingAgent("a", agentLabels), "{labels:", "{annotations: {kagenti.io/inbound-bypass-paths: /healthz}, labels:", 1),
		"values.yaml":     "{}",
		"agent.yaml":      servingAgent("a", agentLabels),
		"opted-out.yaml":  servingAgent("a", agentLabels+", kagenti.io/inject: disabled"),
		"moved.yaml":      strings.Replace(servingAgent("a", agentLabels), "{name: a}", "{name: a, namespace: kube-system}", 1),
		"unlabelled.yaml": servingAgent("a", "app: a"),
	})
	const against = "agent.yaml --against values.yaml --set "
	for args, wantExitCode := range map[string]int{
		against + "defaults.proxy.capture=port":                                              1,
		against + "featureGates.globalEnabled=false":                                         1,
		against + "webhook.excludeNamespaces={default}":                                      1,
		against + "defaults.proxy.inboundPortsExclude={8000}":                                1,
		against + "defaults.proxy.inboundPortsExclude={9000}":                                1,
		against + "defaults.profile=proxy-sidecar":                                           1,
		against + "defaults.auth.openPaths={/docs}":                                          1,
		against + "defaults.auth.openPaths={/metrics}":                                       1,
		against + "defaults.auth.openPaths={/healthz}":                                       0,
		against + "defaults.auth.openPaths={/mcp}":                                           1,
		against + "defaults.auth.openPaths={/*/*}":                                           1,
		against + "defaults.proxy.inboundPortsExclude={1-7999}":                              1,
		against + "defaults.auth.audience=all":                                               1,
		against + "defaults.auth.issuer=https://other.example":                               1,
		"agent.yaml --against upstream.yaml":                                                 1,
		"bypass.yaml --against-manifests agent.yaml":                                         1,
		"agent.yaml audience.yaml --against-manifests agent.yaml":                            1,
		"agent.yaml --against-manifests agent.yaml --against-manifests rule.yaml":            1,
		"agent.yaml wider.yaml --against-manifests agent.yaml --against-manifests rule.yaml": 1,
		"opted-out.yaml --against-manifests agent.yaml":                                      1,
		"moved.yaml --against-manifests agent.yaml":                                          1,
		"unlabelled.yaml --against-manifests agent.yaml":                                     1,
		"agent.yaml --against-manifests opted-out.yaml":                                      0,
		"opted-out.yaml --against-manifests opted-out.yaml":                                  0,
	} {
		t.Run(args, func(t *testing.T) {
			got := run("", strings.Fields("preview --fail-on warning "+args)...)
			assert.Equal(t, wantExitCode, got.exitCode, got.stderr)
			assert.Equal(t, wantExitCode == 1, strings.Contains(got.stdout, "warning [protection-reduced]"))
		})
	}
}

func TestPreviewNamesRoutesThatCannotWork(t *testing.T) {
	fleet := servingAgent("a", agentLabels) + servingAgent("tool", agentLabels+", app: tool") + object("v1", "Service", "tool", "selector: {app: tool}")
	route := func(audience string) string {
		return object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "a",
			"targetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, auth: {outbound: [{destination: {host: tool}, audiences: ["+audience+"]}]}")
	}
	const misspelt = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: authproxy-routes}, data: {routes.yaml: '[{host: a, target_audiance: b}]'}}\n"

	assert.Equal(t, 0, run(fleet+route("default/tool"), "preview", "--fail-on=warning").exitCode)
	assert.Regexp(t, `\[route-audience-refused\].*\n.*audience tool, .* accepts only default/tool`, run(fleet+route("tool"), "preview").stdout)
	got := run(fleet+misspelt, "preview", "--set=defaults.auth.issuer=https://a.example,defaults.auth.operatorCredentials=true")
	assert.Regexp(t, `error \[invalid-routes\].*\n.*authproxy-routes.*target_audiance`, got.stdout)
	assert.Equal(t, 1, got.exitCode)
}

func TestAJobWithoutANameIsShownByItsPrefix(t *testing.T) {
	job := strings.Replace(object("batch/v1", "Job", "a", "template: "+podTemplate(agentLabels, "")), "{name: a}", "{generateName: nightly-}", 1)
	assert.Contains(t, run(job, "preview").stdout, "Job default/nightly-: injected")
}

func TestPreviewFindsEveryPodTemplate(t *testing.T) {
	template := podTemplate(agentLabels, "")
	const workloadRef = "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: a}"
	ray := object("ray.io/v1", "RayCluster", "r", "head: {template: "+template+"}, workers: [{template: "+template+"}]")
	rollout := object("argoproj.io/v1alpha1", "Rollout", "r", workloadRef)
	release := object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "r", "values: {template: "+template+"}")
	tests := map[string]string{
		ray: `(?s)r at spec.head.template: injected.*r at spec.workers.0.template: injected.*2 workloads`,
		rollout + deployment("a", agentLabels, ""): `Rollout default/r: injected`,
		rollout: `skipped \[not-checked\].*Rollout default/r`,
		release: `(?s)^skipped \[not-checked\].*HelmRelease r.*\n0 workloads`,
	}
	for manifest, want := range tests {
		assert.Regexp(t, want, run(manifest, "preview", "--no-diff").stdout)
	}
}

func TestPreviewJudgesWhatSurroundsTheTemplate(t *testing.T) {
	agent := servingAgent("a", agentLabels)
	misplaced := strings.Replace(agent, "{name: a}", "{name: a, labels: {kagenti.io/inject: disabled}}", 1)
	assert.Contains(t, run(misplaced, "preview").stdout, "kagenti.io/inject has no effect: it is on the Deployment")

	limited := run(agent+object("v1", "LimitRange", "floor", "limits: [{type: Container, min: {memory: 32Mi}}]"), "preview")
	assert.Equal(t, 1, limited.exitCode)
	assert.Contains(t, limited.stdout, "a: rejected by a LimitRange")
	assert.Contains(t, limited.stdout, "set defaults.resources.redirectInit.requests.memory=32Mi")
}

func TestOverlaysForTwoClustersDoNotMeet(t *testing.T) {
	namespace := func(level string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: " + level + "}}}"
	}
	const overlay = "resources: [../base, namespace.yaml]"
	inRepository(t, map[string]string{
		"base/kustomization.yaml":       "resources: [agent.yaml]",
		"base/agent.yaml":               servingAgent("a", agentLabels),
		"production/kustomization.yaml": overlay,
		"production/namespace.yaml":     namespace("baseline"),
		"staging/kustomization.yaml":    overlay,
		"staging/namespace.yaml":        namespace("privileged"),
	})
	output := run("", "preview", ".", "--no-diff").stdout
	assert.Contains(t, output, "a of production: rejected by Pod Security")
	assert.Contains(t, output, "error [pod-security] base/agent.yaml:2")
	assert.Contains(t, output, "a of staging: injected")
	assert.Contains(t, output, "2 workloads")
}

func TestAReviewSaysWhatItCannotSee(t *testing.T) {
	application := func(source string) string {
		return object("argoproj.io/v1alpha1", "Application", "a", "source: {chart: kagenti-webhook, "+source+"}")
	}
	helmRelease := func(spec string) string {
		return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "kagenti-webhook", spec)
	}
	const configMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: v}, data: {values.yaml: 'logLevel: debug'}}\n"
	inRepository(t, map[string]string{
		"agent.yaml":  servingAgent("a", agentLabels) + configMap,
		"shared.yaml": "logLevel: debug",
		"argo-1.yaml": application("targetRevision: v1, helm: {valueFiles: [/shared.yaml]}"),
		"argo-2.yaml": application("targetRevision: v2, helm: {valueFiles: [/shared.yaml]}"),
		"flux.yaml":   helmRelease("valuesFrom: [{kind: ConfigMap, name: v}], postRenderers: []"),
		"empty.yaml":  helmRelease("valeus: {logLevel: debug}"),
	})
	for _, test := range []struct{ args, want string }{
		{args: "-f argo-2.yaml --against argo-1.yaml", want: "version changes from v1 to v2"},
		{args: "-f argo-2.yaml --against argo-1.yaml", want: "both read this"},
		{args: "-f flux.yaml --against flux.yaml", want: "agent.yaml\n  the old and the new state both read this"},
		{args: "-f flux.yaml", want: "its postRenderers are not applied"},
		{args: "-f empty.yaml", want: "does not know its field spec.valeus"},
		{args: "flux.yaml", want: "its values are not used"},
		{args: "-f argo-1.yaml -f flux.yaml", want: "only one release is read"},
	} {
		t.Run(test.want, func(t *testing.T) {
			got := run("", strings.Fields("preview agent.yaml --no-diff --fail-on skipped "+test.args)...)
			assert.Contains(t, got.stdout+got.stderr, test.want)
			assert.NotZero(t, got.exitCode)
		})
	}
}
