package gitops

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// builtByFlux makes the calls of Flux's kustomize-controller, on a copy of the repository.
func builtByFlux(t *testing.T, repository string, kustomization manifests.Object, cluster client.Client) []*unstructured.Unstructured {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS(repository)))
	folder := filepath.Join(root, kustomization.Text("spec", "path"))
	_, err := fluxkustomize.NewGenerator(root, *kustomization.Unstructured).WriteFile(folder)
	require.NoError(t, err)
	resources, err := fluxkustomize.SecureBuild(root, folder, false)
	require.NoError(t, err)

	always := fluxkustomize.SubstituteWithAlways(kustomization.Text("spec", "postBuild", "substituteStrategy") == "Always")
	for _, resource := range resources.Resources() {
		if kustomization.Field("spec", "postBuild") != nil {
			_, err := fluxkustomize.SubstituteVariables(t.Context(), cluster, *kustomization.Unstructured, resource, always)
			require.NoError(t, err)
		}
	}
	var common metav1.ObjectMeta
	require.True(t, manifests.Decode(kustomization, &common, new(finding.List), "spec", "commonMetadata"))
	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		require.NoError(t, resource.SetLabels(labels.Merge(resource.GetLabels(), common.Labels)))
		require.NoError(t, resource.SetAnnotations(labels.Merge(resource.GetAnnotations(), common.Annotations)))
		encoded, err := resource.MarshalJSON()
		require.NoError(t, err)
		object := new(unstructured.Unstructured)
		require.NoError(t, object.UnmarshalJSON(encoded))
		objects = append(objects, object)
	}
	return objects
}

func TestOurObjectsEqualThoseThatFluxBuilds(t *testing.T) {
	repository := manifests.RealPath("testdata/flux")
	inCheckout(t, nil)
	require.NoError(t, os.CopyFS(".", os.DirFS(repository)))
	written := manifests.Read([]string{"clusters/prod/apps.yaml"}, nil)[0].Objects

	cluster := fake.NewFakeClient()
	for _, object := range written {
		if object.GetAPIVersion() == "v1" {
			require.NoError(t, cluster.Create(t.Context(), object.DeepCopy()))
		}
	}
	var want []map[string]any
	usedFields := sets.New[string]()
	for _, object := range written {
		want = append(want, object.Object)
		if object.GetKind() != "Kustomization" {
			continue
		}
		usedFields = usedFields.Union(sets.KeySet(object.Field("spec").(map[string]any)))
		for _, built := range builtByFlux(t, repository, object, cluster) {
			want = append(want, built.Object)
		}
	}
	require.Subset(t, usedFields.UnsortedList(), strings.Fields(fieldTable["Kustomization"].applied))

	result := expand("clusters")
	assert.Empty(t, result.findings())
	var got []map[string]any
	for _, object := range result.Objects {
		got = append(got, object.Object)
	}
	assert.ElementsMatch(t, want, got)
	assert.Equal(t, "/tool team1/prod-planner-eu team1/prod-tool-eu", result.deployments())
}

