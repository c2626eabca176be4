package gitops

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

func TestWhatAnApplicationApplies(t *testing.T) {
	folder := func(source string) files {
		return files{
			"app.yaml":           application("source: {repoURL: a, path: apps, " + source + "}"),
			"apps/a.yaml":        agent("a"),
			"apps/skipped.yaml":  "# +argocd:skip-file-rendering\n" + agent("skipped"),
			"apps/nested/b.yaml": agent("b"),
		}
	}
	chart := func(helm string, more files) files {
		more["app.yaml"] = application("project: blue, source: {repoURL: a, path: chart, helm: {" + helm + "}}")
		return withChart(more)
	}
	runScenarios(t, map[string]scenario{
		"a folder":          {files: folder(""), paths: "app.yaml", deployments: "team1/a"},
		"its subfolders":    {files: folder("directory: {recurse: true}"), deployments: "team1/a team1/b"},
		"what it includes":  {files: folder("directory: {recurse: true, include: '{x,nested/*}'}"), deployments: "team1/b"},
		"less its excludes": {files: folder("directory: {recurse: true, exclude: '*b.yaml'}"), deployments: "team1/a"},
		"a plugin":          {files: folder("plugin: {}"), paths: "app.yaml", findings: "in doubt: its field spec.source.plugin is not applied"},
		"Jsonnet": {
			files:    files{"app.yaml": application("source: {repoURL: a, path: apps}"), "apps/a.jsonnet": "{'kagenti.io/type': 'agent'}"},
			findings: "in doubt: the plugin does not run Jsonnet.*",
		},
		"a kustomization, beside a section of defaults": {
			files: files{
				"app.yaml":    application("source: {repoURL: a, path: apps, directory: {recurse: false}, helm: {}}"),
				"apps/a.yaml": agent("a"), "apps/kustomization.yaml": "{resources: [a.yaml], namePrefix: x-}",
			},
			deployments: "team1/x-a",
		},
		"its folder, though its parent excludes it": {
			files: files{
				"argo/root.yaml":   object("argoproj.io/v1alpha1", "Application", "root", "source: {repoURL: a, path: argo, directory: {exclude: manual.yaml}}"),
				"argo/manual.yaml": application("source: {repoURL: a, path: apps}"), "apps/a.yaml": agent("a"),
			},
			deployments: "team1/a", findings: "if changed: its file is ignored or excluded.*",
		},
		"the last of two sources": {
			files: files{
				"app.yaml":   application("sources: [{repoURL: a, path: one}, {repoURL: a, path: two}, {repoURL: a, ref: values}]"),
				"one/a.yaml": agent("a"), "two/a.yaml": agent("a") + agent("b"),
			},
			deployments: "team1/a team1/b",
		},
		"the dry source of a hydrator": {
			files:       files{"app.yaml": application("sourceHydrator: {drySource: {repoURL: a, path: apps}}"), "apps/a.yaml": agent("a")},
			deployments: "team1/a",
		},
		"values files by a pattern, in order": {
			files:       chart("valueFiles: ['/envs/**/*.yaml']", files{"envs/1.yaml": "name: one", "envs/x/2.yaml": "name: two"}),
			deployments: "team1/two",
		},
		"a named values file, in its own place": {
			files:       chart("valueFiles: [/envs/2.yaml, '/envs/*.yaml']", files{"envs/1.yaml": "name: one", "envs/2.yaml": "name: two"}),
			deployments: "team1/one",
		},
		"no values file that is optional and absent": {
			files: chart("ignoreMissingValueFiles: true, valueFiles: [absent.yaml, 'absent-*.yaml']", files{}), deployments: "team1/default",
		},
		"its variables": {
			files:       chart("parameters: [{name: name, value: '$ARGOCD_APP_NAME-${ARGOCD_APP_PROJECT_NAME}$OTHER'}]", files{}),
			deployments: "team1/app-blue",
		},
		"the overrides in its folder": {
			files: chart("parameters: [{name: name, value: own}]", files{
				"chart/.argocd-source.yaml":     "helm: {parameters: [{name: name, value: any}]}",
				"chart/.argocd-source-app.yaml": "helm: {parameters: [{name: name, value: this}]}",
			}),
			deployments: "team1/this",
		},
	})
}

