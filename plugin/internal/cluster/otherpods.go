package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// readOtherPods reads the metadata of every Pod that is not an agent or a tool. Any of them may own an agent's Pod,
// and one without a controller may have a misspelt type label, which no selector can match.
func (r *reader) readOtherPods(namespace string) {
	others := query{
		source:        SourceAgents,
		namespaces:    []string{namespace},
		labelSelector: names.TypeLabel + " notin " + typeValues,
	}
	lacksLabel := func(pod *metav1.ObjectMeta) bool {
		return r.RequiresAuth(pod.Annotations) && !workloads.IsAgentOrTool(pod.Labels)
	}
	toReadInFull := sets.New[string]()
	forEach(r, metadataList(podKind), others, func(pod *metav1.PartialObjectMetadata) {
		r.addController(podKind, pod)
		if lacksLabel(&pod.ObjectMeta) {
			toReadInFull.Insert(pod.Namespace)
		}
		if metav1.GetControllerOf(pod) != nil || pod.DeletionTimestamp != nil {
			return
		}
		workload := workloads.OfPod(&corev1.Pod{ObjectMeta: pod.ObjectMeta})
		if !r.isRuntimeTarget(workload.Object) && len(workload.TypeLabelTypos()) > 0 {
			r.Suspects = append(r.Suspects, workload)
		}
	})

	// A Pod that requires auth is meant to be an agent or a tool, whatever its labels are.
	for name := range toReadInFull {
		others.namespaces = []string{name}
		forEach(r, new(corev1.PodList), others, func(pod *corev1.Pod) {
			if lacksLabel(&pod.ObjectMeta) {
				r.addAgentPod(pod)
			}
		})
	}
}
