package preview

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Images returns the images of the sidecars and add-ons, and those that the mirror
// rewrites in the entries' Pods. They are sorted by source, and each appears once.
func Images(chart *Chart, entries []Entry) []mirror.Image {
	names := slices.Clone(chart.Injector.Images())
	for _, entry := range entries {
		for _, name := range entry.Pod.originalImages() {
			names = append(names, name)
		}
	}

	// Two names can have one source, as "app" and "docker.io/library/app" do.
	bySource := map[string]mirror.Image{}
	for _, name := range names {
		image := chart.Injector.MirrorOf(name)
		bySource[image.Source] = image
	}
	return slices.SortedFunc(maps.Values(bySource), func(a, b mirror.Image) int {
		return cmp.Compare(a.Source, b.Source)
	})
}

// originalImages returns what the mirror recorded of the images that it rewrote.
func (p *Pod) originalImages() map[string]string {
	// The errors mean that there are none: a refused Pod has no JSON, and most others have no such annotation.
	var pod corev1.Pod
	_ = json.Unmarshal(p.admitted, &pod)
	var originals map[string]string
	_ = json.Unmarshal([]byte(pod.Annotations[names.OriginalImagesAnnotation]), &originals)
	return originals
}
