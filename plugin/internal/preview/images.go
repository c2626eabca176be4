package preview

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Images returns the images of the sidecars and add-ons, and those that the mirror
// rewrites in the entries' Pods. They are sorted by source, and each appears once.
func Images(chart *Chart, entries []Entry) []inject.Image {
	sources := sets.New(chart.Injector.Images()...)
	for _, entry := range entries {
		for _, source := range entry.Pod.originalImages() {
			sources.Insert(source)
		}
	}
	var images []inject.Image
	for _, source := range sets.List(sources) {
		images = append(images, chart.Injector.MirrorOf(source))
	}
	return images
}

// originalImages returns what the mirror recorded of the images that it rewrote.
func (p *Pod) originalImages() map[string]string {
	// The errors mean that there are none: a refused Pod has no JSON, and most others have no such annotation.
	var pod corev1.Pod
	_ = json.Unmarshal(p.admitted, &pod)
	var originals map[string]string
	_ = json.Unmarshal([]byte(pod.Annotations[inject.OriginalImagesAnnotation]), &originals)
	return originals
}
