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
func gate(t *testing.T, base, changes map[string]string, manifests, values string, flags ...string) result {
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
	args := []string{
		"preview", manifests, "-f", values, "--no-diff", "--fail-on", "warning",
		"--against", "../old/" + values, "--against-manifests", "../old/" + manifests,
	}
	return run("", append(args, flags...)...)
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

func TestTheGateSeesAnotherIssuerOutsideTheNamedFolder(t *testing.T) {
	applying := func(folder string) string {
		return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", folder,
			"sourceRef: {kind: GitRepository, name: fleet}, targetNamespace: team1, path: "+folder)
	}
	issuer := func(url string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: authbridge-config}, " +
			"data: {ISSUER: '" + url + "/realms/a', KEYCLOAK_URL: '" + url + "', KEYCLOAK_REALM: a}}"
	}
	base := map[string]string{
		"cluster/flux.yaml":  applying("agents") + applying("config"),
		"agents/a.yaml":      servingAgent("a", agentLabels),
		"config/issuer.yaml": issuer("https://old.example"),
		"values.yaml":        "defaults: {profile: proxy-sidecar}",
	}
	assert.Equal(t, 0, gate(t, base, nil, "agents", "values.yaml").exitCode)

	got := gate(t, base, map[string]string{"config/issuer.yaml": issuer("https://new.example")}, "agents", "values.yaml")

	assert.Contains(t, got.stdout, "issuer-changed (ISSUER=https://new.example/realms/a)")
	assert.Equal(t, 1, got.exitCode)
}

