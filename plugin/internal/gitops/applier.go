package gitops

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// tool is what a controller does with one kind of object.
type tool struct {
	apply func(*applier)
	// references is the path of the list of ConfigMaps and Secrets that it needs, if it has one.
	references []string
}

var (
	fluxKustomization = &tool{apply: (*applier).applyKustomization, references: []string{"spec", "postBuild", "substituteFrom"}}
	fluxRelease       = &tool{apply: (*applier).applyHelmRelease, references: []string{"spec", "valuesFrom"}}
	argoApplication   = &tool{apply: (*applier).applyApplication}
	argoSet           = &tool{apply: (*applier).applyApplicationSet}
	looseChart        = &tool{apply: (*applier).applyLooseChart}
	otherTool         = &tool{apply: (*applier).applyUnknown}
)

// toolOf returns nil for an object that applies no others.
func toolOf(object manifests.Object) *tool {
	switch {
	case object.Is("kustomize.toolkit.fluxcd.io", "Kustomization"):
		return fluxKustomization
	case object.Is("helm.toolkit.fluxcd.io", "HelmRelease"):
		return fluxRelease
	case object.Is("argoproj.io", "Application"):
		return argoApplication
	case object.Is("argoproj.io", "ApplicationSet"):
		return argoSet
	case object.Is("fluxcd.controlplane.io", "ResourceSet"), object.Is("helm.cattle.io", "HelmChart"):
		return otherTool
	default:
		return nil
	}
}

// applier is an object that has a controller apply others.
type applier struct {
	manifests.Object
	*expansion
	tool *tool
	// parent applied it. A root has none, and comes from a source.
	parent *applier
	// file is that of its root's source, from which the checkout is found.
	file string
	// writtenSpec is its spec before it has run, which may change it.
	writtenSpec string
	// isNamed is true if the user asked for the object.
	isNamed bool
	// isReplaced is true for a root that another applier has read, and isLeftOut for one that another passes over.
	isReplaced bool
	isLeftOut  bool

	// The rest is its outcome.
	applied manifests.Input
	// leftOut has the real paths of the files in its folders that it is told not to apply.
	leftOut []string
	// readFrom names the repositories that the checkout stood for.
	readFrom []string
	// destination names the cluster that it applies to, if it says.
	destination string
	// folders are those of the checkout that it points at.
	folders  []string
	releases []*Release
	// unseenIn has the namespaces in which it applies objects that are not known.
	unseenIn []string
	// concernsUs is true if it may apply an agent or our release, whatever its objects show.
	concernsUs bool
	// mayApplyAnyFile is true if it was not followed, and its source may be the input.
	mayApplyAnyFile bool
}

func (a *applier) root() *applier {
	if a.parent == nil {
		return a
	}
	return a.parent.root()
}

func (a *applier) depth() int {
	if a.parent == nil {
		return 0
	}
	return a.parent.depth() + 1
}

// cluster is the one that it applies to.
func (a *applier) cluster() manifests.Cluster {
	name := cmp.Or(a.destination, a.Cluster.Name)
	if a.destination == manifests.OwnCluster {
		name = cmp.Or(a.Cluster.Name, manifests.OwnCluster)
	}
	if a.parent != nil {
		return manifests.Cluster{Name: name, Folder: a.Cluster.Folder}
	}
	folder, _ := filepath.Rel(manifests.RealPath(gitTop(a.Build)), manifests.RealPath(a.Build)) // It is empty for a pipe.
	return manifests.Cluster{Name: name, Folder: folder}
}

// files returns those that it has read or left out.
func (a *applier) files() []string {
	return slices.Concat(a.applied.Files, a.leftOut)
}

func specOf(object manifests.Object) string {
	return fmt.Sprint(object.Field("spec"))
}

