package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/explain"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

type explainCommand struct {
	*app
	output outputOptions
	// release is empty when any release will do.
	release     string
	skipDryRun  bool
	allSettings bool
}

func newExplainCommand(a *app) *cobra.Command {
	c := &explainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a Pod or workload is, or is not, injected",
		Long: "Say why a Pod or workload gets its sidecars, or does not. It shows each step of the decision, " +
			"the settings that differ from the defaults, and the webhooks that the Pod passes. " +
			"It confirms the result by creating the Pod as a dry run.",
		Example: "  helm kagenti explain deployment/weather-agent -n team1\n" +
			"  helm kagenti explain pod/weather-agent-7d9c5-x2x4q -n team1 -o json",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.output.addFlags(cmd, reportFormats...)
	cmd.Flags().StringVar(&c.release, "release", "", "the `NAME` of the Helm release, if there are several")
	cmd.Flags().BoolVar(&c.skipDryRun, "no-canary", false, "do not send its Pod as a dry run")
	cmd.Flags().BoolVar(&c.allSettings, "all-settings", false, "also list the settings that have their default")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	kind, name, err := parseKindAndName(args)
	if err != nil {
		return err
	}
	var workload *workloads.Workload
	s, target, err := c.readCluster(cmd.Context(), func(reader *snapshot.Reader) error {
		var err error
		workload, err = c.read(reader, kind, name)
		return err
	})
	if err != nil {
		return err
	}

	explanation, err := explain.Run(s, workload, c.version)
	if err != nil {
		return err
	}
	explanation.Target = target
	explanation.AllSettings = c.allSettings
	return c.print(explanation)
}

// parseKindAndName accepts "KIND/NAME" and "KIND NAME", as kubectl does.
func parseKindAndName(args []string) (kind, name string, err error) {
	kind, name, _ = strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return "", "", errors.New("name one Pod or workload as KIND/NAME, such as deployment/weather-agent")
	}
	return kind, name, nil
}

// read returns the workload, and fills the snapshot with what decides whether it is injected.
func (c *explainCommand) read(reader *snapshot.Reader, kind, name string) (*workloads.Workload, error) {
	workload, err := reader.ReadWorkload(kind, c.helm.Namespace(), name)
	if err != nil {
		return nil, err
	}
	reader.ReadWebhooks()
	// --namespace is the workload's, so it does not help to choose among installs.
	if err := reader.ReadInstall(c.release, ""); err != nil {
		return nil, err
	}
	if reader.Install == nil && reader.Unread[snapshot.SourceInstalls] == nil {
		return nil, errors.New("kagenti-webhook is not installed in this cluster; " +
			"helm kagenti preview works without it")
	}
	reader.ReadAgents(workload.Namespace)
	if !c.skipDryRun {
		reader.SendDryRunOf(workload)
	}
	return workload, nil
}

// print prints the explanation in the chosen format, and returns the exitCode that its findings call for.
func (c *explainCommand) print(explanation *explain.Explanation) error {
	r := c.output.newReport(explanation.Findings)
	explanation.Findings = r.Findings

	var err error
	switch c.output.format.value {
	case formatJSON:
		err = report.WriteJSON(c.stdout, explanation)
	case formatSARIF, formatGitHub:
		err = c.writeReport(r, &c.output)
	default:
		err = explanation.WriteText(c.printer())
	}
	if err != nil {
		return err
	}
	if explanation.IsInconclusive() && !r.Findings.Has(finding.Error) {
		return errNothingChecked
	}
	return c.output.exitError(r.Findings)
}