func TestTheGateSeesWhetherAndWhereThingsAreApplied(t *testing.T) {
	type files = map[string]string
	applying := func(name, path, more string) string {
		return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "sourceRef: {kind: GitRepository, name: fleet}, path: "+path+", "+more)
	}
	source := func(url string) string {
		return object("source.toolkit.fluxcd.io/v1", "GitRepository", "fleet", "url: '"+url+"'")
	}
	namespace := func(labels string) string {
		return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team1, labels: {" + labels + "}}}"
	}
	const inTeam1 = "targetNamespace: team1"
	const release = fluxRelease + "  values: {webhook: {requireNamespaceLabel: true}}\n"
	base := files{
		"agents/kustomization.yaml":   "resources: [a.yaml, b.yaml]",
		"agents/a.yaml":               agentRequiringAuth("a"),
		"agents/b.yaml":               strings.Replace(servingAgent("b", agentLabels), "image: ", "image: b-", 1),
		"overlay/kustomization.yaml":  "resources: [../agents]",
		"policies/rules.yaml":         rulesFor("a"),
		"teams/namespace.yaml":        namespace(`kagenti-enabled: "true"`),
		"platform/kustomization.yaml": "resources: [webhook.yaml]",
		"platform/webhook.yaml":       release,
		"staging/webhook.yaml":        release,
	}
	for cluster, platform := range map[string]string{"prod": "platform", "staging": "staging"} {
		base["clusters/"+cluster+"/source.yaml"] = source("https://git.example/team/fleet")
		base["clusters/"+cluster+"/agents.yaml"] = applying("agents", "overlay", inTeam1)
		base["clusters/"+cluster+"/policies.yaml"] = applying("policies", "policies", inTeam1)
		base["clusters/"+cluster+"/teams.yaml"] = applying("teams", "teams", "")
		base["clusters/"+cluster+"/platform.yaml"] = applying("platform", platform, "")
	}
	const optOut = `{resources: [../agents], patches: [{target: {kind: Deployment},
		patch: '[{"op": "add", "path": "/spec/template/metadata/labels/kagenti.io~1inject", "value": "disabled"}]'}]}`
	const remoteChart = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r}, spec: {chartRef: {name: app}}}"

	for name, test := range map[string]struct {
		changes files
		// want is empty for a change that passes.
		want string
	}{
		"nothing":                           {},
		"a removed agent":                   {changes: files{"agents/kustomization.yaml": "resources: [a.yaml]"}},
		"harmless values":                   {changes: files{"platform/webhook.yaml": strings.Replace(release, "values: {", "values: {logLevel: debug, ", 1)}},
		"an overlay elsewhere":              {changes: files{"overlay/kustomization.yaml": optOut}, want: "becomes none: opted-out"},
		"rules elsewhere":                   {changes: files{"policies/rules.yaml": strings.Replace(rulesFor("a"), "team1/planner", "team1/*", 1)}, want: "protection-reduced"},
		"one cluster's rules are unapplied": {changes: files{"clusters/prod/policies.yaml": ""}, want: "team1/a of clusters/prod: refused"},
		"a Namespace elsewhere":             {changes: files{"teams/namespace.yaml": namespace("")}, want: "protection-reduced"},
		"the release is unapplied":          {changes: files{"clusters/prod/platform.yaml": ""}, want: "nothing is known to apply this release"},
		"another cluster's release is unapplied": {
			changes: files{"clusters/staging/platform.yaml": ""}, want: "this release of the webhook is gone",
		},
		"another cluster's values": {
			changes: files{"staging/webhook.yaml": fluxRelease + "  values: {featureGates: {globalEnabled: false}}"}, want: "its values change",
		},
		"the release's cluster": {
			changes: files{"platform/webhook.yaml": release + "  kubeConfig: {secretRef: {name: edge}}"}, want: "its cluster changes from in-cluster to edge",
		},
		"the release's source": {
			changes: files{"platform/webhook.yaml": strings.Replace(release, "charts", "fork", 1)}, want: "its source changes from charts to fork",
		},
		"the agents' cluster": {
			changes: files{"clusters/prod/agents.yaml": applying("agents", "overlay", inTeam1+", kubeConfig: {secretRef: {name: edge}}")},
			want:    "it now goes to the cluster edge",
		},
		"a new cluster without the webhook": {
			changes: files{"clusters/edge/agents.yaml": applying("agents", "overlay", inTeam1) + source("https://git.example/team/fleet")},
			want:    "it now goes to the cluster in-cluster of clusters/edge",
		},
		"a renamed cluster loses the webhook": {
			changes: files{
				"clusters/staging/agents.yaml": "", "clusters/staging/platform.yaml": "", "clusters/staging/policies.yaml": "",
				"clusters/test/agents.yaml": applying("agents", "overlay", "targetNamespace: test") + source("https://git.example/team/fleet"),
			},
			want: "it now goes to the cluster in-cluster of clusters/test",
		},
		"another spelling of the repository": {changes: files{"clusters/prod/source.yaml": source("git@git.example:team/Fleet.git")}},
		"the agents' repository": {
			changes: files{"clusters/prod/source.yaml": source("https://git.example/fork/fleet")}, want: "it now comes from git.example/fork/fleet",
		},
		"the agents are unapplied": {
			changes: files{"overlay/kustomization.yaml": "resources: [r.yaml]", "overlay/r.yaml": remoteChart}, want: "nothing is known to apply it any more",
		},
		"an agent becomes a remote chart": {changes: files{"agents/b.yaml": remoteChart}, want: "this agent is gone, and HelmRelease team1/r may"},
		"an agent becomes a remote base": {
			changes: files{"agents/kustomization.yaml": "resources: [a.yaml, 'https://git.example/b']"}, want: "this agent is gone",
		},
		"an agent becomes another workload": {
			changes: files{"agents/kustomization.yaml": "resources: [a.yaml, c.yaml]", "agents/c.yaml": servingAgent("c", "app: c")},
			want:    "this agent is gone, and Deployment team1/c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := gate(t, base, test.changes, "agents", "platform")
			assert.Contains(t, got.stdout, cmp.Or(test.want, "team1/a of clusters/prod: injected"), got.stderr)
			assert.Equal(t, min(len(test.want), 1), got.exitCode, got.stdout)
		})
	}
	t.Run("a cluster is picked by its folder on both sides", func(t *testing.T) {
		got := gate(t, base, files{"staging/webhook.yaml": fluxRelease}, "clusters/prod", ".", "--values-from", "clusters/prod")
		assert.Equal(t, 0, got.exitCode, got.stdout+got.stderr)
	})
}

