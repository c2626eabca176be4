package inject

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// isGuaranteedByItself reports whether the Pod's own containers give it the Guaranteed QoS class.
// With Pod-level resources, those decide the class, and no sidecar changes it.
func (i *injection) isGuaranteedByItself() bool {
	if i.pod.Spec.Resources != nil {
		podLevel := patch.DecodeResources(i.pod.Spec.Resources)
		if len(podLevel.Requests)+len(podLevel.Limits) > 0 {
			return false
		}
	}

	found := false
	for container := range i.pod.AllContainers() {
		if container.IsInjected() || i.addons.DeclareContainer(container.Name) {
			continue
		}
		if !patch.IsGuaranteed(container.Resources) {
			return false
		}
		found = true
	}
	return found
}

// keepAddonsGuaranteed does for the add-ons' containers what the settings do for the sidecars.
func (i *injection) keepAddonsGuaranteed() {
	if !i.settings.KeepsGuaranteed() {
		return
	}
	for container := range i.pod.AllContainers() {
		if container.Origin == patch.FromAddon {
			resources := patch.DecodeResources(container.Resources)
			i.pod.SetResources(container, patch.Guaranteed(resources))
		}
	}
}

// warnIfQoSDrops matters because a Burstable Pod loses its exclusive CPUs, and is evicted sooner.
func (i *injection) warnIfQoSDrops() {
	if !i.settings.Guaranteed {
		return
	}
	for container := range i.pod.AllContainers() {
		if !container.IsInjected() || patch.IsGuaranteed(container.Resources) {
			continue
		}
		fix := "annotate the Pod " + names.KeepGuaranteedAnnotation + `: "true", or set defaults.keepGuaranteedQoS to true`
		if i.settings.KeepsGuaranteed() {
			fix = fmt.Sprintf("give %q equal requests and limits for both CPU and memory", container.Name)
		}
		i.notices.Warn(notice.Notice{
			Code:  codes.QoSLowered,
			Cause: fmt.Sprintf("injected container %q lowers the Pod's QoS class from Guaranteed to Burstable", container.Name),
			Fix:   fix,
		})
		return
	}
}

// refuseSmallPodResources applies the API server's rules for Pod-level resources to
// the Pod with its sidecars, because its own error would not mention us.
func (i *injection) refuseSmallPodResources() {
	if i.pod.Spec.Resources == nil {
		return
	}
	podLevel := patch.DecodeResources(i.pod.Spec.Resources)
	requestsOnArrival := aggregateRequests(patch.NewBuilder(i.request.Pod))
	requests := aggregateRequests(i.pod)

	for _, name := range patch.QoSResources {
		podRequest, hasRequest := podLevel.Requests[name]
		if hasRequest && podRequest.Cmp(requests[name]) < 0 {
			refusal := tooSmall("requests", name, podRequest, requests[name])
			// The API server fills in this sum before it calls us, and leaves no trace of having done so.
			if len(podLevel.Limits) > 0 && podRequest.Cmp(requestsOnArrival[name]) == 0 {
				refusal.Cause += "; if you did not write it, the API server defaulted it to what the app requests"
			}
			i.notices.Refuse(refusal)
		}

		podLimit, hasLimit := podLevel.Limits[name]
		least := leastPodLimit(i.pod, name, requests[name])
		if hasLimit && podLimit.Cmp(least) < 0 {
			i.notices.Refuse(tooSmall("limits", name, podLimit, least))
		}
	}
}

// leastPodLimit holds the sum of the requests, and the limit of each ordinary container that we add.
// The API server does not compare the limits of init containers, and so not those of native sidecars.
func leastPodLimit(pod *patch.Builder, name corev1.ResourceName, requests resource.Quantity) resource.Quantity {
	least := requests
	for container := range pod.AllContainers() {
		if !container.IsInjected() || container.IsInit() {
			continue
		}
		limit := patch.DecodeResources(container.Resources).Limits[name]
		if limit.Cmp(least) > 0 {
			least = limit
		}
	}
	return least
}

// aggregateRequests is what the containers request together, as the scheduler counts it.
func aggregateRequests(pod *patch.Builder) corev1.ResourceList {
	var typed corev1.Pod
	for container := range pod.AllContainers() {
		resourcesOnly := corev1.Container{
			Resources:     patch.DecodeResources(container.Resources),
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

func tooSmall(list string, name corev1.ResourceName, quantity, least resource.Quantity) notice.Notice {
	field := fmt.Sprintf("spec.resources.%s.%s", list, name)
	return notice.Notice{
		Code:  codes.PodResources,
		Cause: fmt.Sprintf("%s is %s, too small for the Pod with its sidecars", field, &quantity),
		Fix:   fmt.Sprintf("set %s to at least %s", field, &least),
	}
}
