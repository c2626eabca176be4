package gitops

import (
	"testing"
)

func TestCharts(t *testing.T) {
	local := func(chartSpec, spec string) string {
		return helmRelease("targetNamespace: team1, chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: fleet}, " +
			chartSpec + "}}, " + spec)
	}
	remote := func(values string) files {
		return files{"release.yaml": helmRelease("chartRef: {kind: OCIRepository, name: generic}, values: {" + values + "}")}
	}
	wrapper := func(repository, values string) files {
		return withChart(files{
			"app.yaml":            application("source: {repoURL: a, path: wrapper}"),
			"wrapper/Chart.yaml":  "{apiVersion: v2, name: wrapper, version: 1.0.0, dependencies: [{name: agent, version: 1.0.0, repository: '" + repository + "'}]}",
			"wrapper/values.yaml": "agent: {" + values + "}",
		})
	}
	const rename = `postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/metadata/namespace", "value": "team2"}]'}]}}]`

	runScenarios(t, map[string]scenario{
		"of a HelmRelease":      {files: withChart(files{"release.yaml": local("", "values: {name: a}")}), deployments: "team1/a"},
		"when only it is named": {files: withChart(files{"release.yaml": local("", "")}), paths: "chart", deployments: "team1/default"},
		"with a post-renderer":  {files: withChart(files{"release.yaml": local("", rename)}), deployments: "team2/default"},
		"whose valuesFiles replace its defaults": {
			files: withChart(files{"release.yaml": local("valuesFiles: [prod.yaml]", ""), "prod.yaml": "other: 1"}), deployments: "team1/unnamed",
		},
		"whose valuesFiles list its defaults last": {
			files:       withChart(files{"release.yaml": local("valuesFiles: [prod.yaml, chart/values.yaml]", ""), "prod.yaml": "name: prod"}),
			deployments: "team1/default",
		},
		"of a HelmChart": {
			files: withChart(files{"prod.yaml": "name: prod", "release.yaml": helmRelease("chartRef: {kind: HelmChart, name: c}") +
				object("source.toolkit.fluxcd.io/v1", "HelmChart", "c", "chart: chart, valuesFiles: [prod.yaml], sourceRef: {kind: GitRepository}")}),
			deployments: "/prod",
		},
		"of a HelmChart, when only it is named": {
			files: withChart(files{"release.yaml": helmRelease("chartRef: {kind: HelmChart, name: c}, values: {name: a}") +
				object("source.toolkit.fluxcd.io/v1", "HelmChart", "c", "chart: chart, sourceRef: {kind: GitRepository}")}),
			paths: "chart", deployments: "/a",
		},
		"with values that are missing": {
			files:       withChart(files{"release.yaml": local("", "valuesFrom: [{kind: Secret, name: s}]")}),
			deployments: "team1/default", findings: "in doubt: it takes values from the key values.yaml of Secret s.*",
		},
		"that keeps its old values": {
			files:       withChart(files{"release.yaml": local("", "upgrade: {preserveValues: true}")}),
			deployments: "team1/default", findings: "in doubt: its field spec.upgrade.preserveValues is not applied",
		},
		"that fails": {
			files:    withChart(files{"release.yaml": local("", ""), "chart/templates/fail.yaml": `{{ fail "broken" }}`}),
			findings: "in doubt: it mentions agents, .* Helm cannot render the chart: .*broken",
		},
		"that is remote":                      {files: remote("podLabels: {app: a}")},
		"that is remote, and mentions agents": {files: remote("podLabels: {kagenti.io/type: agent}"), findings: "in doubt: it mentions agents.*"},
		"that is remote, with an escaped parameter": {
			files:    files{"app.yaml": application(`source: {chart: generic, helm: {parameters: [{name: 'labels.kagenti\.io/type', value: agent}]}}`)},
			findings: "in doubt: it mentions agents.*",
		},
		"with a dependency beside it": {files: wrapper("file://../chart", "name: a"), deployments: "team1/a"},
		"with a remote dependency": {
			files: wrapper("oci://registry.example", "labels: {kagenti.io/type: agent}"), paths: "app.yaml",
			findings: "in doubt: .* its dependency agent is not in the checkout",
		},
		"that nothing installs": {
			files: withChart(nil), deployments: "/default", findings: "in doubt: no HelmRelease or Application is known to install it.*",
		},
		"that is asked for": {files: withChart(nil), paths: "chart", deployments: "/default"},
		"of Applications, which installs itself": {
			files: files{
				"root/Chart.yaml":          "{apiVersion: v2, name: root, version: 1.0.0}",
				"root/templates/self.yaml": object("argoproj.io/v1alpha1", "Application", "self", "source: {repoURL: a, path: root, helm: {values: 'to: team2'}}"),
				"root/templates/apps.yaml": object("argoproj.io/v1alpha1", "Application", "apps",
					`destination: {namespace: '{{ .Values.to }}'}, source: {repoURL: a, path: apps}`),
				"apps/a.yaml": agent("a"),
			},
			paths: "apps", deployments: "team2/a",
		},
		"of another tool": {
			files:    files{"set.yaml": object("fluxcd.controlplane.io/v1", "ResourceSet", "s", "resourcesTemplate: 'kagenti.io/type: agent'")},
			findings: "in doubt: .* cannot render a ResourceSet",
		},
	})
}
