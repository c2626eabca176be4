package addon

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// addDefaultResources fills in the requests and limits that the container leaves out. A default
// gives way to what the container sets, so that a request never ends up above its limit.
func addDefaultResources(pod *patch.Builder, container *patch.Container, defaults corev1.ResourceRequirements) {
	names := resourceNames(defaults)
	if len(names) == 0 {
		return
	}
	own := patch.DecodeResources(container.Resources)
	podLevel := patch.DecodeResources(pod.Spec.Resources)

	added := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range names {
		if hasPodLevelBudget(podLevel, name) {
			continue
		}
		ownRequest, hasOwnRequest := own.Requests[name]
		limit, hasLimit := own.Limits[name]

		defaultLimit, hasDefaultLimit := defaults.Limits[name]
		if hasDefaultLimit && !hasLimit {
			limit = defaultLimit
			hasLimit = true
			if hasOwnRequest && (ownRequest.Cmp(limit) > 0 || !overcommittable(name)) {
				limit = ownRequest
			}
			added.Limits[name] = limit
		}
		if hasOwnRequest {
			continue
		}

		// With a limit and no request, the API server would make the two equal as well.
		request, hasDefaultRequest := defaults.Requests[name]
		if hasLimit && (!hasDefaultRequest || request.Cmp(limit) > 0 || !overcommittable(name)) {
			request = limit
		}
		added.Requests[name] = request
	}
	pod.SetResources(container, added)
}

func hasPodLevelBudget(podLevel corev1.ResourceRequirements, name corev1.ResourceName) bool {
	_, requested := podLevel.Requests[name]
	limit := podLevel.Limits[name]
	return requested || !limit.IsZero()
}

// resourceNames lists, in order, the resources that have a request or a limit.
func resourceNames(resources corev1.ResourceRequirements) []corev1.ResourceName {
	names := slices.Collect(maps.Keys(resources.Limits))
	names = slices.AppendSeq(names, maps.Keys(resources.Requests))
	slices.Sort(names)
	return slices.Compact(names)
}

// overcommittable reports whether the resource may have a request below its limit.
func overcommittable(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
}
