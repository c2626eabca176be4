// Package addon adds the platform team's own containers, volumes and settings to the Pods that they select.
package addon

import (
	"crypto/sha256"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// Addon is one entry of addons in config.yaml. It can be used once Validate has seen it.
//
// Its JSON is part of a Pod's revision, so a new field needs omitzero, or every Pod with an add-on is outdated.
type Addon struct {
	Name       string                `json:"name"`
	Selector   *metav1.LabelSelector `json:"selector"`
	Namespaces []string              `json:"namespaces"`

	InitContainers []corev1.Container  `json:"initContainers"`
	Sidecars       []corev1.Container  `json:"sidecars"`
	Volumes        []corev1.Volume     `json:"volumes"`
	Annotations    map[string]string   `json:"annotations"`
	NodeSelector   map[string]string   `json:"nodeSelector"`
	Tolerations    []corev1.Toleration `json:"tolerations"`

	// Containers names the containers that get the next three fields. Empty means the Pod's own.
	Containers       []string                    `json:"containers"`
	Env              []corev1.EnvVar             `json:"env"`
	VolumeMounts     []corev1.VolumeMount        `json:"volumeMounts"`
	DefaultResources corev1.ResourceRequirements `json:"defaultResources"`

	selector labels.Selector
	digest   [sha256.Size]byte
	encoded  encodedParts
}

type encodedParts struct {
	initContainers   []patch.EncodedContainer
	nativeSidecars   []patch.EncodedContainer
	ordinarySidecars []patch.EncodedContainer
	volumes          []patch.EncodedVolume
	env              []patch.EncodedVariable
}

const (
	// An add-on's init containers run before AuthBridge, as there is no proxy yet to take redirected traffic.
	initContainerRank = 0
	// Its sidecars start after AuthBridge, so that their traffic finds the proxy.
	sidecarRank = math.MaxInt
)

// Digest changes when the add-on would give a Pod something else.
func (a *Addon) Digest() []byte {
	return a.digest[:]
}

// Images lists the images of its containers and image volumes.
func (a *Addon) Images() []string {
	var images []string
	for _, container := range slices.Concat(a.InitContainers, a.Sidecars) {
		images = append(images, container.Image)
	}
	for _, volume := range a.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	return images
}

// encode prepares the parts once, so that an admission only has to copy them.
func (a *Addon) encode() {
	parts := &a.encoded
	for _, container := range a.InitContainers {
		parts.initContainers = append(parts.initContainers, encodeContainer(container, initContainerRank))
	}
	for _, container := range a.Sidecars {
		parts.ordinarySidecars = append(parts.ordinarySidecars, encodeContainer(container, sidecarRank))
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		parts.nativeSidecars = append(parts.nativeSidecars, encodeContainer(container, sidecarRank))
	}
	for _, volume := range a.Volumes {
		parts.volumes = append(parts.volumes, patch.EncodeVolume(volume))
	}
	for _, variable := range a.Env {
		parts.env = append(parts.env, patch.EncodeVariable(variable))
	}

	// Which other Pods it selects makes no difference to a Pod that it does select.
	content := *a
	content.Selector = nil
	content.Namespaces = nil
	a.digest = sha256.Sum256(patch.Marshal(content))
}

// encodeContainer makes a limit the request where there is none. The API server will do the
// same, and our sums of requests must equal its own.
func encodeContainer(container corev1.Container, rank int) patch.EncodedContainer {
	requests := corev1.ResourceList{}
	maps.Copy(requests, container.Resources.Limits)
	maps.Copy(requests, container.Resources.Requests)
	container.Resources.Requests = requests
	return patch.EncodeContainer(container, patch.FromAddon, rank)
}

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
