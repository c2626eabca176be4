package cmd

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/preview"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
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
			"builds any folder that has a kustomization, and follows the objects of Flux and Argo CD. " +
			"It exits 1 when a Pod would be refused.",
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
	collectGarbageSooner()
	paths, err := c.manifestPaths(args)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("release-namespace") {
		c.releaseNamespace = "" // A HelmRelease or an Application may name it.
	}

	input := c.readManifests(paths)
	c.values.Manifests = input.Result
	chart, err := c.renderChart(c.values, c.releaseNamespace)
	if err != nil {
		return c.printFailure(err)
	}
	state, err := preview.NewState(input.Result, input.clusters, chart)
	if err != nil {
		return err
	}
	problems := slices.Concat(state.Unread(), preview.MissingTargets(input.clusters, input.Unseen))
	for _, s := range input.clusters {
		problems.Add(agents.Typos(s)...)
	}

	if len(c.oldValueFiles)+len(c.oldManifests) > 0 {
		old, err := c.previewOldState(input, chart)
		if err != nil {
			return c.printFailure(fmt.Errorf("--against: %w", err))
		}
		problems = state.Compare(old, problems)
	}
	return c.print(&preview.View{
		Entries:  state.Entries,
		Problems: problems.Sorted().Without(c.output.ignore),
		Ignore:   c.output.ignore,
		NoDiff:   c.noDiff,
	})
}

// printFailure gives the errors of bad values in the chosen format too, since a pipeline may show nothing else.
func (c *previewCommand) printFailure(err error) error {
	bad, isBad := errors.AsType[badValues](err)
	if !isBad || !slices.Contains([]string{formatMarkdown, formatSARIF, formatGitHub}, c.output.format.value) {
		return c.explainBadValues(err)
	}
	view := &preview.View{Problems: bad.findings, Failure: err.Error()}
	writeErr := c.write(view, report.New([]finding.Section{{Findings: bad.findings}}, nil), &c.output)
	return errors.Join(writeErr, c.explainBadValues(err))
}

// previewOldState takes the current manifests or chart where the user has named no old one.
func (c *previewCommand) previewOldState(input *fileInput, chart *preview.Chart) (*preview.State, error) {
	options := c.oldValues()
	// The old release must not take its values from the current manifests.
	if len(c.oldManifests) > 0 {
		input = c.readManifests(c.oldManifests)
		options.Manifests = input.Result
	}
	if len(c.oldValueFiles) > 0 {
		var err error
		if chart, err = c.renderChart(options, c.releaseNamespace); err != nil {
			return nil, err
		}
	}
	return preview.NewState(input.Result, input.clusters, chart)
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
		From:      c.values.From,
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

const (
	// previewGCPercent is GOGC for a preview. That holds all of its input and makes garbage fast,
	// so Go's default would let it grow to three times the memory that it needs.
	previewGCPercent = 40
	// previewSoftLimit is GOMEMLIMIT. It keeps the process under 1 GiB when the collector falls behind on a busy machine.
	// An input that needs more still gets it, at the cost of more CPU.
	previewSoftLimit = 850 << 20
)

// collectGarbageSooner sets GOGC and GOMEMLIMIT, each unless the user has set it.
func collectGarbageSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(previewGCPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(previewSoftLimit)
	}
}
