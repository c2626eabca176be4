package inject

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

// refuseSmallPodResources applies the API server's rules for Pod-level resources to
// the Pod with its sidecars, because its own error would not mention us.
func refuseSmallPodResources(pod *podpatch.Builder, notices *notice.List) {
	if pod.Spec.Resources == nil {
		return
	}
	podLevel := podpatch.DecodeResources(pod.Spec.Resources)
	requests := aggregateRequests(pod)

	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		refuseBelow(podLevel.Requests, "requests", name, requests[name], notices)

		// The Pod's limit must hold the sum of the requests, and each limit that we add.
		leastLimit := requests[name]
		for container := range pod.AllContainers() {
			limit := podpatch.DecodeResources(container.Resources).Limits[name]
			if container.Origin != podpatch.FromApp && limit.Cmp(leastLimit) > 0 {
				leastLimit = limit
			}
		}
		refuseBelow(podLevel.Limits, "limits", name, leastLimit, notices)
	}
}

// aggregateRequests is what the containers request together, as the scheduler counts it.
func aggregateRequests(pod *podpatch.Builder) corev1.ResourceList {
	var typed corev1.Pod
	for container := range pod.AllContainers() {
		resourcesOnly := corev1.Container{
			Resources:     podpatch.DecodeResources(container.Resources),
			RestartPolicy: &container.RestartPolicy,
		}
		if container.IsInit() {
			typed.Spec.InitContainers = append(typed.Spec.InitContainers, resourcesOnly)
		} else {
			typed.Spec.Containers = append(typed.Spec.Containers, resourcesOnly)
		}
	}
	return podresource.AggregateContainerRequests(&typed, podresource.PodResourcesOptions{})
}

func refuseBelow(
	list corev1.ResourceList, listName string, name corev1.ResourceName, least resource.Quantity, notices *notice.List,
) {
	quantity, set := list[name]
	if !set || quantity.Cmp(least) >= 0 {
		return
	}
	field := fmt.Sprintf("spec.resources.%s.%s", listName, name)
	notices.Refuse(Notice{
		Code:  notice.PodResources,
		Cause: fmt.Sprintf("%s is %s, too small for the Pod with its sidecars", field, &quantity),
		Fix:   fmt.Sprintf("set %s to at least %s", field, &least),
	})
}
