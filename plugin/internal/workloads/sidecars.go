package workloads

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// StatusOf returns what the Pod's status annotation records. It is empty if the Pod has no valid one.
func StatusOf(pod *corev1.Pod) inject.Status {
	status, _ := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	return status
}

// InjectedStatus returns the status of a Pod that has every sidecar which that status records.
// The annotation alone proves nothing, because a later webhook may have removed the containers.
func InjectedStatus(pod *corev1.Pod) (status inject.Status, isInjected bool) {
	status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	if err != nil || lacksAnyOf(pod, status.Sidecars) {
		return inject.Status{}, false
	}
	return status, true
}

// LacksSidecars reports whether the Pod's status records a sidecar that the Pod does not have.
func LacksSidecars(pod *corev1.Pod) bool {
	return lacksAnyOf(pod, StatusOf(pod).Sidecars)
}

func lacksAnyOf(pod *corev1.Pod, sidecars []string) bool {
	var containers []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		containers = append(containers, container.Name)
	}
	return slices.ContainsFunc(sidecars, func(name string) bool { return !slices.Contains(containers, name) })
}

// ProfileOf returns the profile of the sidecars that the Pod has, or "" if it has none.
func ProfileOf(pod *corev1.Pod, exposure sidecar.Exposure) string {
	switch {
	case len(exposure.Retired) > 0:
		return names.ClassicProfile
	case len(exposure.Sidecars) > 0:
		// A redirect that has lost its proxy is the same in both profiles.
		return cmp.Or(exposure.Profile, StatusOf(pod).Profile)
	default:
		return ""
	}
}

// ValuesKeys returns the keys of one of the Pod's sidecars under defaults.images and defaults.resources.
// They are empty for any other container, even one with a sidecar's name.
func ValuesKeys(pod *corev1.Pod, container string) (image, resources string) {
	exposure := sidecar.ExposureOf(pod)
	if !slices.Contains(exposure.Sidecars, container) {
		return "", ""
	}
	configured := config.BuiltIn().SidecarIn(exposure.Profile, container)
	return configured.ImageKey, configured.ResourcesKey
}
