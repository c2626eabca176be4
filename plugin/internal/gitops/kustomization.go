package gitops

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// applyKustomization does what Flux's kustomize-controller does before it applies.
func (a *applier) applyKustomization() {
	a.destination = a.fluxDestination()
	at := field{"spec", "path"}
	from, source, inRepository := a.fluxPath(field{"spec", "sourceRef"}, cmp.Or(a.Text(at...), "."))
	root, folder := a.folderIn(from, inRepository, at)
	if folder == "" {
		a.reportNotInCheckout(from, inRepository, a.Text("spec", "targetNamespace"), at)
		return
	}
	if source.Unstructured != nil {
		a.checkFieldsOf(source, source.GetKind(), field{"spec"})
	}

	built, err := a.buildLikeFlux(root, folder, source)
	a.applied.Problems.Add(built.Problems...)
	if err == nil {
		err = a.substitute(built.Objects)
	}
	if err != nil {
		a.fail(err)
		return
	}
	a.setCommonMetadata(built.Objects)
	a.applied.Objects = built.Objects
	a.applied.Files = built.Files
	for _, object := range built.Objects {
		if object.Field("sops") != nil && object.GetKind() != "Secret" && object.ConcernsUs() {
			a.applied.Problems.Add(finding.NotChecked(object.Subject(), finding.InDoubt,
				"its encrypted values are not checked", "keep what is secret in a Secret of its own"))
		}
	}
}

// fluxDestination names the other cluster that a Kustomization or a HelmRelease is for, or returns "".
func (a *applier) fluxDestination() string {
	return cmp.Or(a.Text("spec", "kubeConfig", "secretRef", "name"), a.Text("spec", "kubeConfig", "configMapRef", "name"))
}

// buildLikeFlux has Flux's own generator write the kustomization, and builds that.
func (a *applier) buildLikeFlux(root, folder string, source manifests.Object) (manifests.Input, error) {
	isIgnored, err := a.ignoredBy(source, manifests.RealPath(root))
	if err != nil {
		return manifests.Input{}, err
	}
	generator := fluxkustomize.NewGenerator(root, *a.Unstructured)
	file := manifests.KustomizationIn(folder)
	if file == "" {
		file = filepath.Join(folder, "kustomization.yaml")
		a.leftOut, err = ignoredManifests(manifests.RealPath(folder), isIgnored)
		generator = fluxkustomize.NewGeneratorWithIgnore(root, asPatterns(folder, a.leftOut), *a.Unstructured)
	} else {
		err = manifests.CheckLimits(file)
	}
	if err != nil {
		return manifests.Input{}, err
	}

	text, _, _, err := generator.GenerateManifest(manifests.RealPath(folder))
	if err != nil {
		return manifests.Input{}, err
	}
	built, err := manifests.Build{File: file, Text: text, Root: root, MayNameAnyFile: true}.Run()
	if index := slices.IndexFunc(built.Files, isIgnored); index >= 0 {
		relative, _ := filepath.Rel(manifests.RealPath(root), built.Files[index]) // The build reads only under the root.
		return built, fmt.Errorf("it is built from %s, which the ignore rules of its source leave out", relative)
	}
	return built, err
}

// ignoredBy returns a test for the real paths of the files that Flux leaves out of its copy of the repository.
func (e *expansion) ignoredBy(source manifests.Object, root string) (func(file string) bool, error) {
	split := func(path string) []string { return strings.Split(path, string(filepath.Separator)) }
	patterns, isRead := e.ignoreRules[root]
	if !isRead {
		var err error
		if patterns, err = sourceignore.LoadIgnorePatterns(root, split(root)); err != nil {
			return nil, err
		}
		e.ignoreRules[root] = patterns
	}
	if source.Unstructured != nil {
		patterns = slices.Concat(patterns, sourceignore.ReadPatterns(strings.NewReader(source.Text("spec", "ignore")), split(root)))
	}
	// The user's own patterns replace Flux's usual ones.
	matcher := sourceignore.NewDefaultMatcher(nil, split(root))
	if len(patterns) > 0 {
		matcher = sourceignore.NewMatcher(append(sourceignore.VCSPatterns(split(root)), patterns...))
	}
	return func(file string) bool { return matcher.Match(split(file), false) }, nil
}

// ignoredManifests returns those under a folder. It holds the others to our limits, because Flux's generator is about
// to parse them.
func ignoredManifests(folder string, isIgnored func(file string) bool) ([]string, error) {
	var ignored []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch extension := filepath.Ext(path); {
		case err != nil || entry.IsDir() || extension != ".yaml" && extension != ".yml":
			return err
		case isIgnored(path):
			ignored = append(ignored, path)
			return nil
		default:
			return manifests.CheckLimits(path)
		}
	})
	return ignored, err
}

// asPatterns writes the ignored files as the generator takes them. It sees a folder with a kustomization as one entry.
func asPatterns(folder string, ignored []string) string {
	var patterns strings.Builder
	for _, file := range ignored {
		if manifests.KustomizationIn(filepath.Dir(file)) == file {
			file = filepath.Dir(file)
		}
		relative, _ := filepath.Rel(manifests.RealPath(folder), file) // It was found under that folder.
		fmt.Fprintf(&patterns, "/%s\n", filepath.ToSlash(relative))
	}
	return patterns.String()
}

// setCommonMetadata sets the labels and annotations on each object. Flux does not put them on a Pod template.
func (a *applier) setCommonMetadata(objects []manifests.Object) {
	var common struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	manifests.Decode(a.Object, &common, &a.applied.Problems, "spec", "commonMetadata")
	for _, object := range objects {
		if len(common.Labels) > 0 {
			object.SetLabels(labels.Merge(object.GetLabels(), common.Labels))
		}
		if len(common.Annotations) > 0 {
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), common.Annotations))
		}
	}
}