func TestTheGateFollowsTheClustersOfAHub(t *testing.T) {
	on := func(clusters, name, source string) string {
		return object("argoproj.io/v1alpha1", "ApplicationSet", name, "generators: ["+clusters+"], template: {metadata: {name: '"+name+"-{{name}}'}, "+
			"spec: {destination: {name: '{{name}}', namespace: "+name+"}, source: {repoURL: a, "+source+"}}}")
	}
	list := func(names ...string) string {
		return "{list: {elements: [{name: " + strings.Join(names, "}, {name: ") + "}]}}"
	}
	hub := func(webhooks, agents string) map[string]string {
		return map[string]string{
			"argo/webhook.yaml": on(webhooks, "webhook", "chart: kagenti-webhook"), "argo/agents.yaml": on(agents, "team1", "path: agents"),
			"agents/a.yaml": servingAgent("a", agentLabels), "values.yaml": "{}",
		}
	}
	both := list("prod", "staging")
	for name, test := range map[string]struct{ webhooks, agents, want string }{
		"a new cluster":       {webhooks: list("prod", "staging", "edge"), agents: list("prod", "staging", "edge")},
		"a retired cluster":   {webhooks: list("prod"), agents: list("prod")},
		"agents on the hub":   {webhooks: both, agents: list("prod", "staging", "in-cluster"), want: "it now goes to the cluster in-cluster"},
		"one webhook too few": {webhooks: list("prod"), agents: both, want: "this release of the webhook is gone"},
	} {
		t.Run(name, func(t *testing.T) {
			got := gate(t, hub(both, both), hub(test.webhooks, test.agents), "agents", "argo/webhook.yaml")
			assert.Contains(t, got.stdout, test.want)
			assert.Equal(t, min(len(test.want), 1), got.exitCode, got.stdout+got.stderr)
		})
	}
	t.Run("a narrower selector, when -f is plain values", func(t *testing.T) {
		const all = "{clusters: {}}"
		got := gate(t, hub(all, all), hub("{clusters: {selector: {matchLabels: {env: prod}}}}", all), "agents", "values.yaml")
		assert.Contains(t, got.stdout, "warning [not-checked] argo/webhook.yaml")
	})
}

func TestTheGateSeesASecretChangeBehindItsStandIn(t *testing.T) {
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, %sstringData: {values.yaml: '%s'}}\n"
	release := func(ciphertext string) string {
		return fluxRelease + "  valuesFrom: [{kind: Secret, name: s}]\n" + fmt.Sprintf(secret, "sops: {version: 3.9.0}, ", "ENC[AES256_GCM,data:"+ciphertext+"]")
	}
	base := map[string]string{"agents/a.yaml": servingAgent("a", agentLabels), "webhook.yaml": release("AA==")}
	standIn := tempFile(t, fmt.Sprintf(secret, "", "logLevel: debug"))
	for ciphertext, exitCode := range map[string]int{"AA==": 0, "BB==": 1} {
		got := gate(t, base, map[string]string{"webhook.yaml": release(ciphertext)}, "agents", "webhook.yaml", "-f", standIn, "--against", standIn)
		assert.Contains(t, got.stdout, "a copy is read in its place")
		assert.Equal(t, exitCode, got.exitCode, got.stdout)
	}
}

func TestAnOldReleaseFromAPipeLacksItsPatches(t *testing.T) {
	inRepository(t, map[string]string{"flux.yaml": fluxKustomization, "agents/a.yaml": servingAgent("a", agentLabels), "agents/webhook.yaml": fluxRelease})
	got := run(fluxRelease, strings.Fields("preview agents -f agents/webhook.yaml --against - --fail-on warning")...)
	assert.Contains(t, got.stdout, "the old release comes from a pipe")
	assert.Equal(t, 1, got.exitCode)
}

func TestTheGateSeesWhatAReleaseAddsToItsValuesFile(t *testing.T) {
	application := func(helm string) string {
		return object("argoproj.io/v1alpha1", "Application", "webhook", "source: {chart: kagenti-webhook, helm: {valueFiles: [/values.yaml], "+helm+"}}")
	}
	base := map[string]string{"agents/a.yaml": servingAgent("a", agentLabels), "argo/webhook.yaml": application(""), "values.yaml": "{}"}

	got := gate(t, base, map[string]string{"values.yaml": "logLevel: debug"}, "agents", "values.yaml")
	assert.Equal(t, 0, got.exitCode, got.stdout)

	off := application("parameters: [{name: featureGates.globalEnabled, value: 'false'}]")
	got = gate(t, base, map[string]string{"argo/webhook.yaml": off}, "agents", "values.yaml")
	assert.Contains(t, got.stdout, "its values change")
	assert.Equal(t, 1, got.exitCode)
}

