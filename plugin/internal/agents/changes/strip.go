package changes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// WithoutInjection returns a copy of an injected Pod as it was probably submitted, for a workload whose template
// cannot be read. What add-ons gave it stays, and a variable of the app's own that we could have set goes.
func WithoutInjection(injected *corev1.Pod) *corev1.Pod {
	exposure := sidecar.ExposureOf(injected)
	pod := withoutRelay(injected)
	sidecars := slices.Concat(exposure.Sidecars, exposure.Retired)
	isSidecar := func(container corev1.Container) bool { return slices.Contains(sidecars, container.Name) }
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isSidecar)
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isSidecar)
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return isMounted(injected, volume.Name) && !isMounted(pod, volume.Name)
	})
	editProbers(pod, func(probers map[string]corev1.Probe) {
		maps.DeleteFunc(probers, func(path string, _ corev1.Probe) bool { return strings.Contains(path, "/"+names.ProxyContainer+"/") })
	})

	ours := appVariables
	if exposure.Profile == names.BuiltinProfile {
		// Those that are left are the app's own.
		ours = slices.DeleteFunc(slices.Clone(ours), func(name string) bool { return slices.Contains(sidecar.ForwardVariables, name) })
	}

	var originalImages map[string]string
	_ = json.Unmarshal([]byte(pod.Annotations[names.OriginalImagesAnnotation]), &originalImages) // Most Pods have none.
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		container.Image = cmp.Or(originalImages[container.Name], container.Image)
	}
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Image = cmp.Or(originalImages[container.Name], container.Image)
		removeVariables(container, ours...)
		returnPort(container, exposure)
	}

	delete(pod.Annotations, names.StatusAnnotation)
	delete(pod.Annotations, names.OriginalImagesAnnotation)
	delete(pod.Annotations, names.ProxyConfigAnnotation)
	return pod
}

// returnPort gives the app the port that the proxy has taken from it.
func returnPort(container *corev1.Container, exposure sidecar.Exposure) {
	for i, port := range container.Ports {
		if port.ContainerPort == exposure.MovedPort {
			container.Ports[i] = exposure.Proxy.Ports[0]
			removeVariables(container, movedPortVariables...)
		}
	}
}

func removeVariables(container *corev1.Container, variables ...string) {
	container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool {
		return slices.Contains(variables, variable.Name)
	})
}

func isMounted(pod *corev1.Pod, volume string) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume {
				return true
			}
		}
	}
	return false
}
