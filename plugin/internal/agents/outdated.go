package agents

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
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
		source := cmp.Or(pod.source, a)
		like := likeness{controller: pod.UID, status: pod.Annotations[names.StatusAnnotation]}
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && pod.source == nil {
			like.controller = controller.UID
		}
		pod.isEdited = source.showsEdit(pod)
		pod.Changes = outdated[like]
		if pod.isEdited {
			pod.Changes = source.changesOf(pod)
		} else if len(pod.Changes) == 0 {
			pod.Changes = source.changesOf(pod)
			outdated[like] = pod.Changes
		}
		pod.State = source.stateOf(pod)
	}
}

// showsEdit reports whether the Pod's proxy is not the one that the webhook gave it.
// For a Pod of an earlier revision, that shows only if the proxy has lost its token check.
func (a *Agent) showsEdit(pod *Pod) bool {
	status, isInjected := workloads.InjectedStatus(pod.Pod)
	switch {
	case !isInjected || status.Revision == "":
		return false
	case pod.Exposure.Profile == names.ProxySidecarProfile && pod.Exposure.Proxy == nil:
		return true
	default:
		return a.isPredicted() && status.Revision == a.Status.Revision && len(changes.Edits(pod.Exposure, a.Next.Exposure)) > 0
	}
}

// EditFindings reports each Pod whose proxy was changed after the Pod was created.
func (a *Agent) EditFindings() finding.List {
	var found finding.List
	for _, pod := range a.Pods {
		if pod.isEdited {
			message := "the proxy of Pod " + pod.Name + " is not the one that the webhook gave it, and may not check tokens"
			found.Add(finding.New(codes.PodEdited, a.Subject(), message).WithRemedy(a.RestartFix([]string{pod.Name})))
		}
	}
	return found
}

var refusedChange = changes.Change{Name: "a new Pod", Old: "admitted", New: "refused"}

// changesOf compares the specs. The revision only tells our changes from the edits of other webhooks.
func (a *Agent) changesOf(existing *Pod) []changes.Change {
	pod := existing.Pod
	next := a.Change()
	// The revision is empty for a Pod that has no status, or whose sidecars were written into it.
	revision := workloads.StatusOf(pod).Revision
	switch {
	case a.Effect.Outcome == inject.Refused:
		return []changes.Change{refusedChange}
	case a.Match.Answer == webhooks.No || existing.IsRetired():
		return changes.Between(pod, next)
	case a.Outcome == inject.Skipped && pod.Annotations[names.StatusAnnotation] == "":
		return nil
	case revision == "" || workloads.LacksSidecars(pod):
		return changes.Between(pod, next)
	case revision == a.Status.Revision:
		return append(changes.OfAccount(pod, next), changes.Edits(existing.Exposure, a.Next.Exposure)...)
	}

	// Another webhook may give each Pod a setting that the template lacks, and would give it to the next one too.
	own, err := a.fleet.AdmitPod(pod)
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
	case wantsSidecars && (pod.Profile == "" || workloads.LacksSidecars(pod.Pod)):
		return NotInjected
	case len(pod.Changes) > 0:
		return Outdated
	default:
		return UpToDate
	}
}

// Change returns its next Pod before and after admission.
func (a *Agent) Change() changes.Next {
	return changes.Next{Submitted: a.Unmodified, Admitted: a.Next.Pod}
}

// RestartFix returns the fix that replaces the named Pods of a workload.
func RestartFix(workload workloads.Key, pods []string) finding.Remedy {
	supportsRollout := workload.Group == "apps" && workload.Kind != "ReplicaSet"
	if supportsRollout {
		resource := strings.ToLower(workload.String())
		return finding.Remedy{
			Advice:  "restart it",
			Command: finding.Kubectl(workload.Namespace, "rollout", "restart", resource),
		}
	}
	if workload.Kind == "Pod" {
		return finding.Remedy{Advice: "delete the Pod and create it again from its manifest"}
	}
	return finding.Remedy{
		Advice:  "delete those Pods, so that their controller replaces them",
		Command: finding.Kubectl(workload.Namespace, append([]string{"delete", "pod"}, pods...)...),
	}
}

// RestartFix says how to replace the named Pods. It gives no command while a restart would do harm.
func (a *Agent) RestartFix(pods []string) finding.Remedy {
	replaceable := a.Replaceable(pods)
	switch refusal := a.Refusal(); {
	case refusal != "":
		return finding.Remedy{Advice: "do not restart it until its new Pod is admitted: " + refusal}
	case a.fleet.hasNoInjector():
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
		return RestartFix(a.Key, replaceable)
	}
}

// losesProxy reports whether one of its Pods has a proxy, and the next one would have none.
func (a *Agent) losesProxy() bool {
	return slices.ContainsFunc(a.ownPods(), func(pod Pod) bool { return a.Next.Protection.LostSince(pod.Protection).Grade() == None })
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

// MissingNeed names a ConfigMap or a CSI driver without which the sidecars of an admitted Pod cannot start,
// or returns "". It does not look at Secrets, or at what could not be read.
func (a *Agent) MissingNeed(admitted *corev1.Pod) string {
	s := a.fleet.Snapshot
	for _, need := range sidecar.Needs(admitted) {
		switch {
		case need.Kind == "CSIDriver" && s.Drivers != nil && s.Unread[cluster.SourceDrivers] == nil:
			if !s.Drivers.Has(need.Name) {
				return "the CSI driver " + need.Name
			}
		case need.Kind == "ConfigMap" && s.ConfigMaps != nil && s.Unread[cluster.SourceConfigMaps] == nil:
			data := s.ConfigMaps[types.NamespacedName{Namespace: a.Request.Namespace, Name: need.Name}]
			if _, hasKey := data[need.Key]; !hasKey && need.Key != "" {
				return "the key " + need.Key + " of ConfigMap " + need.Name
			}
		}
	}
	return ""
}
