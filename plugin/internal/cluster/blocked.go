package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// BlockedWorkload is an agent or a tool that has fewer Pods than it asks for.
type BlockedWorkload struct {
	*workloads.Workload
	// Missing is the number of Pods that it lacks, which is at least one.
	Missing int
	// Failure is its controller's report of the last attempt. It is empty if there is none,
	// as while a StatefulSet waits for one Pod before it creates the next.
	Failure string
}

func (r *reader) addIfBlocked(workload *workloads.Workload) {
	if workload.Kind == "Pod" || workload.Object.GetDeletionTimestamp() != nil {
		return
	}
	missing, known := workload.MissingPods()
	failure := workload.CreateFailure()
	if failure == "" && (missing > 0 || !known) {
		failure = r.failedCreateEventOf(workload)
	}
	if failure != "" || missing > 0 {
		r.Blocked = append(r.Blocked, BlockedWorkload{Workload: workload, Missing: max(missing, 1), Failure: failure})
	}
}

// failedCreateEventOf returns "" if there is no such event, or if the workload has created a Pod since.
func (r *reader) failedCreateEventOf(workload *workloads.Workload) string {
	event, exists := r.Events[workload.Object.GetUID()]
	if !exists || event.Reason != failedCreate || r.hasPodSince(workload.Key, event.LastSeen) {
		return ""
	}
	return event.Message
}

func (s *Snapshot) hasPodSince(workload workloads.Key, since time.Time) bool {
	for _, pod := range s.Pods {
		if pod.Namespace != workload.Namespace || !pod.CreationTimestamp.After(since) {
			continue
		}
		if slices.Contains(s.Owners.Of(pod), workload.Link) {
			return true
		}
	}
	return false
}

// readBlockedOfOtherKinds follows the FailedCreate events to the workloads that nothing else leads to,
// such as a ReplicaSet on its own, or one of an Argo Rollout.
func (r *reader) readBlockedOfOtherKinds() {
	namespacesByKind := map[schema.GroupKind][]string{}
	for _, event := range r.Events {
		object := event.Object
		kind := object.GroupVersionKind().GroupKind()
		link := owner.Link{Group: kind.Group, Kind: kind.Kind, Name: object.Name}
		controller := r.Owners[workloads.Key{Namespace: object.Namespace, Link: link}]
		if event.Reason == failedCreate && !slices.Contains(builtInWorkloadKinds, kind) && !isDeployment(controller) {
			namespacesByKind[kind] = append(namespacesByKind[kind], object.Namespace)
		}
	}

	for kind, namespaces := range namespacesByKind {
		scope := query{source: SourceBlocked, namespaces: listScope(namespaces)}
		r.forEachOfKind(kind, scope, func(object manifests.Object) {
			_, hasEvent := r.Events[object.GetUID()]
			if hasEvent && !r.isRuntimeTarget(object) && !isDeployment(metav1.GetControllerOf(object)) {
				r.addWorkload(object)
			}
		})
	}
}

// isDeployment matters because a Deployment repeats the failure of its ReplicaSet in its own conditions.
func isDeployment(controller *metav1.OwnerReference) bool {
	return controller != nil && controller.APIVersion == "apps/v1" && controller.Kind == "Deployment"
}

func (s *Snapshot) sortBlocked() {
	rank := func(blocked BlockedWorkload) int {
		if blocked.Failure == "" {
			return 1
		}
		return 0
	}
	slices.SortFunc(s.Blocked, func(a, b BlockedWorkload) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Subject().Object, b.Subject().Object))
	})
}

// failedCreate is the reason that each of Kubernetes' controllers gives when it cannot create a Pod.
const failedCreate = "FailedCreate"

// eventReasons are failedCreate, and those for which a kubelet cannot start a Pod.
var eventReasons = []string{failedCreate, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"}

// Event is a warning about an object. It outlasts its cause by up to an hour.
type Event struct {
	Object   corev1.ObjectReference
	Reason   string
	Message  string
	LastSeen time.Time
}

func (r *reader) readEvents(namespace string) {
	r.Events = map[types.UID]Event{}
	// One list is cheaper than one for each reason, since the API server goes through every event for each.
	warnings := query{source: SourceEvents, namespaces: []string{namespace}, fieldSelector: "type=Warning"}
	forEach(r, new(corev1.EventList), warnings, func(event *corev1.Event) {
		uid := event.InvolvedObject.UID
		seen := lastSeen(event)
		if slices.Contains(eventReasons, event.Reason) && !seen.Before(r.Events[uid].LastSeen) {
			r.Events[uid] = Event{
				Object:   event.InvolvedObject,
				Reason:   event.Reason,
				Message:  event.Message,
				LastSeen: seen,
			}
		}
	})
}

// lastSeen covers both versions of the events API, which keep the time in different fields.
func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	default:
		return event.EventTime.Time
	}
}
