package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
)

type imagesCommand struct {
	*app
	values values.Options
	format *enumFlag
}

// imageList is the JSON output.
type imageList struct {
	Images []mirror.Image `json:"images"`
}

func newImagesCommand(a *app) *cobra.Command {
	c := &imagesCommand{app: a}
	cmd := &cobra.Command{
		Use:   "images [FILE|DIR|-]... [-f VALUES]...",
		Short: "List the images to copy into your registry mirror",
		Long: "List the images of the sidecars and add-ons, and any image in the manifests that the mirror values " +
			"would rewrite. Each line is SOURCE TARGET. An image that is not rewritten has no target.",
		Example: "  helm kagenti images -f values.yaml agents/ | while read -r source target; do\n" +
			"    [ -z \"$target\" ] || skopeo copy --all \"docker://$source\" \"docker://$target\"\n" +
			"  done",
		RunE: c.run,
	}
	addValuesFlags(cmd, &c.values)
	c.format = addFormatFlag(cmd, formatText, formatJSON)
	return cmd
}

func (c *imagesCommand) run(_ *cobra.Command, paths []string) error {
	input := c.readManifests(paths)
	c.values.Manifests = input.Result
	chart, err := c.renderChart(c.values, "")
	if err != nil {
		return c.explainBadValues(err)
	}
	entries, err := preview.Run(input.clusters, chart)
	if err != nil {
		return err
	}
	if err := c.print(preview.Images(chart, entries)); err != nil {
		return err
	}
	// The list lacks the images of whatever could not be read.
	problems := slices.Concat(input.Problems, chart.Unread)
	if err := c.printToStderr(problems, finding.Skipped); err != nil {
		return err
	}
	if problems.Has(finding.Error) {
		return exitCannotRun
	}
	return nil
}

func (c *imagesCommand) print(images []mirror.Image) error {
	if c.format.value == formatJSON {
		return report.WriteJSON(c.stdout, imageList{Images: images})
	}
	p := c.printer()
	for _, image := range images {
		line := image.Source
		if image.Target != "" {
			line += " " + image.Target
		}
		p.Verbatim(report.Plain, line)
	}
	return p.Flush()
}
