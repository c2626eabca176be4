package values

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// release is a Flux HelmRelease, or one source of an Argo CD Application.
type release struct {
	manifests.Object
	// source is the path of the Application's source. It is nil for a HelmRelease.
	source []string
}

// releasesIn returns whatever among the objects may install a chart.
func releasesIn(objects []manifests.Object) []*release {
	var found []*release
	for _, object := range objects {
		switch {
		case object.Is("helm.toolkit.fluxcd.io", "HelmRelease"):
			found = append(found, &release{Object: object})
		case object.Is("argoproj.io", "Application"):
			found = append(found, sourcesOf(object)...)
		}
	}
	return found
}

// chart returns the chart's name or its path in a repository, as far as the release shows it.
func (r *release) chart() string {
	if r.source == nil {
		return cmp.Or(r.Text("spec", "chart", "spec", "chart"), r.Text("spec", "chartRef", "name"))
	}
	return cmp.Or(r.sourceText("chart"), r.sourceText("path"))
}

// How surely a release is ours.
const (
	unrelated = iota
	// ourName is in the release's own name, and ourRepository in that of its repository.
	ourName
	ourRepository
	ourChart
)

func (r *release) likelihood() int {
	repository := r.Text("spec", "chart", "spec", "sourceRef", "name")
	if r.source != nil {
		repository = r.sourceText("repoURL")
	}
	switch {
	case path.Base(r.chart()) == chartName:
		return ourChart
	case strings.Contains(repository, chartName):
		return ourRepository
	case strings.Contains(r.GetName(), chartName) || r.name() == chartName:
		return ourName
	default:
		return unrelated
	}
}

// name returns the name that its tool gives the Helm release.
func (r *release) name() string {
	if r.source != nil {
		return cmp.Or(r.sourceText("helm", "releaseName"), r.GetName())
	}
	name := r.GetName()
	if target := r.Text("spec", "targetNamespace"); target != "" {
		name = target + "-" + name
	}
	return shortenLikeFlux(cmp.Or(r.Text("spec", "releaseName"), name))
}

func (r *release) namespace() string {
	if r.source != nil {
		return cmp.Or(r.sourceText("helm", "namespace"), r.Text("spec", "destination", "namespace"))
	}
	return cmp.Or(r.Text("spec", "targetNamespace"), r.GetNamespace())
}

// chooseRelease returns nil if there are no objects, or if it has reported why it cannot choose.
func (v *Values) chooseRelease(objects []manifests.Object) *release {
	if len(objects) == 0 {
		return nil
	}
	all := releasesIn(objects)
	if len(all) == 0 {
		v.reportUnreadable(objects[0].Subject().Position, "this is a manifest, not Helm values",
			"-f takes the chart's values, a HelmRelease or an Application; name other manifests without it")
		return nil
	}

	best := slices.MaxFunc(all, func(a, b *release) int { return cmp.Compare(a.likelihood(), b.likelihood()) })
	candidates := slices.DeleteFunc(all, func(r *release) bool { return r.likelihood() < best.likelihood() })
	// An umbrella chart has another name, and so may a folder with a copy of ours.
	mayBeOurs := best.likelihood() != unrelated || len(v.prefix) > 0 || path.Base(best.chart()) == "chart"
	if len(candidates) == 1 && mayBeOurs {
		return best
	}

	var names []string
	for _, candidate := range candidates[:min(len(candidates), 5)] {
		subject := candidate.Subject()
		names = append(names, subject.Object+" in "+cmp.Or(candidate.Build, subject.Place()))
	}
	cause := "more than one release may be of the chart " + chartName + ": "
	fix := "name only the file or the overlay of one"
	if best.likelihood() == unrelated && len(v.prefix) == 0 {
		cause = "no release names the chart " + chartName + ": "
		fix = "name the file that holds this chart's release; " +
			"for an umbrella chart, name only its file, and add --values-key"
	}
	v.reportUnreadable(best.Subject().Position, cause+strings.Join(names, ", "), fix)
	return nil
}

