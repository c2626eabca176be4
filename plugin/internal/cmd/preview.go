package cmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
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
	oldManifests     []string
	noDiff           bool
	releaseNamespace string
}

func newPreviewCommand(a *app) *cobra.Command {
	c := &previewCommand{app: a}
	cmd := &cobra.Command{
		Use:   "preview [FILE|DIR|-]... [-f VALUES]...",
		Short: "Show the Pod that each workload would get, without a cluster",
		Long: "Show the Pod that each workload in the manifests would get, without a cluster. " +
			"It applies the AgentRuntimes and Namespaces that it finds in the same manifests, " +
			"and builds any folder that has a kustomization. It exits 1 when a Pod would be refused.",
		Example: "  helm kagenti preview agents/ -f values.yaml\n" +
			"  helm kagenti preview overlays/production -f helmrelease.yaml -o markdown\n" +
			"  helm kagenti preview agents/ -f values.yaml --against <(git show main:values.yaml)",
		RunE: c.run,
	}
	addValuesFlags(cmd, &c.values)
	c.output.addFlags(cmd, formatText, formatYAML, formatJSON, formatMarkdown, formatSARIF, formatGitHub)

	flags := cmd.Flags()
	flags.StringSliceVar(&c.oldValueFiles, "against", nil,
		"show what changes from these old `VALUES`, and which workloads need a restart")
	flags.StringArrayVar(&c.oldManifests, "against-manifests", nil,
		"show what changes from the old manifests at this `PATH`; repeat it for several")
	flags.BoolVar(&c.noDiff, "no-diff", false, "leave out the diff of each Pod")
	flags.StringVar(&c.releaseNamespace, "release-namespace", values.DefaultNamespace,
		"the webhook's own `NAMESPACE`, where it injects nothing")
	return cmd
}

func (c *previewCommand) run(cmd *cobra.Command, args []string) error {
	paths, err := c.manifestPaths(args)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("release-namespace") {
		c.releaseNamespace = "" // A HelmRelease or an Application may name it.
	}

	input := c.readManifests(paths)
	c.values.Manifests = input.objects
	chart, err := c.renderChart(c.values, c.releaseNamespace)
	if err != nil {
		return err
	}
	entries, err := preview.Run(input.clusters, chart)
	if err != nil {
		return err
	}
	problems := slices.Concat(input.problems, chart.Unread, preview.MissingTargets(input.clusters))
	for _, s := range input.clusters {
		problems.Add(agents.Typos(s)...)
	}

	if len(c.oldValueFiles)+len(c.oldManifests) > 0 {
		old, oldProblems, err := c.previewOldState(input, chart)
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		preview.Compare(entries, old)
		problems.Add(oldProblems...)
	}
	return c.print(&preview.View{
		Entries:  entries,
		Problems: problems.Sorted().Without(c.output.ignore),
		Ignore:   c.output.ignore,
		NoDiff:   c.noDiff,
	})
}

// previewOldState takes the current manifests or chart where the user has named no old one.
func (c *previewCommand) previewOldState(input *fileInput, chart *preview.Chart) ([]preview.Entry, finding.List, error) {
	options := c.oldValues()
	// The old release must not take its values from the current manifests.
	if len(c.oldManifests) > 0 {
		input = c.readManifests(c.oldManifests)
		options.Manifests = input.objects
	}
	problems := slices.Clone(input.problems)
	if len(c.oldValueFiles) > 0 {
		oldChart, err := c.renderChart(options, c.releaseNamespace)
		if err != nil {
			return nil, nil, err
		}
		problems.Add(oldChart.Unread...)
		problems.Add(preview.BlindSpots(chart, oldChart)...)
		chart = oldChart
	}
	entries, err := preview.Run(input.clusters, chart)
	return entries, problems, err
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
	default:
		err = c.write(view, r, &c.output)
	}
	// A List of Pods has no place for findings.
	if format == formatYAML || format == formatJSON {
		printErr := c.printToStderr(r.Findings, finding.Skipped)
		err = errors.Join(err, printErr)
	}
	if err != nil {
		return err
	}
	return c.output.exitError(r.Findings)
}