func TestWhatAKustomizationApplies(t *testing.T) {
	team1 := kustomization("apps", "path: ./apps, targetNamespace: team1")
	source := func(spec string) string { return object("source.toolkit.fluxcd.io/v1", "GitRepository", "fleet", spec) }
	fromArtifact := func(copies string) string {
		return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps",
			"sourceRef: {kind: ExternalArtifact, name: part}, path: ./prod, targetNamespace: team1") +
			object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "parts",
				"sources: [{alias: repo, kind: GitRepository, name: fleet}], artifacts: [{name: part, copy: ["+copies+"]}]")
	}
	const moveChildren = `patches: [{target: {kind: Kustomization}, patch: '[{"op": "add", "path": "/spec/targetNamespace", "value": "team2"}]'}]`

	runScenarios(t, map[string]scenario{
		"its folder, once": {files: files{"flux.yaml": team1, "apps/a.yaml": agent("a")}, deployments: "team1/a"},
		"its folder, when only it is named": {
			files: files{"flux.yaml": team1, "apps/a.yaml": agent("a")}, paths: "flux.yaml", deployments: "team1/a",
		},
		"the part of its folder that is named": {
			files: files{"flux.yaml": team1, "apps/a.yaml": agent("a"), "apps/b.yaml": agent("b")}, paths: "apps/b.yaml", deployments: "team1/b",
		},
		"a child, as its parent patches it": {
			files: files{
				"z.yaml": kustomization("root", "path: ./clusters/prod, "+moveChildren), "clusters/prod/apps.yaml": team1, "apps/a.yaml": agent("a"),
			},
			paths: "apps", deployments: "team2/a",
		},
		"its folder, and leaves an unreadable path reported": {
			files: files{"flux.yaml": team1, "apps/a.yaml": agent("a")}, paths: "flux.yaml absent.yaml",
			deployments: "team1/a", findings: "error: cannot read it.*",
		},
		"itself, once": {
			files:       files{"cluster/sync.yaml": kustomization("flux-system", "path: ./cluster") + team1, "apps/a.yaml": agent("a")},
			deployments: "team1/a",
		},
		"itself, as it patches itself": {
			files:       files{"sync.yaml": kustomization("flux-system", "path: ., "+moveChildren), "a.yaml": agent("a")},
			deployments: "team2/a",
		},
		"its namesake in another cluster": {
			files: files{
				"hub/apps.yaml":   kustomization("apps", "path: spoke, kubeConfig: {secretRef: {name: spoke}}"),
				"spoke/apps.yaml": team1, "apps/a.yaml": agent("a"),
			},
			deployments: "team1/a",
		},
		"a base that is named, through its overlay": {
			files: files{
				"flux.yaml": team1, "apps/kustomization.yaml": "{resources: [../base], namePrefix: x-}",
				"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": agent("a"),
			},
			paths: "base", deployments: "team1/x-a",
		},
		"nothing to an input that it does not read": {
			files: files{"flux.yaml": kustomization("apps", "path: absent, future: 1"), "other/a.yaml": agent("a")}, paths: "other", deployments: "/a",
		},
		"a kustomization that is ignored": {
			files: files{
				"flux.yaml": team1, ".sourceignore": "kustomization.yaml", "apps/kustomization.yaml": "resources: [a.yaml]", "apps/a.yaml": agent("a"),
			},
			deployments: "/a", findings: "in doubt: .* built from apps/kustomization.yaml, which the ignore rules .*",
		},
		"a file outside its folder": {
			files:       files{"flux.yaml": team1, "apps/kustomization.yaml": "resources: [../common/a.yaml]", "common/a.yaml": agent("a")},
			paths:       "apps",
			deployments: "team1/a",
		},
		"itself, with a file outside its folder": {
			files: files{
				"cluster/kustomization.yaml": "resources: [sync.yaml, ../common/a.yaml]",
				"cluster/sync.yaml":          kustomization("flux-system", "path: ./cluster"),
				"common/a.yaml":              agent("a"),
			},
			paths: "cluster", deployments: "/a",
		},
		"nothing that .sourceignore names": {
			files: files{
				"flux.yaml": team1, ".sourceignore": "/apps/b.yaml\ndraft/", "apps/a.yaml": agent("a"), "apps/b.yaml": agent("b"),
				"apps/draft/kustomization.yaml": "resources: [c.yaml]", "apps/draft/c.yaml": agent("c"),
			},
			deployments: "team1/a",
		},
		"nothing that its source ignores": {
			files:       files{"flux.yaml": team1 + source("ignore: b.yaml"), "apps/a.yaml": agent("a"), "apps/b.yaml": agent("b")},
			deployments: "team1/a",
		},
		"nothing that Flux always ignores": {
			files:       files{"flux.yaml": team1, "apps/a.yaml": agent("a"), "apps/.sops.yaml": "creation_rules: []"},
			deployments: "team1/a",
		},
		"an artifact that is a copy of a folder": {
			files:       files{"flux.yaml": fromArtifact(`{from: "@repo/apps/prod/**", to: "@artifact/prod/"}`), "apps/prod/a.yaml": agent("a")},
			paths:       "apps",
			deployments: "team1/a",
		},
		"an artifact that is made otherwise": {
			files:       files{"flux.yaml": fromArtifact(`{from: "@repo/apps/**", to: "@artifact/prod/", exclude: [b]}`), "apps/a.yaml": agent("a")},
			deployments: "/a", findings: "in doubt: .* comes from ExternalArtifact part",
		},
		"a pinned revision": {
			files:       files{"flux.yaml": team1 + source("ref: {tag: v1}"), "apps/a.yaml": agent("a")},
			deployments: "team1/a", findings: "if changed: the checkout is read in place of the revision v1",
		},
		"an included repository": {
			files:       files{"flux.yaml": team1 + source("include: [{repository: {name: more}}]"), "apps/a.yaml": agent("a")},
			deployments: "team1/a", findings: "in doubt: its field spec.include is not applied",
		},
		"an unknown field": {
			files:       files{"flux.yaml": kustomization("apps", "path: apps, postBuild: {future: 1}"), "apps/a.yaml": agent("a")},
			deployments: "/a", findings: "in doubt: .* does not know its field spec.postBuild.future.*",
		},
		"an unknown field, and no agent": {
			files:    files{"flux.yaml": kustomization("apps", "path: apps, future: 1"), "apps/a.yaml": configMap("a", "")},
			findings: "skipped: .* does not know its field spec.future.*",
		},
		"a missing folder": {files: files{"flux.yaml": team1}, findings: "skipped: .* has no folder ./apps"},
		"a missing folder, beside an agent": {
			files: files{"flux.yaml": team1 + agent("a")}, deployments: "/a", findings: "in doubt: .* has no folder ./apps",
		},
		"a build that fails": {
			files:       files{"flux.yaml": kustomization("apps", "path: apps, components: [absent]"), "apps/a.yaml": agent("a")},
			deployments: "/a", findings: "in doubt: what it applies is not checked, because .*absent.*",
		},
		"not a file that it does not list": {
			files:       files{"flux.yaml": team1, "apps/a.yaml": agent("a"), "b.yaml": agent("b")},
			deployments: "/b team1/a", findings: "if changed: no Kustomization or Application is known to apply it.*",
		},
	})
}

