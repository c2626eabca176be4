package preview

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// requests are the two resources that a preview counts. A ResourceList would take six times the memory.
type requests struct {
	cpu, memory resource.Quantity
}

// requestsOf returns what the Pod's containers request.
func requestsOf(pod *corev1.Pod) requests {
	all := podresource.PodRequests(pod, podresource.PodResourcesOptions{SkipPodLevelResources: true})
	return requests{cpu: all[corev1.ResourceCPU], memory: all[corev1.ResourceMemory]}
}

func (r requests) minus(other requests) requests {
	r.cpu.Sub(other.cpu)
	r.memory.Sub(other.memory)
	return r
}

// addedRequest returns how much admission adds to the Pod's request of CPU or memory.
func (e *Entry) addedRequest(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourceCPU {
		return e.added.cpu.DeepCopy()
	}
	return e.added.memory.DeepCopy()
}
