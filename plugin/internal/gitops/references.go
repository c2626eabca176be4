package gitops

import (
	"cmp"
	"encoding/base64"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// reference names an object in some namespace.
type reference struct {
	kind string
	name string
}

// knownObject was applied by an applier, or is in the source with that real path, or neither.
type knownObject struct {
	manifests.Object
	by   *applier
	file string
}

// referableKinds are those that an applier can name.
var referableKinds = []string{"ConfigMap", "Secret", "GitRepository", "OCIRepository", "HelmRepository", "HelmChart"}

func (e *expansion) remember(known knownObject) {
	var names []reference
	if slices.Contains(referableKinds, known.GetKind()) {
		names = append(names, reference{kind: known.GetKind(), name: known.GetName()})
	}
	// The generator stands for the artifacts that it makes.
	if known.Is("source.extensions.fluxcd.io", "ArtifactGenerator") {
		for _, at := range itemsOf(known.Object, field{"spec", "artifacts"}) {
			names = append(names, reference{kind: "ExternalArtifact", name: known.Text(at.to("name")...)})
		}
	}
	for _, name := range names {
		e.known[name] = append(e.known[name], known)
	}
}

// findAt returns the object that a field with a kind, a name and perhaps a namespace refers to.
func (a *applier) findAt(holder manifests.Object, at field) (manifests.Object, bool) {
	namespace := cmp.Or(holder.Text(at.to("namespace")...), holder.GetNamespace())
	name := reference{kind: holder.Text(at.to("kind")...), name: holder.Text(at.to("name")...)}

	var best []knownObject
	bestFit := 0
	for _, candidate := range a.known[name] {
		inNamespace := candidate.GetNamespace() == namespace || candidate.GetNamespace() == "" || namespace == ""
		switch fit := a.fitOf(candidate); {
		case !inNamespace:
		case fit > bestFit:
			best, bestFit = []knownObject{candidate}, fit
		case fit == bestFit && fit > 0:
			best = append(best, candidate)
		}
	}
	if len(best) == 0 {
		return manifests.Object{}, false
	}
	// Each of several clusters may have its own, and a guess would be wrong for some.
	latest := best[len(best)-1]
	disagrees := func(other knownObject) bool {
		return other.Build != latest.Build && !reflect.DeepEqual(other.Object.Object, latest.Object.Object)
	}
	return latest.Object, !slices.ContainsFunc(best, disagrees)
}

// fitOf grades a candidate for one of the applier's references. It is 0 for one that its cluster does not have.
func (a *applier) fitOf(candidate knownObject) int {
	if a.isClaimed[candidate.file] {
		return 0
	}
	fit := 1
	if candidate.by != nil {
		theirs, own := candidate.by.root(), a.root()
		// Two roots of one name are in two clusters.
		if theirs.isReplaced || theirs != own && own.isNamesakeOf(theirs.Object) {
			return 0
		}
		fit++
	}
	if cmp.Or(candidate.Build, filepath.Dir(candidate.Subject().File)) == a.Build {
		fit += 2
	}
	// A decrypted copy or a stand-in wins over all else.
	if candidate.Field("sops") == nil {
		fit += 4
	}
	return fit
}

// entry is one key of a ConfigMap or a Secret.
type entry struct {
	text string
	at   field
}

func entriesOf(holder manifests.Object) map[string]entry {
	entries := map[string]entry{}
	for _, section := range []string{"data", "stringData"} {
		values, _ := holder.Field(section).(map[string]any)
		for key := range values {
			text := holder.Text(section, key)
			decoded, err := base64.StdEncoding.DecodeString(text)
			if section == "data" && holder.GetKind() == "Secret" && err == nil {
				text = string(decoded)
			}
			entries[key] = entry{text: text, at: field{section, key}}
		}
	}
	return entries
}

// IsEncrypted reports whether a text holds a value that SOPS has encrypted.
func IsEncrypted(text string) bool {
	return strings.Contains(text, "ENC[AES256_GCM,")
}
