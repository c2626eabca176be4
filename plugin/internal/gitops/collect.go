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
	result := &Result{Unseen: Unseen{}}
	appliers := lists.Filter(e.done, func(a *applier) bool { return !a.root().isReplaced })
	unapplied := e.unreadBy(appliers, sources)
	for _, source := range unapplied {
		result.Objects = append(result.Objects, source.Objects...)
		result.Problems.Add(source.Problems...)
	}
	markConcerns(appliers, result.Objects)

	objects, relevant := cutDown(appliers, newNamedFiles(sources))
	e.hideSecrets(objects)
	result.Objects = append(result.Objects, objects...)
	result.addOutcomes(appliers, relevant)
	for _, object := range result.Objects {
		if e.unknownVariables[object.Unstructured] != nil && isAboutAgents(object) {
			result.Problems.Add(e.variableFindings(object)...)
		}
	}
	if slices.ContainsFunc(relevant.UnsortedList(), (*applier).appliesManifests) {
		result.reportUnapplied(unapplied)
	}
	return result
}

// unreadBy returns the sources that none of those appliers has read or left out.
func (e *expansion) unreadBy(appliers []*applier, sources []*manifests.Source) []*manifests.Source {
	read := sets.New[string]()
	for _, a := range appliers {
		read.Insert(a.files()...)
	}
	return lists.Filter(sources, func(source *manifests.Source) bool {
		// The plugin that Argo CD runs in a folder may well make sense of a file that we cannot read.
		isForPlugin := func(folder string) bool {
			return source.Problems.Has(finding.Error) && manifests.LiesIn(folder, source.File)
		}
		return !read.Has(manifests.RealPath(source.File)) && !slices.ContainsFunc(e.pluginFolders, isForPlugin)
	})
}

// cutDown returns the applied objects that the user asked for, with their surroundings, and the appliers that matter to them.
func cutDown(appliers []*applier, named namedFiles) (kept []manifests.Object, relevant sets.Set[*applier]) {
	relevant = sets.New[*applier]()
	isKept := sets.New[*unstructured.Unstructured]()
	keep := func(a *applier, objects ...manifests.Object) {
		for _, object := range objects {
			isKept.Insert(object.Unstructured)
		}
		kept = append(kept, objects...)
		// What was not checked in a parent may change all that it applies.
		for ; a != nil; a = a.parent {
			relevant.Insert(a)
		}
	}

	for _, a := range appliers {
		a.isNamed = a.isNamed || isKept.Has(a.Unstructured)
		if objects, isRelevant := named.partOf(a); isRelevant {
			keep(a, objects...)
		}
	}
	around := surroundingsOf(kept)
	for _, a := range appliers {
		for _, object := range a.applied.Objects {
			if !isKept.Has(object.Unstructured) && around.include(object) {
				keep(a, object)
			}
		}
	}
	return kept, relevant
}

// addOutcomes adds all but the objects.
func (r *Result) addOutcomes(appliers []*applier, relevant sets.Set[*applier]) {
	relevantRoots := sets.New[string]()
	for a := range relevant {
		relevantRoots.Insert(a.root().Build)
	}
	for _, a := range appliers {
		if a.isNamed {
			r.Releases = append(r.Releases, a.releases...)
		} else {
			r.OtherReleases = append(r.OtherReleases, a.releases...)
		}
		if relevant.Has(a) {
			r.addFindingsOf(a)
		}
		if !relevantRoots.Has(a.root().Build) {
			continue
		}
		for _, namespace := range a.unseenIn {
			r.Unseen[namespace] = append(r.Unseen[namespace], a.Subject().Object)
		}
		if slices.ContainsFunc(a.releases, (*Release).MayBeOurs) {
			r.addDoubtsIfChanged(a)
		}
	}
}

// addDoubtsIfChanged is for a release of ours that the user has not named. A comparison must still see it move.
func (r *Result) addDoubtsIfChanged(a *applier) {
	for ; a != nil; a = a.parent {
		r.Problems.Add(lists.Filter(a.applied.Problems, func(f finding.Finding) bool { return f.Doubt == finding.DoubtIfChanged })...)
	}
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
	if a.isLeftOut {
		r.Problems.Add(finding.NotChecked(a.Subject(), finding.DoubtIfChanged,
			"its file is ignored or excluded, so it is taken to be applied by hand", "none is needed if it is; otherwise delete it"))
	}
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
