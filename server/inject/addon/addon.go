// Package addon adds the platform team's own containers, volumes and settings to the Pods that they select.
package addon

import (
	"crypto/sha256"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
