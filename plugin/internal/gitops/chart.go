package gitops

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/helm"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// install renders a release whose folder is in the checkout at root. Of any other, it reports one that mentions agents.
func (a *applier) install(r *Release, root string) {
	a.releases = append(a.releases, r)
	var err error
	if r.Folder != "" {
		r.Chart, err = a.loadChart(root, r.Folder, 0)
	}
	// Our own values mention our labels, and deploy no agent. The package values renders that chart.
	if r.Likelihood() >= OurRepository && r.Dependency() == nil && err == nil {
		return
	}

	v := r.Values(nil)
	if r.Chart != nil {
		err = a.render(r, v, root)
	}
	switch {
	case r.Folder == "":
		a.reportUnrendered(r, v.Tree, fmt.Sprintf("the chart %.200s is not in the checkout", r.ChartName))
	case err != nil:
		a.concernsUs = a.concernsUs || folderMentionsAgents(r.Folder)
		a.reportUnrendered(r, v.Tree, fmt.Sprintf("Helm cannot render the chart: %.400s", err))
	}
}

func (a *applier) reportUnrendered(r *Release, values any, cause string) {
	a.unseenIn = append(a.unseenIn, r.Install.Namespace)
	inputs := []any{values, a.Field("spec", "postRenderers"), a.Field("spec", "commonMetadata")}
	encoded, _ := json.Marshal(inputs) // They were decoded from JSON.
	if a.concernsUs || manifests.MentionsAgents(encoded) {
		a.concernsUs = true
		a.notChecked(nil, "it mentions agents, and its workloads are not checked, because "+cause,
			"put the chart and its dependencies in the checkout; or render it with helm template, and pipe in the output")
	}
}

// loadChart loads a chart with the dependencies that the checkout has, and claims their files.
func (a *applier) loadChart(root, folder string, depth int) (*chart.Chart, error) {
	if err := a.claimChartFiles(root, folder, depth); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadDir(folder)
	if err != nil {
		return nil, err
	}

	for _, dependency := range missingDependencies(loaded) {
		relative, isLocal := strings.CutPrefix(dependency.Repository, "file://")
		beside := filepath.Join(folder, relative)
		if !isLocal || !manifests.LiesIn(root, beside) {
			continue
		}
		subchart, err := a.loadChart(root, beside, depth+1)
		if err != nil {
			return nil, err
		}
		loaded.AddDependency(subchart)
	}
	return loaded, nil
}

// claimChartFiles refuses a link out of the repository, because Helm follows it, and a template can print any file.
func (a *applier) claimChartFiles(root, folder string, depth int) error {
	if depth > maxNesting {
		return errors.New("its links or its dependencies form a circle")
	}
	return filepath.WalkDir(manifests.RealPath(folder), func(path string, entry fs.DirEntry, err error) error {
		a.applied.Files = append(a.applied.Files, path)
		switch {
		case err != nil || entry.Type()&fs.ModeSymlink == 0:
			return err
		case !manifests.LiesIn(root, path):
			return fmt.Errorf("%s leads out of the repository", entry.Name())
		default:
			return a.claimChartFiles(root, path, depth+1)
		}
	})
}

func missingDependencies(c *chart.Chart) []*chart.Dependency {
	return lists.Filter(c.Metadata.Dependencies, func(dependency *chart.Dependency) bool {
		return !slices.ContainsFunc(c.Dependencies(), func(loaded *chart.Chart) bool { return loaded.Name() == dependency.Name })
	})
}

// render adds the objects of a chart that the checkout has.
func (a *applier) render(r *Release, v *Values, root string) error {
	// Helm changes the chart while it picks the dependencies, so this is a copy.
	c, err := a.loadChart(root, r.Folder, 0)
	if err != nil {
		return err
	}
	if v.ReplaceDefaults {
		c.Values = helm.Tree{}
	}
	// The package values renders ours.
	c.Metadata.Dependencies = slices.DeleteFunc(c.Metadata.Dependencies, isOurDependency)
	others := lists.Filter(c.Dependencies(), func(loaded *chart.Chart) bool { return loaded.Name() != manifests.ChartName })
	c.SetDependencies(others...)
	if err := chartutil.ProcessDependenciesWithMerge(c, v.Tree); err != nil {
		return err
	}
	objects, err := helm.Render(c, v.Tree, r.Install)
	if err != nil {
		return err
	}
	for i, object := range objects {
		_, template, _ := strings.Cut(object.Subject().File, "/")
		objects[i] = object.At(filepath.Join(r.Folder, template))
	}
	objects, err = a.postRender(objects)
	if err != nil {
		return err
	}
	for _, object := range objects {
		object.DefaultNamespace(r.Install.Namespace)
	}
	a.applied.Objects = append(a.applied.Objects, objects...)

	a.reportClusterTemplates(c, r.Folder)
	merged, _ := chartutil.CoalesceValues(c, v.Tree) // Rendering has just done the same.
	for _, dependency := range missingDependencies(c) {
		a.reportUnrendered(r, merged[dependency.Name], "its dependency "+dependency.Name+" is not in the checkout")
	}
	// Values that could not be read may be what makes a workload an agent.
	for _, problem := range v.Problems.Only(codes.UnreadableInput, codes.NotChecked) {
		a.concernsUs = a.concernsUs || folderMentionsAgents(r.Folder) && r.Dependency() == nil
		doubt := cmp.Or(problem.Doubt, finding.InDoubt)
		a.applied.Problems.Add(finding.NotChecked(problem.Subject, doubt, problem.Message, problem.Fix))
	}
	return nil
}

