package gitops

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// The user may name only the agents' folder, while the Kustomization that patches them is elsewhere in the checkout.
// The whole checkout is then expanded, and the result is cut down to what was named.

func (e *expansion) isInPaths(path string) bool {
	return slices.ContainsFunc(e.paths, func(named string) bool { return manifests.LiesIn(folderOrFile(named), path) })
}

// folderOrFile returns the folder that a kustomization file stands for, and any other path as it is.
func folderOrFile(path string) string {
	if folder := filepath.Dir(path); manifests.KustomizationIn(folder) == filepath.Clean(path) {
		return folder
	}
	return path
}

func (e *expansion) overlapsPaths(folder string) bool {
	return e.isInPaths(folder) || slices.ContainsFunc(e.paths, func(named string) bool { return manifests.LiesIn(folder, named) })
}

// sourcesAround returns the other sources of each Git checkout that has an applier outside the paths.
func (e *expansion) sourcesAround(named []*manifests.Source) []*manifests.Source {
	isRead := sets.New[string]()
	for _, source := range named {
		isRead.Insert(manifests.RealPath(source.File))
	}
	var around []*manifests.Source
	for _, top := range e.checkouts() {
		files := manifests.ListFiles(top, new(finding.List))
		if !slices.ContainsFunc(files, func(file string) bool { return !e.isInPaths(file) && mayHoldAppliers(file) }) {
			continue
		}
		for _, source := range manifests.Read([]string{top}, nil) {
			if !isRead.Has(manifests.RealPath(source.File)) {
				around = append(around, source)
			}
		}
	}
	return around
}

// checkouts returns the top of each Git checkout of which the paths are only a part.
func (e *expansion) checkouts() []string {
	var tops []string
	for _, path := range e.paths {
		if !manifests.IsFolder(path) {
			if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
				continue
			}
			path = filepath.Dir(path)
		}
		if top := gitTop(path); top != "" && !e.isInPaths(top) {
			tops = append(tops, top)
		}
	}
	return lists.FirstOfEach(tops, manifests.RealPath)
}

// applierGroups spare the parser the files that hold no applier.
var applierGroups = regexp.MustCompile(`(kustomize|helm)\.toolkit\.fluxcd\.io/v|argoproj\.io/v`)

func mayHoldAppliers(file string) bool {
	if filepath.Base(file) == chartutil.ChartfileName {
		return anyFileIn(filepath.Dir(file), applierGroups.Match)
	}
	text, _ := manifests.ReadText(file, nil) // The user has not asked about this file.
	return applierGroups.Match(text)
}

var firstVariable = regexp.MustCompile(`[^/]*(\{\{|\$\{|` + manifests.UnknownValue + `).*`)

// literalStart returns the folders of a path that come before any variable.
func literalStart(path string) string {
	return firstVariable.ReplaceAllString(path, "")
}

// namedFiles has the real paths of what the user named.
type namedFiles struct {
	// sources has each source by its own file, and read every file that one of them is made from.
	sources map[string]*manifests.Source
	read    sets.Set[string]
}

func newNamedFiles(sources []*manifests.Source) namedFiles {
	named := namedFiles{sources: map[string]*manifests.Source{}, read: sets.New[string]()}
	for _, source := range sources {
		named.sources[manifests.RealPath(source.File)] = source
		named.read.Insert(source.Files...)
	}
	return named
}

// partOf returns those of an applier's objects that the user asked for, and whether it matters to the user at all.
func (n namedFiles) partOf(a *applier) (objects []manifests.Object, isRelevant bool) {
	if a.isNamed || slices.ContainsFunc(a.folders, a.isInPaths) {
		return a.applied.Objects, true
	}
	for _, file := range a.files() {
		source := n.sources[file]
		// Nobody knows which files a source is made from if it did not build, or is a chart.
		if source != nil && (source.Problems.Has(finding.Error) || source.IsChart()) {
			return a.applied.Objects, true
		}
		isRelevant = isRelevant || source != nil
	}
	if !isRelevant {
		return nil, len(a.unseenIn) > 0 && slices.ContainsFunc(a.folders, a.overlapsPaths)
	}
	isNamed := func(object manifests.Object) bool { return n.read.Has(manifests.RealPath(object.Subject().File)) }
	return lists.Filter(a.applied.Objects, isNamed), true
}

// surroundings finds what decides how the named objects are protected: their Namespaces, their AgentRuntimes,
// and the ConfigMap that may name their issuer.
type surroundings sets.Set[placeOf]

// placeOf is that of an object, or of a whole namespace if it has no name.
type placeOf struct {
	build, namespace, name string
}

func surroundingsOf(objects []manifests.Object) surroundings {
	places := sets.New[placeOf]()
	for _, object := range objects {
		places.Insert(placeOf{build: object.Build, namespace: object.GetNamespace()})
		places.Insert(placeOf{build: object.Build, namespace: object.GetNamespace(), name: object.GetName()})
	}
	return surroundings(places)
}

func (s surroundings) include(object manifests.Object) bool {
	place := placeOf{build: object.Build}
	switch {
	case object.Is("", "Namespace"):
		place.namespace = object.GetName()
	case object.Is("", "ConfigMap") && object.GetName() == names.PlatformConfigMap:
		place.namespace = object.GetNamespace()
	case object.GetKind() == "AgentRuntime":
		place.namespace = object.GetNamespace()
		place.name = object.Text("spec", "targetRef", "name")
	default:
		return false
	}
	_, isNamed := s[place]
	return isNamed
}
