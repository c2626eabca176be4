package gitops

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// collect returns the named sources that no applier has read, and what the appliers made of the others.
func (e *expansion) collect(sources []*manifests.Source) *Result {
	result := &Result{Unseen: map[string]finding.Subject{}}
	var unapplied []*manifests.Source
	for _, source := range sources {
		// The plugin that Argo CD runs in a folder may well make sense of a file that we cannot read.
		isForPlugin := func(folder string) bool {
			return source.Problems.Has(finding.Error) && manifests.LiesIn(folder, source.File)
		}
		if !e.isClaimed[manifests.RealPath(source.File)] && !slices.ContainsFunc(e.pluginFolders, isForPlugin) {
			unapplied = append(unapplied, source)
			result.Objects = append(result.Objects, source.Objects...)
			result.Problems.Add(source.Problems...)
		}
	}
	appliers := lists.Filter(e.done, func(a *applier) bool { return !a.root().isReplaced })
	markConcerns(appliers, result.Objects)

	named := newNamedFiles(sources)
	isKept := sets.New[*unstructured.Unstructured]()
	isReported := sets.New[*applier]()
	for _, a := range appliers {
		a.isNamed = a.isNamed || isKept.Has(a.Unstructured)
		objects, isRelevant := named.partOf(a)
		for _, object := range objects {
			isKept.Insert(object.Unstructured)
		}
		result.Objects = append(result.Objects, objects...)
		for _, namespace := range a.unseenIn {
			result.Unseen[namespace] = a.Subject()
		}
		if a.isNamed {
			result.Releases = append(result.Releases, a.releases...)
		}
		// What was not checked in a parent may change all that it applies.
		for ; isRelevant && a != nil && !isReported.Has(a); a = a.parent {
			isReported.Insert(a)
			result.addFindingsOf(a)
		}
	}
	for _, object := range result.Objects {
		if e.unknownVariables[object.Unstructured] != nil && toolOf(object) == nil && object.ConcernsUs() {
			result.Problems.Add(e.variableFindings(object)...)
		}
	}
	if slices.ContainsFunc(appliers, func(a *applier) bool { return isReported.Has(a) && a.appliesManifests() }) {
		result.reportUnapplied(unapplied)
	}
	return result
}

// markConcerns finds the appliers that may apply an agent or our release, by themselves or through others.
func markConcerns(appliers []*applier, unapplied []manifests.Object) {
	hasUnappliedAgents := sync.OnceValue(func() bool { return slices.ContainsFunc(unapplied, isAboutAgents) })
	for _, a := range appliers {
		a.concernsUs = a.concernsUs || a.ConcernsUs() || slices.ContainsFunc(a.applied.Objects, manifests.Object.ConcernsUs)
		a.concernsUs = a.concernsUs || a.mayApplyAnyFile && hasUnappliedAgents()
		for ancestor := a.parent; a.concernsUs && ancestor != nil; ancestor = ancestor.parent {
			ancestor.concernsUs = true
		}
	}
}

func isAboutAgents(object manifests.Object) bool {
	return toolOf(object) == nil && object.ConcernsUs()
}

func (r *Result) addFindingsOf(a *applier) {
	for _, f := range a.applied.Problems {
		if !a.concernsUs {
			f.Doubt = finding.NoDoubt
		}
		r.Problems.Add(f)
	}
	if !a.concernsUs {
		return
	}
	r.Problems.Add(a.variableFindings(a.Object)...)
	for _, folder := range a.folders {
		r.Followed = append(r.Followed, manifests.RealPath(folder))
	}
}

// appliesManifests reports whether it has applied files of the checkout, other than a chart.
func (a *applier) appliesManifests() bool {
	return len(a.applied.Files) > 0 && len(a.releases) == 0
}

// reportUnapplied names the sources with agents that nothing applies, in a repository whose other files are applied.
// A change that only stops an AgentRuntime from being applied would otherwise look like none.
func (r *Result) reportUnapplied(sources []*manifests.Source) {
	for _, source := range sources {
		if index := slices.IndexFunc(source.Objects, isAboutAgents); index >= 0 {
			r.Problems.Add(finding.NotChecked(source.Objects[index].Subject(), finding.DoubtIfChanged,
				"no Kustomization or Application is known to apply it, so it is shown as it is written",
				"add the object that applies it to the input, or delete it"))
		}
	}
}