func TestVariables(t *testing.T) {
	using := func(postBuild, more string) files {
		return files{
			"cluster/flux.yaml": kustomization("apps", "path: apps, postBuild: {"+postBuild+"}") + more,
			"apps/a.yaml":       agent("'a-${suffix}'"),
		}
	}
	const fromMap = "substituteFrom: [{kind: ConfigMap, name: vars}]"
	const unknown = "in doubt: it uses variables of Flux whose values are not known: suffix"
	const encrypted = "---\n{apiVersion: v1, kind: Secret, metadata: {name: vars}, sops: {version: 3.9.0}, stringData: {%s: 'ENC[AES256_GCM,data:AA==]'}}\n"
	const fromSecret = "substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}]"

	twoClusters := files{"apps/a.yaml": agent("'a-${suffix}'")}
	for _, cluster := range []string{"prod", "staging"} {
		twoClusters[cluster+"/flux.yaml"] = kustomization("apps", "path: apps, postBuild: {"+fromMap+"}") +
			kustomization("vars", "path: vars/"+cluster)
		twoClusters["vars/"+cluster+"/vars.yaml"] = configMap("vars", "suffix: "+cluster)
	}
	runScenarios(t, map[string]scenario{
		"from a ConfigMap that a later Kustomization applies": {files: twoClusters, deployments: "/a-prod /a-staging"},
		"from a missing ConfigMap":                            {files: using(fromMap, ""), deployments: "/a-unknown-variable-suffix", findings: unknown},
		"inline, over a missing ConfigMap":                    {files: using(fromMap+", substitute: {suffix: x}", ""), deployments: "/a-x"},
		"undefined":                                           {files: using("substitute: {other: x}", ""), deployments: "/a-unknown-variable-suffix", findings: unknown},
		"none at all":                                         {files: using("", ""), deployments: "/a-${suffix}"},
		"beside an encrypted one": {
			files: using(fromSecret, configMap("vars", "suffix: x")+fmt.Sprintf(encrypted, "other")), deployments: "/a-x",
		},
		"encrypted": {
			files:       using(fromSecret, configMap("vars", "suffix: x")+fmt.Sprintf(encrypted, "suffix")),
			deployments: "/a-unknown-variable-suffix", findings: unknown,
		},
	})
}

