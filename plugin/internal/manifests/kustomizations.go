package manifests

import (
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

const kustomizeGroup = "kustomize.config.k8s.io/"

// kustomization is the part of a kustomization file that says what else belongs to it.
type kustomization struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Resources  []string `json:"resources"`
	Bases      []string `json:"bases"`
	Components []string `json:"components"`
	// These two can name folders as well.
	Transformers []string `json:"transformers"`
	Generators   []string `json:"generators"`
}

// readKustomization returns what it can. The build reports whatever is wrong with the file.
func readKustomization(file string) kustomization {
	var parsed kustomization
	text, _ := ReadText(file, nil)
	if documents, _ := Documents(file, text); len(documents) > 0 {
		_ = convert(documents[0].Value, &parsed)
	}
	return parsed
}

// isKustomization is false for a file of that name that holds an object, such as Flux's own Kustomization.
func isKustomization(file string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file)) {
		return false
	}
	if !IsFile(file) {
		return false
	}
	apiVersion := readKustomization(file).APIVersion
	return apiVersion == "" || strings.HasPrefix(apiVersion, kustomizeGroup)
}

// KustomizationIn returns the folder's kustomization file, or "".
func KustomizationIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if file := filepath.Join(folder, name); isKustomization(file) {
			return file
		}
	}
	return ""
}

// sortOut returns the kustomizations that no other one uses, and the files that lie outside every kustomization.
// A base is then counted only through its overlays, and a patch is never read as an object.
func sortOut(all []string) (outermost, looseFiles []string) {
	found := lists.Filter(all, isKustomization)
	owners := sets.New[string]()
	used := sets.New[string]()
	for _, file := range found {
		folder := filepath.Dir(file)
		owners.Insert(folder)
		parsed := readKustomization(file)
		if parsed.Kind == kustomizetypes.ComponentKind {
			used.Insert(folder)
		}
		for _, entry := range slices.Concat(parsed.Resources, parsed.Bases, parsed.Components, parsed.Transformers, parsed.Generators) {
			used.Insert(filepath.Join(folder, entry))
		}
	}

	outermost = slices.DeleteFunc(slices.Clone(found), func(file string) bool { return used.Has(filepath.Dir(file)) })
	if len(outermost) == 0 && len(found) > 0 {
		// They form a circle, or are only components. The build of the first says which.
		outermost = found[:1]
	}
	looseFiles = slices.DeleteFunc(all, func(file string) bool { return liesInAny(owners, file) })
	return outermost, looseFiles
}

func liesInAny(folders sets.Set[string], path string) bool {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if folders.Has(parent) {
			return true
		}
	}
	return false
}
