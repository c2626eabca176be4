package cmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

type previewCommand struct {
	*app
	values           values.Options
	output           outputOptions
	oldValueFiles    []string
	noDiff           bool
	releaseNamespace string
}

func newPreviewCommand(a *app) *cobra.Command {
	c := &previewCommand{app: a}
	cmd := &cobra.Command{
		Use:   "preview [FILE|DIR|-]... [-f VALUES]...",
		Short: "Show the Pod that each workload would get, without a cluster",
		Long: "Show the Pod that each workload would get, with the AgentRuntimes and Namespaces of the same input.\n" +
			"It exits 1 when a Pod would be refused.",
		Example: "  helm kagenti preview agents/ -f values.yaml\n" +
			"  kustomize build overlays/production | helm kagenti preview - -o markdown\n" +
			"  helm kagenti preview agents/ -f values.yaml --against <(git show main:values.yaml)",
		RunE: c.run,
	}
	addValuesFlags(cmd, &c.values)
	c.output.addFlags(cmd, formatText, formatYAML, formatJSON, formatMarkdown, formatSARIF)

	flags := cmd.Flags()
	flags.StringSliceVar(&c.oldValueFiles, "against", nil,
		"show what changes from these old `VALUES`, and which workloads need a restart")
	flags.BoolVar(&c.noDiff, "no-diff", false, "print the summaries alone")
	flags.StringVar(&c.releaseNamespace, "release-namespace", values.DefaultNamespace,
		"the webhook's own `NAMESPACE`, where it injects nothing")
	return cmd
}

func (c *previewCommand) run(_ *cobra.Command, args []string) error {
	paths, err := c.manifestPaths(args)
	if err != nil {
		return err
	}
	chart, err := c.renderChart(c.values, c.releaseNamespace)
	if err != nil {
		return err
	}
	var oldChart *preview.Chart
	if len(c.oldValueFiles) > 0 {
		oldChart, err = c.renderChart(c.oldValues(), c.releaseNamespace)
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
	}

	s := c.readManifests(paths)
	entries, err := preview.Run(s, chart, oldChart)
	if err != nil {
		return err
	}
	problems := slices.Concat(s.Problems, s.LikelyTypos, preview.MissingTargets(s))
	return c.print(&preview.View{
		Entries:  entries,
		Problems: problems.Sorted().Without(c.output.ignore),
		Ignore:   c.output.ignore,
		NoDiff:   c.noDiff,
	})
}

// manifestPaths defaults to standard input, unless that is a terminal or holds the values.
func (c *previewCommand) manifestPaths(args []string) ([]string, error) {
	if len(args) > 0 {
		return args, nil
	}
	stdinHoldsValues := len(c.values.ValueFiles) > 0 && c.values.ValueFiles[0] == manifests.Stdin
	if stdinHoldsValues || isTerminal(c.stdin) {
		return nil, errors.New("name the manifests: a file, a folder, or - for standard input; -f is for values")
	}
	return []string{manifests.Stdin}, nil
}

// oldValues selects the --against files, for the same chart but without the --set flags.
func (c *previewCommand) oldValues() values.Options {
	return values.Options{
		Options:   helmvalues.Options{ValueFiles: c.oldValueFiles},
		ChartPath: c.values.ChartPath,
		Key:       c.values.Key,
	}
}

// print prints the preview in the chosen format, and returns the exitCode that its findings call for.
func (c *previewCommand) print(view *preview.View) error {
	r := c.output.newReport(view.Findings())

	var err error
	format := c.output.format.value
	switch format {
	case formatYAML:
		err = view.WriteYAML(c.stdout)
	case formatJSON:
		err = view.WriteJSON(c.stdout)
	case formatMarkdown:
		err = view.WriteMarkdown(c.stdout)
	case formatSARIF:
		err = r.WriteSARIF(c.stdout, c.version)
	default:
		err = view.WriteText(c.printer())
	}
	// A List of Pods has no place for findings.
	if format == formatYAML || format == formatJSON {
		printErr := c.printToStderr(r.Findings, finding.Warning)
		err = errors.Join(err, printErr)
	}
	if err != nil {
		return err
	}
	return c.output.exitError(r.Findings)
}