func TestAnApplicationEditsItsKustomization(t *testing.T) {
	inCheckout(t, files{
		"app.yaml": application(`syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {tier: gold}}},
			source: {repoURL: a, path: apps, kustomize: {namespace: team2, namePrefix: x-, nameSuffix: -y,
			images: ['app=mirror.example:5000/app:*'], replicas: [{name: a, count: "3"}],
			components: [../debug, ../absent], ignoreMissingComponents: true,
			commonLabels: {app: $ARGOCD_APP_NAME}, labelWithoutSelector: true, labelIncludeTemplates: true, commonAnnotations: {note: $KEPT},
			patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/paused", "value": true}]'}]}}`),
		"apps/kustomization.yaml":  "{resources: [a.yaml], namePrefix: replaced-, images: [{name: app, newTag: '2'}], replicas: [{name: a, count: 2}]}",
		"apps/a.yaml":              agent("a"),
		"debug/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {debug: 'on'}}",
	})
	result := expand(".")
	require.Empty(t, result.findings())
	require.Len(t, result.Objects, 3)
	assert.Equal(t, map[string]any{"name": "team1", "labels": map[string]any{"tier": "gold"}}, result.Objects[1].Field("metadata"))

	got, err := result.Objects[2].MarshalJSON()
	require.NoError(t, err)
	assert.YAMLEq(t, `{apiVersion: apps/v1, kind: Deployment,
		metadata: {name: x-a-y, namespace: team2, labels: {app: app}, annotations: {debug: "on", note: $KEPT}},
		spec: {paused: true, replicas: 3, template: {
			metadata: {labels: {app: app, kagenti.io/type: agent}, annotations: {debug: "on", note: $KEPT}},
			spec: {containers: [{name: app, image: "mirror.example:5000/app:2"}]}}}}`, string(got))
}

func TestAnApplicationEditsAKustomizationThatIsALink(t *testing.T) {
	inCheckout(t, files{
		"app.yaml":    application("source: {repoURL: a, path: apps, kustomize: {namePrefix: x-}}"),
		"apps/a.yaml": agent("a"), "apps/shared.txt": "resources: [a.yaml]",
	})
	require.NoError(t, os.Symlink("shared.txt", "apps/kustomization.yaml"))
	assert.Equal(t, "team1/x-a", expand(".").deployments())
}

func TestCirclesEnd(t *testing.T) {
	const circle = "its links or its dependencies form a circle"
	const onItself = "{name: a, version: 1.0.0, repository: 'file://.'}, {name: b, version: 1.0.0, repository: 'file://.'}"
	inCheckout(t, withChart(files{"app.yaml": application("source: {repoURL: a, path: chart, helm: {valueFiles: ['/**/absent.yaml']}}")}))
	for _, link := range []string{"one", "two"} {
		require.NoError(t, os.Symlink(".", link))
	}
	assert.Contains(t, expand("app.yaml").findings(), "absent.yaml, which is not in the checkout")

	require.NoError(t, os.Symlink(".", "chart/link"))
	assert.Contains(t, expand("app.yaml").findings(), circle)

	require.NoError(t, os.Remove("chart/link"))
	write(t, files{"chart/Chart.yaml": "{apiVersion: v2, name: agent, version: 1.0.0, dependencies: [" + onItself + "]}"})
	assert.Contains(t, expand("app.yaml").findings(), circle)
}

