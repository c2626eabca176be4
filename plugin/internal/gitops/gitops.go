// Package gitops works out which objects Flux and Argo CD would apply from a checkout. What it cannot work out
// offline, it reports as not checked. fields.go says which is which.
package gitops

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/fluxcd/pkg/sourceignore/gitignore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// The limits stop appliers that make others without end.
const (
	maxAppliers = 20_000
	maxNesting  = 20
)

// Result is the input as Flux and Argo CD would apply it.
type Result struct {
	Objects  []manifests.Object
	Problems finding.List
	// Releases are those of the input, and OtherReleases those elsewhere in its checkout.
	Releases      []*Release
	OtherReleases []*Release
	Unseen        Unseen
	// Followed has the real path of each folder with agents that was read because an object names it.
	Followed []string
}

// Unseen names, by namespace, the releases and sources whose objects are not known. The key "" is any namespace.
type Unseen map[string][]string

// In returns those that may have objects in a namespace.
func (u Unseen) In(namespace string) []string {
	return slices.Concat(u[namespace], u[""])
}

// Expand follows each Kustomization, HelmRelease, Application and ApplicationSet in the sources, which were read from
// those paths. What they apply replaces the files that it is made from. They may also refer to the other objects.
func Expand(paths []string, sources []*manifests.Source, others []manifests.Object) *Result {
	e := &expansion{
		paths:            paths,
		known:            map[reference][]knownObject{},
		isClaimed:        map[string]bool{},
		rootsIn:          map[string][]*applier{},
		unknownVariables: map[*unstructured.Unstructured][]string{},
		remotes:          map[string][]string{},
		ignoreRules:      map[string][]gitignore.Pattern{},
		secrets:          sets.New[string](),
	}
	for _, object := range others {
		e.remember(knownObject{Object: object})
	}
	for _, source := range sources {
		e.addSource(source, true)
	}
	for _, source := range e.sourcesAround(sources) {
		e.addSource(source, false)
	}
	e.run()
	return e.collect(sources)
}

// expansion is the state of one call of Expand.
type expansion struct {
	paths []string
	// queue has the appliers that have yet to run, and done those that have.
	queue []*applier
	done  []*applier
	// known has the objects that an applier may refer to.
	known map[reference][]knownObject
	// isClaimed is true for the real path of a file that an applier has read. rootsIn has the appliers of each source.
	isClaimed map[string]bool
	rootsIn   map[string][]*applier
	// unknownVariables names, for each object that has any, the variables for which it holds a stand-in.
	unknownVariables map[*unstructured.Unstructured][]string
	// pluginFolders are those in which Argo CD runs a plugin.
	pluginFolders []string
	// remotes has the repositories of each checkout.
	remotes map[string][]string
	// ignoreRules has those of each checkout's .sourceignore files.
	ignoreRules map[string][]gitignore.Pattern
	// secrets are the values that were taken from Secrets.
	secrets sets.Set[string]
}

// addSource queues the source's appliers. Each counts as a root, until another turns out to apply it.
func (e *expansion) addSource(source *manifests.Source, isNamed bool) {
	file := manifests.RealPath(source.File)
	addRoot := func(object manifests.Object, tool *tool) {
		root := &applier{Object: object, expansion: e, tool: tool, file: source.File, isNamed: isNamed}
		e.rootsIn[file] = append(e.rootsIn[file], root)
		e.queue = append(e.queue, root)
	}
	if source.IsChart() {
		addRoot(looseChartObject(source.File), looseChart)
	}
	for _, object := range appliersHiddenIn(source) {
		addRoot(object, toolOf(object))
	}
	for i, object := range source.Objects {
		if tool := toolOf(object); tool != nil {
			object.Build = cmp.Or(object.Build, filepath.Dir(source.File))
			if tool == fluxRelease {
				object = e.withStandIns(object)
			}
			source.Objects[i] = object
			addRoot(object, tool)
		}
		e.remember(knownObject{Object: object, file: file})
	}
}

// appliersHiddenIn returns the Kustomizations in a kustomization that only Flux's rules can build.
func appliersHiddenIn(source *manifests.Source) []manifests.Object {
	folder := filepath.Dir(source.File)
	if !source.Problems.Has(finding.Error) || manifests.KustomizationIn(folder) != source.File {
		return nil
	}
	build := manifests.Build{File: source.File, Root: cmp.Or(gitTop(folder), "."), MayNameAnyFile: true}
	built, _ := build.Run() // The source has the error.
	return lists.Filter(built.Objects, func(object manifests.Object) bool { return toolOf(object) == fluxKustomization })
}

// run takes the appliers in an order that wastes few builds, and that finds what they refer to.
func (e *expansion) run() {
	slices.SortStableFunc(e.queue, func(a, b *applier) int { return cmp.Compare(a.rank(), b.rank()) })
	for len(e.queue) > 0 {
		next := max(0, slices.IndexFunc(e.queue, (*applier).isReady))
		a := e.queue[next]
		e.queue = slices.Delete(e.queue, next, next+1)
		if a.root().isReplaced {
			continue
		}

		e.done = append(e.done, a)
		if len(e.done) > maxAppliers || a.depth() > maxNesting {
			a.fail(fmt.Errorf("there are over %d objects that apply others, or over %d levels of them", maxAppliers, maxNesting))
			continue
		}
		a.writtenSpec = specOf(a.Object)
		a.checkFields()
		a.tool.apply(a)
		a.yieldToItself()
		e.claim(a)
		e.queue = slices.Concat(e.adopt(a), e.queue)
	}
}

// claim notes the files that an applier has read. The roots in them are replaced by what it made of them.
func (e *expansion) claim(a *applier) {
	for _, file := range a.leftOut {
		e.isClaimed[file] = true
		for _, root := range e.rootsIn[file] {
			root.isLeftOut = true
		}
	}
	for _, file := range a.applied.Files {
		e.isClaimed[file] = true
		for _, root := range e.rootsIn[file] {
			// A chart of Applications often has one that installs the chart itself, with the real values.
			if root.tool == looseChart && root == a.parent {
				a.parent = nil
				a.isNamed = root.isNamed
			}
			root.isReplaced = root.isReplaced || root != a.root()
		}
	}
}

// adopt tells the applied objects where they come from and where they go, and returns the appliers among them.
func (e *expansion) adopt(a *applier) []*applier {
	build, cluster := a.Build, a.cluster()
	if a.destination != "" && a.destination != manifests.OwnCluster {
		build += " for " + a.destination
	}
	for _, r := range a.releases {
		r.Target = cluster
	}
	repositories := sets.List(sets.New(a.Repositories...).Insert(a.readFrom...))

	var children []*applier
	for i := range a.applied.Objects {
		object := &a.applied.Objects[i]
		object.Build = build
		object.Cluster = cluster
		object.Repositories = repositories
		e.remember(knownObject{Object: *object, by: a})
		// Flux's first Kustomization applies itself.
		if tool := toolOf(*object); tool != nil && !a.isOrDescendsFrom(*object) {
			children = append(children, &applier{Object: *object, expansion: e, tool: tool, file: a.file, parent: a})
		}
	}
	return children
}
