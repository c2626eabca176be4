package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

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