func TestWhatDependsOnTheClusterFailsTheGateOnlyWhenItChanges(t *testing.T) {
	set := func(generator string) string {
		return object("argoproj.io/v1alpha1", "ApplicationSet", "set", "generators: [{clusters: {"+generator+"}}], "+
			"template: {metadata: {name: '{{name}}'}, spec: {destination: {server: '{{server}}'}, source: {repoURL: a, path: chart}}}")
	}
	template := func(label string) string {
		return servingAgent("a", agentLabels+" {{ if .Release.IsUpgrade }}, "+label+"{{ end }}")
	}
	base := map[string]string{
		"set.yaml": set(""), "values.yaml": "{}",
		"chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "chart/templates/a.yaml": template("a: b"),
	}
	assert.Equal(t, 0, gate(t, base, nil, "set.yaml", "values.yaml").exitCode)
	for file, text := range map[string]string{
		"set.yaml":               set("selector: {matchLabels: {tier: edge}}"),
		"chart/templates/a.yaml": template("kagenti.io/inject: disabled"),
	} {
		got := gate(t, base, map[string]string{file: text}, "set.yaml", "values.yaml")
		assert.Contains(t, got.stdout, "warning [not-checked] "+file)
		assert.Equal(t, 1, got.exitCode)
	}
}

func TestAPreviewPrintsNoValueOfASecretInAnAddon(t *testing.T) {
	const addon = `{name: key, selector: {}, env: [{name: KEY, value: s3cret-one}], ` +
		`annotations: {example.com/key: s3cret-two, kagenti.io/inbound-bypass-paths: /public}, ` +
		`sidecars: [{name: s, image: registry.example/s:1, args: [s3cret-three], ` +
		`livenessProbe: {httpGet: {port: 9000, httpHeaders: [{name: Key, value: s3cret-four}]}}}]}`
	inRepository(t, map[string]string{
		"a.yaml": servingAgent("a", agentLabels),
		"webhook.yaml": fluxRelease + "  valuesFrom: [{kind: Secret, name: s}]\n---\n" +
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {values.yaml: 'defaults: {addons: [" + addon + "]}'}}",
	})

	got := run("", "preview", "a.yaml", "-f", "webhook.yaml")

	assert.Equal(t, 4, strings.Count(got.stdout, "from-a-secret"), got.stderr)
	assert.NotContains(t, got.stdout, "s3cret")
	assert.Contains(t, got.stdout, "/public", "the grade depends on our own annotations")
}

func TestAPreviewPrintsNoValueOfASecretInAContainer(t *testing.T) {
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: s3cret-one, pair: 'a,s3cret-two', values.yaml: 'key: s3cret-three'}}\n"
	using := func(name, value string) string {
		return strings.Replace(servingAgent(name, agentLabels), "image: ", "args: ['--key="+value+"'], env: [{name: KEY, value: '"+value+"'}], image: ", 1)
	}
	inRepository(t, map[string]string{
		"flux.yaml": fluxKustomization + "  postBuild: {substituteFrom: [{kind: Secret, name: s}]}\n" + secret +
			object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "r", "chart: {spec: {chart: chart}}, valuesFrom: [{kind: Secret, name: s}]"),
		"agents/a.yaml":          using("a", "${token}"),
		"chart/Chart.yaml":       "{apiVersion: v2, name: b, version: 1.0.0}",
		"chart/templates/b.yaml": using("b", "{{ .Values.key }}"),
		"webhook.yaml":           fluxRelease + "  valuesFrom: [{kind: Secret, name: s, valuesKey: pair, targetPath: a.b}]",
	})
	got := run("", "preview", "flux.yaml", "-o", "yaml")
	assert.Equal(t, 4, strings.Count(got.stdout, "from-a-secret"), got.stderr)
	assert.NotContains(t, got.stdout, "s3cret")

	got = run("", "validate", "-f", "webhook.yaml")
	assert.Contains(t, got.stdout, "Flux cannot set one of these values")
	assert.NotContains(t, got.stdout+got.stderr, "s3cret")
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
	assert.Regexp(t, `warning \[not-checked\] .*kagenti-webhook\n.*its values change`, got.stdout)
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