func (a *applier) isNamesakeOf(object manifests.Object) bool {
	sameNamespace := a.GetNamespace() == object.GetNamespace() || a.GetNamespace() == ""
	return a.GetKind() == object.GetKind() && a.GetName() == object.GetName() && sameNamespace
}

// isOrDescendsFrom goes by the spec too, because a hub and its spokes often use the same names.
func (a *applier) isOrDescendsFrom(object manifests.Object) bool {
	if a.isNamesakeOf(object) && a.writtenSpec == specOf(object) {
		return true
	}
	return a.parent != nil && a.parent.isOrDescendsFrom(object)
}

// yieldToItself is for an applier that changes its own spec. Only what it applies after that lasts.
func (a *applier) yieldToItself() {
	index := slices.IndexFunc(a.applied.Objects, a.isNamesakeOf)
	if index < 0 || cmp.Or(a.destination, manifests.OwnCluster) != manifests.OwnCluster {
		return
	}
	if changed := a.applied.Objects[index]; !a.isOrDescendsFrom(changed) {
		a.applied.Objects = []manifests.Object{changed}
		a.releases = nil
	}
}

// rank is lowest for the root that is most likely to apply the others: the one with the shortest path.
func (a *applier) rank() int {
	const afterAnyPath = 1000
	switch first := a.firstPath(); {
	case a.tool == looseChart:
		return afterAnyPath + 1
	case first == "":
		return afterAnyPath
	default:
		return len(strings.Split(path.Clean("/"+first), "/"))
	}
}

// firstPath returns the first folder of manifests that it names, as that is written, or "".
func (a *applier) firstPath() string {
	var sources []field
	switch a.tool {
	case fluxKustomization:
		return cmp.Or(a.Text("spec", "path"), ".")
	case argoApplication:
		sources = argoSources(a.Object, field{"spec"})
	case argoSet:
		sources = argoSources(a.Object, field{"spec", "template", "spec"})
	}
	var first string
	for _, source := range sources {
		first = cmp.Or(first, a.Text(source.to("path")...))
	}
	return first
}

// isReady reports whether nothing that runs later is likely to change what the applier needs.
func (a *applier) isReady() bool {
	if a.root().isReplaced || a.tool.references == nil {
		return a.tool != looseChart
	}
	for _, field := range a.items(a.tool.references...) {
		name := reference{kind: a.Text(field.to("kind")...), name: a.Text(field.to("name")...)}
		if !slices.ContainsFunc(a.known[name], func(k knownObject) bool { return k.by != nil && k.Build == a.Build }) {
			return false
		}
	}
	return true
}

// field is a path of keys and list indexes in an object.
type field []string

func (f field) to(steps ...string) field {
	return slices.Concat(f, steps)
}

// items returns the path of each item of a list.
func (a *applier) items(list ...string) []field {
	return itemsOf(a.Object, list)
}

func itemsOf(object manifests.Object, list field) []field {
	values, _ := object.Field(list...).([]any)
	var items []field
	for i := range values {
		items = append(items, list.to(strconv.Itoa(i)))
	}
	return items
}

// notChecked reports a field. The finding loses its doubt later, if the applier concerns no agent.
func (a *applier) notChecked(at field, cause, fix string) {
	a.applied.Problems.Add(finding.NotChecked(a.Subject(at...), finding.InDoubt, cause, fix))
}

const pipeInstead = "render it yourself, and pipe in the output"

// fail reports an applier whose objects cannot be made. Nobody can tell whether they include an agent.
func (a *applier) fail(err error) {
	a.concernsUs = true
	a.unseenIn = append(a.unseenIn, "")
	a.notChecked(nil, fmt.Sprintf("what it applies is not checked, because %.700s", err), "correct that; or "+pipeInstead)
}

func (a *applier) applyUnknown() {
	a.unseenIn = append(a.unseenIn, "")
	if a.ConcernsUs() {
		a.notChecked(nil, "it mentions agents, and the plugin cannot render a "+a.GetKind(), pipeInstead)
	}
}
