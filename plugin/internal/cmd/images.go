package cmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func (a *app) images() *cobra.Command {
	c := &cobra.Command{
		Use:   "images [FILE|DIR|-]... [-f VALUES]...",
		Short: "List the images to copy into the mirror",
		Long: "List each image of the sidecars and add-ons, and each that would be rewritten in the manifests,\n" +
			"as SOURCE TARGET. An image that stays where it is has no target.",
		Example: "  helm kagenti images -f values.yaml agents/ | while read -r source target; do\n" +
			"    [ -z \"$target\" ] || skopeo copy --all \"docker://$source\" \"docker://$target\"\n  done",
	}
	options, format := addValues(c), addChoice(c, "output", "o", "the format", "text", "json")
	c.RunE = func(_ *cobra.Command, paths []string) error {
		chart, err := a.renderChart(*options, values.DefaultNamespace)
		if err != nil {
			return err
		}
		s := a.readManifests(paths)
		entries, err := preview.Run(s, *chart, nil)
		if err != nil {
			return err
		}
		if err := a.printImages(imagesOf(chart.Injector, entries), format.value == "json"); err != nil {
			return err
		}
		if len(s.Problems) > 0 {
			return cmp.Or(a.printAside(s.Problems.Sorted(), finding.Error), error(exitCannotRun))
		}
		return nil
	}
	return c
}

func imagesOf(injector *inject.Injector, entries []preview.Entry) (images []inject.Image) {
	for _, image := range injector.Images() {
		images = append(images, injector.MirrorOf(image))
	}
	for _, entry := range entries {
		var pod corev1.Pod
		var originals map[string]string
		// A Pod that is refused, or that the mirror leaves alone, has no such annotation.
		_ = json.Unmarshal(entry.Admitted, &pod)
		_ = json.Unmarshal([]byte(pod.Annotations[inject.OriginalImagesAnnotation]), &originals)
		for _, image := range originals {
			images = append(images, injector.MirrorOf(image))
		}
	}
	slices.SortFunc(images, func(a, b inject.Image) int { return cmp.Compare(a.Source, b.Source) })
	return slices.CompactFunc(images, func(a, b inject.Image) bool { return a.Source == b.Source })
}

func (a *app) printImages(images []inject.Image, asJSON bool) error {
	if asJSON {
		return report.WriteJSON(a.stdout, struct {
			Images []inject.Image `json:"images"`
		}{images})
	}
	p := a.printer()
	for _, image := range images {
		if p.Print(report.Plain, image.Source); image.Target != "" {
			p.Print(report.Plain, " "+image.Target)
		}
		fmt.Fprintln(p)
	}
	return p.Flush()
}