func TestAnotherRepositoryIsNotTakenForTheCheckout(t *testing.T) {
	for url, want := range map[string]string{
		"ssh://git@git.example/fork/Fleet": "team1/a",
		"https://git.example/team/other":   "/a",
	} {
		source := object("source.toolkit.fluxcd.io/v1", "GitRepository", "fleet", "url: '"+url+"'")
		inCheckout(t, files{"flux.yaml": source + kustomization("apps", "path: apps, targetNamespace: team1"), "apps/a.yaml": agent("a")})
		require.NoError(t, exec.Command("git", "init").Run())
		require.NoError(t, exec.Command("git", "remote", "add", "origin", "git@git.example:team/fleet.git").Run())

		result := expand(".")
		assert.Equal(t, want, result.deployments())
		assert.Equal(t, want == "/a", strings.Contains(result.findings(), "it comes from "+url))
	}
}

func TestNothingOutsideTheRepositoryIsRead(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "private.yaml")
	write(t, files{outside: agent("private"), filepath.Join(filepath.Dir(outside), "kustomization.yaml"): "resources: [private.yaml]"})
	chartSource := "source: {repoURL: a, path: chart}"
	for name, test := range map[string]struct {
		files files
		links map[string]string
	}{
		"a resource": {files: files{"flux.yaml": kustomization("a", "path: apps"), "apps/kustomization.yaml": "resources: [" + outside + "]"}},
		"a link":     {files: files{"flux.yaml": kustomization("a", "path: apps"), "apps/a.yaml": ""}, links: files{"apps/link.yaml": outside}},
		"a template": {files: withChart(files{"flux.yaml": application(chartSource)}), links: files{"chart/templates/link.yaml": outside}},
		"a base": {
			files: files{"flux.yaml": application("source: {repoURL: a, path: apps}"), "apps/kustomization.yaml": "resources: [base]"}, links: files{"apps/base": filepath.Dir(outside)},
		},
		"a template in a linked folder": {files: withChart(files{"flux.yaml": application(chartSource), "common/a.txt": ""}), links: files{"common/link.yaml": outside, "chart/templates/more": "../../common"}},
		"a plain file": {
			files: files{"flux.yaml": application("source: {repoURL: a, path: apps}"), "apps/a.yaml": ""}, links: files{"apps/link.yaml": outside},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCheckout(t, test.files)
			for link, target := range test.links {
				require.NoError(t, os.Symlink(target, link))
			}
			result := expand("flux.yaml")
			assert.Empty(t, result.deployments())
			assert.Contains(t, result.findings(), "in doubt")
		})
	}
}

func TestKustomizeRunsNoProgram(t *testing.T) {
	// We take this for an object, and Kustomize takes it for a kustomization.
	const disguised = "{apiVersion: a/v1, apiversion: kustomize.config.k8s.io/v1beta1, resources: ['file:///absent.git//a']}"
	inCheckout(t, files{"apps/kustomization.yaml": "resources: [base]", "apps/base/kustomization.yaml": disguised, "bin/git": "#!/bin/sh\n: >$0.ran"})
	require.NoError(t, os.Chmod("bin/git", 0o700))
	t.Setenv("PATH", manifests.RealPath("bin"))

	assert.Contains(t, expand("apps").findings(), "the Kustomize build fails")
	assert.NoFileExists(t, "bin/git.ran")
}

func TestFluxsGeneratorIsNotGivenABomb(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	inCheckout(t, files{"flux.yaml": kustomization("a", "path: apps"), "apps/a.yaml": bomb})
	assert.Contains(t, expand("flux.yaml").findings(), "its aliases expand to over")
}
