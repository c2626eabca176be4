package fleet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// State is how an existing Pod compares with a new Pod of the same workload.
type State string

const (
	// UpToDate means that a new Pod would get the same sidecars and settings.
	UpToDate State = "up to date"
	// Outdated means that a new Pod would get other sidecars or settings, or none, or would be refused.
	Outdated State = "outdated"
	// NotInjected means that the Pod asks for AuthBridge and runs without it.
	NotInjected State = "not injected"
)

// Pod is an existing Pod, and how a new one would differ from it.
type Pod struct {
	*corev1.Pod
	State   State
	Changes []changes.Change

	// admitsMore is true if its proxy lets in callers whom the current rules keep out, and admitsLess if the reverse holds.
	admitsMore, admitsLess bool
	// surplus names the audiences and open paths that it has, and a new Pod would not.
	surplus []string
	// source predicts the Pod that would replace this one. It is nil if that is the workload's next Pod.
	source *Agent
}

// HasOtherRules reports whether its proxy lets in other callers than the current rules do.
func (p Pod) HasOtherRules() bool {
	return p.admitsMore || p.admitsLess
}

// PodsIn returns the names of the agent's Pods in that state.
func (a *Agent) PodsIn(state State) []string {
	var inState []string
	for _, pod := range a.Pods {
		if pod.State == state {
			inState = append(inState, pod.Name)
		}
	}
	return inState
}

// Stale returns the names of the Pods that are not up to date.
func (a *Agent) Stale() []string {
	return slices.Concat(a.PodsIn(NotInjected), a.PodsIn(Outdated))
}

// Changes returns what a restart would change in any of its Pods.
func (a *Agent) Changes() []changes.Change {
	var all []changes.Change
	for _, pod := range a.Pods {
		all = append(all, pod.Changes...)
	}
	return changes.Sorted(all)
}

// ForgetChanges takes every Pod to be up to date, for when the engine's answer is not the server's.
func (a *Agent) ForgetChanges() {
	for i := range a.Pods {
		a.Pods[i].State = UpToDate
		a.Pods[i].Changes = nil
	}
}

func (a *Agent) comparePods() {
	// The replicas of one controller with one status are alike, unless someone has edited them.
	type likeness struct {
		controller types.UID
		status     string
	}
	outdated := map[likeness][]changes.Change{}
	for i := range a.Pods {
		pod := &a.Pods[i]
		if a.snapshot.Engine.IsMadeByPod(pod.Pod) {
			a.compareOwnedPod(pod)
			continue
		}
		controller := metav1.GetControllerOfNoCopy(pod)
		like := likeness{controller: pod.UID, status: pod.Annotations[names.StatusAnnotation]}
		if controller != nil {
			like.controller = controller.UID
		}

		pod.Changes = outdated[like]
		if len(pod.Changes) == 0 {
			pod.Changes = a.changesOf(pod.Pod)
			outdated[like] = pod.Changes
		}
		pod.State = a.stateOf(pod)
	}
}

// compareOwnedPod takes a Pod that another Pod made for its own template, since it need not resemble its owner.
func (a *Agent) compareOwnedPod(pod *Pod) {
	pod.source = &Agent{snapshot: a.snapshot}
	pod.source.predictFrom(pod.Pod)
	pod.Changes = pod.source.changesOf(pod.Pod)
	pod.State = pod.source.stateOf(pod)
}

var refusedChange = changes.Change{Name: "a new Pod", Old: "admitted", New: "refused"}

// changesOf compares the specs. The revision only tells our changes from the edits of other webhooks.
func (a *Agent) changesOf(pod *corev1.Pod) []changes.Change {
	next := changes.Next{Submitted: a.Unmodified, Admitted: a.Next}
	// The revision is empty for a Pod that has no status, or whose sidecars were written into it.
	revision := workloads.StatusOf(pod).Revision
	switch {
	case a.Match.Answer == webhooks.No:
		return changes.Between(pod, changes.Next{Submitted: a.Unmodified, Admitted: a.Unmodified})
	case a.Outcome == inject.Refused:
		return []changes.Change{refusedChange}
	case workloads.HasRetiredSidecars(pod):
		return changes.Between(pod, next)
	case a.Outcome == inject.Skipped && pod.Annotations[names.StatusAnnotation] == "":
		return nil
	case revision == "" || workloads.LacksSidecars(pod):
		return changes.Between(pod, next)
	case revision == a.Status.Revision:
		return changes.Unrecorded(pod, next)
	}

	// Another webhook may give each Pod a setting that the template lacks, and would give it to the next one too.
	own, err := a.snapshot.Engine.AdmitPod(pod)
	if err == nil && own.Status.Revision == revision && own.Patch == nil {
		return nil
	}
	found := changes.Between(pod, next)
	if len(found) == 0 && a.Template == nil && len(a.Status.Addons) > 0 {
		// Without a template, what the add-ons gave it cannot be told from its own.
		return []changes.Change{{Name: "add-ons", Old: "revision " + revision, New: "revision " + a.Status.Revision}}
	}
	return found
}

func (a *Agent) stateOf(pod *Pod) State {
	wantsSidecars := a.Match.Answer != webhooks.No && (a.Outcome == inject.Refused || len(a.Status.Sidecars) > 0)
	switch {
	case wantsSidecars && (workloads.ProfileOf(pod.Pod) == "" || workloads.LacksSidecars(pod.Pod)):
		return NotInjected
	case len(pod.Changes) > 0:
		return Outdated
	default:
		return UpToDate
	}
}

// RestartFix says how to replace the named Pods. It gives no command while a restart would do harm.
func (a *Agent) RestartFix(pods []string) finding.Remedy {
	replaceable := a.Replaceable(pods)
	switch refusal := a.Refusal(); {
	case refusal != "":
		return finding.Remedy{Advice: "do not restart it until its new Pod is admitted: " + refusal}
	case a.hasNoInjector():
		return RestartOnceInjected
	case a.losesProxy():
		return finding.Remedy{Advice: "a restart would take its proxy away; " +
			"if you intend that, run helm kagenti restart with --allow-less-protection"}
	case a.restartAdmitsMore():
		return finding.Remedy{Advice: "a restart would let more callers in; " +
			"if you intend that, run helm kagenti restart with --allow-less-protection"}
	case len(replaceable) == 0:
		return finding.Remedy{Advice: "let those Pods finish, or have the Pod that owns them create them again"}
	default:
		return workloads.RestartFix(a.Workload(), replaceable)
	}
}

// losesProxy reports whether one of its Pods has a proxy, and the next one would have none.
func (a *Agent) losesProxy() bool {
	next := a.protectionOf(a.Next)
	return slices.ContainsFunc(a.ownPods(), func(pod Pod) bool {
		return next.LostSince(a.protectionOf(pod.Pod)).Grade() == protection.None
	})
}

// Replaceable returns those of the named Pods that no other Pod made. An owner Pod may not replace a Pod that is deleted.
func (a *Agent) Replaceable(pods []string) []string {
	var replaceable []string
	for _, pod := range a.ownPods() {
		if slices.Contains(pods, pod.Name) {
			replaceable = append(replaceable, pod.Name)
		}
	}
	return replaceable
}

// RestartOnceInjected is the fix for a Pod that needs a restart while new Pods get no sidecars.
var RestartOnceInjected = finding.Remedy{
	Advice: "repair injection first, since a new Pod would start without the proxy; then run helm kagenti restart",
}
