package preview

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
)

// Images returns the images of the sidecars and add-ons, and those that the mirror
// rewrites in the entries' Pods. They are sorted by source, and each appears once.
func Images(chart *Chart, entries []Entry) []mirror.Image {
	injector := inject.New(chart.Config, chart.Gates)
	images := slices.Clone(injector.Images())
	for _, entry := range entries {
		var originals map[string]string
		_ = json.Unmarshal([]byte(entry.originalImages), &originals) // Most Pods have none.
		images = slices.AppendSeq(images, maps.Values(originals))
	}

	// Two names can have one source, as "app" and "docker.io/library/app" do.
	bySource := map[string]mirror.Image{}
	for _, name := range images {
		image := injector.MirrorOf(name)
		bySource[image.Source] = image
	}
	return slices.SortedFunc(maps.Values(bySource), func(a, b mirror.Image) int {
		return cmp.Compare(a.Source, b.Source)
	})
}