func TestWhatAnApplicationSetApplies(t *testing.T) {
	set := func(spec, namespace, path string) files {
		template := fmt.Sprintf("template: {metadata: {name: '%s'}, spec: {destination: {namespace: '%[1]s'}, source: {repoURL: a, path: '%s'}}}",
			namespace, path)
		return files{
			"set.yaml":                object("argoproj.io/v1alpha1", "ApplicationSet", "set", spec+", "+template),
			"apps/One_A/a.yaml":       agent("a"),
			"apps/two/b.yaml":         agent("b"),
			".teams/red.json":         `{"team": "red"}`,
			"config/blue/config.json": `[{"team": {"name": "blue"}, "app": "two"}]`,
		}
	}
	const folders = "{git: {directories: [{path: 'apps/*'}]}}"
	const teams = "{list: {elements: [{team: red}], elementsYaml: '[{team: green}]'}}"
	for name, s := range map[string]scenario{
		"a list":   {files: set("generators: ["+teams+"]", "{{team}}", "apps/two"), deployments: "green/b red/b"},
		"folders":  {files: set("generators: ["+folders+"]", "{{path.basenameNormalized}}", "{{ path }}"), deployments: "one-a/a two/b"},
		"segments": {files: set("generators: ["+folders+"]", "{{path[1]}}", "{{path}}"), deployments: "One_A/a two/b"},
		"an exclusion": {
			files:       set("goTemplate: true, generators: [{git: {directories: [{path: 'apps/*'}, {path: apps/two, exclude: true}]}}]", "{{ .path.basename | normalize }}", "{{ .path.path }}"),
			deployments: "one-a/a",
		},
		"files": {
			files:       set("generators: [{git: {files: [{path: 'config/*.json'}], values: {to: '{{team.name}}-{{path.basename}}'}}}]", "{{values.to}}", "apps/{{app}}"),
			deployments: "blue-blue/b",
		},
		"files in a hidden folder": {
			files: set("generators: [{git: {files: [{path: '.teams/*.json'}]}}]", "{{team}}", "apps/two"), deployments: "red/b",
		},
		"a matrix": {
			files:       set("goTemplate: true, generators: [{matrix: {generators: ["+folders+", "+teams+"]}}]", "{{ .team }}{{ index .path.segments 1 }}", "{{ .path.path }}"),
			deployments: "greenOne_A/a greentwo/b redOne_A/a redtwo/b",
		},
		"a selector": {
			files:       set("generators: [{list: {elements: [{team: red}, {team: blue}]}, selector: {matchLabels: {team: red}}}]", "{{team}}", "apps/two"),
			deployments: "red/b",
		},
		"a templatePatch": {
			files:       set("goTemplate: true, templatePatch: 'spec: {destination: {namespace: x{{ .team }} }}', generators: ["+teams+"]", "{{.team}}", "apps/two"),
			deployments: "xgreen/b xred/b",
		},
		"clusters": {
			files:       set("generators: [{clusters: {}}]", "team1", "apps/two"),
			deployments: "team1/b", findings: "if changed: the plugin cannot list the clusters that it picks",
		},
		"clusters in a matrix": {
			files:       set("goTemplate: true, generators: [{matrix: {generators: [{clusters: {}}, "+teams+"]}}]", "{{ .team }}-{{ .name }}", "apps/two"),
			deployments: "green-unknown-variable-name/b red-unknown-variable-name/b", findings: "in doubt: .*clusters is not applied",
		},
		"a folder for each cluster": {
			files:    set("generators: [{clusters: {}}]", "team1", "apps/{{name}}"),
			findings: "in doubt: .*clusters is not applied\nin doubt: .* has no folder apps/unknown-variable-name",
		},
		"a function that reads this machine": {
			files:    set("goTemplate: true, generators: ["+teams+"]", `{{ env "HOME" }}`, "apps/two"),
			findings: `in doubt: .*function "env" not defined`,
		},
	} {
		s.paths = "set.yaml"
		runScenarios(t, map[string]scenario{name: s})
	}
}

func TestApplicationsForTwoClustersDoNotMeet(t *testing.T) {
	to := func(cluster string) string {
		return object("argoproj.io/v1alpha1", "Application", cluster, "destination: {name: "+cluster+"}, source: {repoURL: a, path: "+cluster+"}")
	}
	inCheckout(t, files{"apps.yaml": to("east") + to("in-cluster"), "east/a.yaml": agent("a"), "in-cluster/b.yaml": agent("b")})
	var got []string
	for _, objects := range manifests.ByCluster(expand(".").Objects) {
		got = append(got, (&Result{Objects: objects}).deployments())
	}
	assert.ElementsMatch(t, []string{"/a", "/b"}, got)
}
