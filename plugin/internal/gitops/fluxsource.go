package gitops

import (
	"cmp"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// fluxRepository describes the source that a field refers to, and returns its object if the input has that.
func (a *applier) fluxRepository(holder manifests.Object, at field) (repository, manifests.Object) {
	from := repository{name: holder.Text(at.to("name")...)}
	kind := holder.Text(at.to("kind")...)
	if kind != "" && kind != "GitRepository" {
		from.artifact = kind + " " + from.name
	}
	source, found := a.findAt(holder, at)
	if !found || source.GetKind() != kind {
		return from, manifests.Object{}
	}
	from.url = source.Text("spec", "url")
	// The first of these that is set wins.
	for _, key := range []string{"digest", "commit", "name", "semver", "tag", "branch"} {
		from.revision = cmp.Or(from.revision, source.Text("spec", "ref", key))
	}
	return from, source
}

// fluxPath returns the repository and the path in it for a path in the source that a field refers to.
// For an ExternalArtifact, that is the folder from which an ArtifactGenerator copies it.
func (a *applier) fluxPath(sourceRef field, inSource string) (from repository, source manifests.Object, inRepository string) {
	from, source = a.fluxRepository(a.Object, sourceRef)
	if a.Text(sourceRef.to("kind")...) != "ExternalArtifact" {
		return from, source, inSource
	}
	generator, found := a.findAt(a.Object, sourceRef)
	if !found {
		return from, source, inSource
	}
	for _, artifact := range itemsOf(generator, field{"spec", "artifacts"}) {
		if generator.Text(artifact.to("name")...) != a.Text(sourceRef.to("name")...) {
			continue
		}
		alias, start, _ := strings.Cut(copiedFolder(generator, artifact, inSource), "/")
		for _, at := range itemsOf(generator, field{"spec", "sources"}) {
			if alias == "@"+generator.Text(at.to("alias")...) {
				from, source = a.fluxRepository(generator, at)
				return from, source, path.Join(start, inSource)
			}
		}
	}
	return from, manifests.Object{}, inSource
}

// copiedFolder returns the one folder, as in @ALIAS/apps/, of which an artifact copies whole parts to the same paths.
// It returns "" if the artifact is made in any other way, or does not hold all of that path.
func copiedFolder(generator manifests.Object, artifact field, inSource string) string {
	folders := sets.New[string]()
	holdsPath := false
	for _, at := range itemsOf(generator, artifact.to("copy")) {
		operation, _ := generator.Field(at...).(map[string]any)
		to := strings.TrimPrefix(generator.Text(at.to("to")...), "@artifact/")
		folder, isSamePath := strings.CutSuffix(generator.Text(at.to("from")...), "/"+to+"**")
		if !isSamePath || isPattern(folder) || len(operation) != 2 {
			return ""
		}
		folders.Insert(folder + "/")
		holdsPath = holdsPath || strings.HasPrefix(path.Clean(inSource)+"/", to)
	}
	if folders.Len() != 1 || !holdsPath {
		return ""
	}
	return folders.UnsortedList()[0]
}