// readRelease returns the release's values, merged as its tool does. objects are all that it may refer to.
func (v *Values) readRelease(r *release, objects []manifests.Object) (Tree, error) {
	v.ReleaseName = r.name()
	v.ReleaseNamespace = r.namespace()
	v.release = r.Subject().Position

	var merged Tree
	var err error
	if r.source != nil {
		v.ChartRevision = r.sourceText("targetRevision")
		merged, err = v.readApplication(r)
	} else {
		v.ChartRevision = r.Text("spec", "chart", "spec", "version")
		merged, err = v.readHelmRelease(r, objects)
	}
	if len(merged) == 0 && len(v.Problems) == 0 {
		v.reportNotChecked(r.Subject(), "it sets no values, so the chart's defaults apply",
			"none is needed if you intend that; otherwise check the spelling and the indentation of its fields")
	}
	v.reportShadowed(r.ShadowedKeys())
	if r.Field("spec", "postRenderers") != nil {
		v.reportNotChecked(r.Subject("spec", "postRenderers"), "its postRenderers are not applied",
			"review by hand what they do to the webhook")
	}
	return merged, err
}

func (v *Values) reportNotChecked(subject finding.Subject, cause, fix string) {
	v.Problems.Add(finding.New(codes.NotChecked, subject, cause).WithFix(fix))
}

// reportUnusedRelease is for a user who has named no values, and has our release among the manifests.
func (v *Values) reportUnusedRelease(objects []manifests.Object) {
	for _, r := range releasesIn(objects) {
		if r.likelihood() != unrelated {
			v.reportNotChecked(r.Subject(), "its values are not used, so the chart's defaults apply", "name it with -f")
		}
	}
}

// reportSecondRelease is for another -f that was probably meant to be merged, as a patch would be.
func (v *Values) reportSecondRelease(ours *release, objects []manifests.Object) {
	for _, r := range releasesIn(objects) {
		if r.likelihood() != unrelated || r.GetName() == ours.GetName() {
			v.reportUnreadable(r.Subject().Position, "only one release is read, and that is "+ours.Subject().Object,
				"name only one; for a patch, name the overlay that applies it")
		}
	}
}

// inlineLayers returns the values that are a field of an object, if it has that field.
func (v *Values) inlineLayers(object manifests.Object, field ...string) []any {
	if object.Field(field...) == nil {
		return nil
	}
	return v.addDocuments([]*manifests.Document{object.Fragment(field...)})
}

// textLayers returns the values in text that comes from a field of an object.
func (v *Values) textLayers(object manifests.Object, text string, field ...string) []any {
	documents, problems := object.Embedded(text, field...)
	v.Problems.Add(problems...)
	return v.addDocuments(documents)
}

// reportUnresolved keeps the chart's defaults from standing in silently for values that cannot be read offline.
func (v *Values) reportUnresolved(subject finding.Subject, what, fix string, isOptional bool) {
	f := finding.New(codes.UnreadableInput, subject, "it takes values from "+what).WithFix(fix)
	if isOptional {
		f.Code = codes.NotChecked
		f.Severity = finding.Skipped
		f.Message += "; the check goes on without it"
	}
	v.Problems.Add(f)
}

// fileLayers returns the values in a file of the release's repository, which the field names.
func (v *Values) fileLayers(r *release, inRepository string, isOptional bool, field []string) []any {
	file := v.findInRepository(r, inRepository, isOptional, field)
	if file == "" {
		return nil
	}
	read := v.readFile(file, nil)
	if len(read.objects) > 0 {
		v.reportUnreadable(read.objects[0].Subject().Position, "this is a manifest, not Helm values",
			"a values file holds only values")
	}
	return v.addDocuments(read.documents)
}

// findInRepository looks for a path from each folder above the release's file, up to the top of its checkout.
// It reports a file that it does not find, and returns "".
func (v *Values) findInRepository(r *release, inRepository string, isOptional bool, field []string) string {
	// A release from a pipe may be an old one, whose files are not those of the working tree.
	own := r.Subject().File
	if info, err := os.Lstat(own); err == nil && info.Mode().IsRegular() && filepath.IsLocal(inRepository) {
		for folder := filepath.Dir(own); ; folder = filepath.Join(folder, "..") {
			file := filepath.Join(folder, inRepository)
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				absolute, _ := filepath.Abs(file) // Stat has just found it.
				v.ReferencedFiles = append(v.ReferencedFiles, absolute)
				return file
			}
			if isTopFolder(folder) {
				break
			}
		}
	}
	v.reportUnresolved(r.Subject(field...), "the file "+inRepository+", which is not in the checkout that holds it",
		"name the release's own file in a checkout that has that one too; for an old revision, use git worktree", isOptional)
	return ""
}

func isTopFolder(folder string) bool {
	absolute, err := filepath.Abs(folder)
	_, noGit := os.Stat(filepath.Join(folder, ".git"))
	return err != nil || noGit == nil || filepath.Dir(absolute) == absolute
}
