package addon

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// Selected is the add-ons that select one Pod, in the configuration's order.
// In all that they add, what the Pod sets itself wins.
type Selected []*Addon

// Select returns the add-ons for a Pod with those labels.
func Select(addons []Addon, namespace string, podLabels map[string]string) Selected {
	var selected Selected
	for i := range addons {
		addon := &addons[i]
		inNamespace := len(addon.Namespaces) == 0 || slices.Contains(addon.Namespaces, namespace)
		if inNamespace && addon.selector.Matches(labels.Set(podLabels)) {
			selected = append(selected, addon)
		}
	}
	return selected
}

// Annotating returns the name of the first add-on that gives the annotation that value, or "".
func (s Selected) Annotating(key, value string) string {
	for _, addon := range s {
		if addon.Annotations[key] == value {
			return addon.Name
		}
	}
	return ""
}

// DeclareContainer reports whether one of the add-ons has a container of that name.
func (s Selected) DeclareContainer(name string) bool {
	hasName := func(container corev1.Container) bool { return container.Name == name }
	return slices.ContainsFunc(s, func(addon *Addon) bool {
		return slices.ContainsFunc(addon.InitContainers, hasName) || slices.ContainsFunc(addon.Sidecars, hasName)
	})
}

// DeclareVolume reports whether one of the add-ons has a volume of that name.
func (s Selected) DeclareVolume(name string) bool {
	return slices.ContainsFunc(s, func(addon *Addon) bool {
		return addon.declaresVolume(name)
	})
}

func (a *Addon) declaresVolume(name string) bool {
	return slices.ContainsFunc(a.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == name
	})
}

// Annotations returns the Pod's annotations together with those of the add-ons, which settings read too.
// With rossoctl, an annotation that the Pod has under that prefix counts as its own.
func (s Selected) Annotations(own map[string]string, rossoctl bool) map[string]string {
	if len(s) == 0 {
		return own
	}
	merged := map[string]string{}
	for _, addon := range s {
		for key, value := range addon.Annotations {
			_, hasAlias := own[names.AsRossoctl(key)]
			isOverridden := rossoctl && hasAlias && strings.HasPrefix(key, names.Prefix)
			if !isOverridden {
				merged[key] = value
			}
		}
	}
	maps.Copy(merged, own)
	return merged
}

// AddToSpec adds everything but the annotations, and returns how many containers it added.
// When the API server calls again, it also reaches the containers that later webhooks added.
func (s Selected) AddToSpec(pod *patch.Builder, nativeSidecars bool) int {
	if len(s) == 0 {
		return 0
	}
	added := 0
	for _, addon := range s {
		added += addMissingContainers(pod, addon.encoded.initContainers, pod.AddInitContainer)
		if nativeSidecars {
			added += addMissingContainers(pod, addon.encoded.nativeSidecars, pod.AddInitContainer)
		} else {
			added += addMissingContainers(pod, addon.encoded.ordinarySidecars, pod.AddContainer)
		}
		for _, volume := range addon.encoded.volumes {
			pod.AddMissingVolume(volume)
		}
		pod.AddMissingNodeSelector(addon.NodeSelector)
		pod.AddMissingTolerations(addon.Tolerations)
	}
	for container := range pod.AllContainers() {
		s.configure(pod, container)
	}
	return added
}

// addMissingContainers returns how many it added. A container that is there already counts as the add-on's.
func addMissingContainers(
	pod *patch.Builder, containers []patch.EncodedContainer, add func(patch.EncodedContainer),
) int {
	added := 0
	for _, container := range containers {
		existing := pod.Container(container.Name)
		switch {
		case existing == nil:
			add(container)
			added++
		case existing.Origin == patch.FromApp:
			existing.Origin = patch.FromAddon
		}
	}
	return added
}

// configure gives one container the variables, mounts and default resources that are meant for it.
func (s Selected) configure(pod *patch.Builder, container *patch.Container) {
	defaults := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, addon := range s {
		if !addon.configures(container) {
			continue
		}
		pod.AddMissingEnv(container, addon.encoded.env...)
		for _, mount := range addon.VolumeMounts {
			pathIsFree := container.MountAt(path.Clean(mount.MountPath)) == nil
			if pathIsFree && !container.UsesAsDevice(mount.Name) {
				pod.AddMount(container, mount)
			}
		}
		maps.Copy(defaults.Requests, addon.DefaultResources.Requests)
		maps.Copy(defaults.Limits, addon.DefaultResources.Limits)
	}
	addDefaultResources(pod, container, defaults)
}

func (a *Addon) configures(container *patch.Container) bool {
	if len(a.Containers) == 0 {
		return container.Origin == patch.FromApp
	}
	return slices.Contains(a.Containers, container.Name)
}