// asksTheCluster matches what a template can learn only when it is installed.
var asksTheCluster = regexp.MustCompile(`\blookup\s+["$.(]|\.Capabilities\b|\.Release\.(IsInstall|IsUpgrade|Revision)\b`)

func (a *applier) reportClusterTemplates(c *chart.Chart, folder string) {
	for _, template := range c.Templates {
		if asksTheCluster.Match(template.Data) && manifests.MentionsAgents(template.Data) {
			a.concernsUs = true
			f := finding.NotChecked(finding.Subject{Position: finding.Position{File: filepath.Join(folder, template.Name)}},
				finding.DoubtIfChanged, "it depends on the cluster, and is rendered as for a first install in an empty one",
				"review by hand what it renders otherwise")
			f.Unchecked = string(template.Data)
			a.applied.Problems.Add(f)
		}
	}
}

// postRender does what a HelmRelease asks for after Helm has run.
func (a *applier) postRender(objects []manifests.Object) ([]manifests.Object, error) {
	for _, renderer := range a.items("spec", "postRenderers") {
		var edits struct {
			Patches []kustomizetypes.Patch `json:"patches"`
			Images  []kustomizetypes.Image `json:"images"`
		}
		if err := a.decodeKustomize(renderer.to("kustomize"), &edits); err != nil {
			return nil, err
		}
		var err error
		objects, err = manifests.Transform(objects, kustomizetypes.Kustomization{Patches: edits.Patches, Images: edits.Images})
		if err != nil {
			return nil, err
		}
	}
	a.setCommonMetadata(objects)
	return objects, nil
}

// decodeKustomize fills types of Kustomize, whose tags only the standard decoder reads.
func (a *applier) decodeKustomize(at field, target any) error {
	encoded, _ := json.Marshal(a.Field(at...)) // It was decoded from JSON.
	if err := json.Unmarshal(encoded, target); err != nil {
		return fmt.Errorf("%s is malformed: %w", strings.Join(at, "."), err)
	}
	return nil
}

// looseChartObject stands for a chart in the input, which perhaps no release installs.
func looseChartObject(file string) manifests.Object {
	folder := filepath.Dir(file)
	name := filepath.Base(manifests.RealPath(folder))
	return manifests.Object{Build: folder}.With(map[string]any{"kind": "Chart", "metadata": map[string]any{"name": name}}).At(file)
}

// applyLooseChart renders a chart with its default values, if it mentions agents or makes appliers.
func (a *applier) applyLooseChart() {
	folder := a.Build
	a.concernsUs = folderMentionsAgents(folder)
	if !a.concernsUs && !anyFileIn(folder, applierGroups.Match) || isSubchart(folder) {
		return
	}
	r := &Release{Object: a.Object, Install: helm.Install{Name: a.GetName()}, Folder: folder, read: func(*Values, helm.Tree) {}}
	a.install(r, a.rootFor("."))

	// The files stay unclaimed, so that any plain manifests among them are still read.
	a.applied.Files = nil
	a.releases = nil
	isAskedFor := slices.ContainsFunc(a.paths, func(path string) bool { return manifests.LiesIn(folder, path) })
	if len(a.applied.Objects) > 0 && !isAskedFor {
		a.notChecked(nil, "no HelmRelease or Application is known to install it, so it is rendered with its default values",
			"add its release to the input; or render it with helm template, and pipe in the output")
	}
}

func isSubchart(folder string) bool {
	parent := filepath.Dir(manifests.RealPath(folder))
	parentChart := filepath.Join(parent, "..", chartutil.ChartfileName)
	return filepath.Base(parent) == chartutil.ChartsDir && manifests.IsFile(parentChart)
}
