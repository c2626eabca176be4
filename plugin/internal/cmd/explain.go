package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/explain"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

type explainCommand struct {
	*app
	options   explain.Options
	output    outputOptions
	tokenFile string
}

func newExplainCommand(a *app) *cobra.Command {
	c := &explainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a Pod or workload is, or is not, injected",
		Long: "Say why a Pod or workload gets its sidecars, or does not. It shows each step of the decision, " +
			"the settings that differ from the defaults, and the webhooks that the Pod passes. " +
			"It confirms the result by creating the Pod as a dry run.\n\n" +
			"With --token-file, it also runs the proxy's checks on that token, here on your machine. It never prints the token or sends it anywhere.",
		Example: "  helm kagenti explain deployment/weather-agent -n team1\n" +
			"  helm kagenti explain pod/weather-agent-7d9c5-x2x4q -n team1 -o json\n" +
			"  kubectl create token planner -n team1 --audience team1/weather-agent |\n" +
			"    helm kagenti explain deployment/weather-agent -n team1 --token-file -",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.output.addFlags(cmd, reportFormats...)
	cmd.Flags().StringVar(&c.options.Release, "release", "", "the `NAME` of the Helm release, if there are several")
	cmd.Flags().BoolVar(&c.options.SkipDryRun, "no-canary", false, "do not send its Pod as a dry run")
	cmd.Flags().BoolVar(&c.options.AllSettings, "all-settings", false, "also list the settings that have their default")
	cmd.Flags().StringVar(&c.tokenFile, "token-file", "", "say whether the token in this `FILE` would be let in; - is standard input")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	kind, name, err := parseKindAndName(args)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("token-file") {
		if c.options.Token, err = c.readToken(); err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	c.options.Version = c.version
	c.options.Workload = cluster.WorkloadName{Resource: kind, Namespace: c.helm.Namespace(), Name: name}
	explanation, err := inCluster(cmd.Context(), c.app, c.options.Explain)
	if err != nil {
		return err
	}
	return c.print(explanation)
}

func (c *explainCommand) readToken() (string, error) {
	if c.tokenFile == manifests.Stdin {
		return explain.ReadToken(c.stdin)
	}
	file, err := os.Open(c.tokenFile)
	if err != nil {
		// The error has the path, which may be a token that was given in place of its file.
		return "", fmt.Errorf("%w; name a file that holds the token, or - for standard input", errors.Unwrap(err))
	}
	defer file.Close()
	return explain.ReadToken(file)
}

// print prints the explanation in the chosen format, and returns the exitCode that its findings call for.
func (c *explainCommand) print(explanation *explain.Explanation) error {
	r := c.output.newReport(explanation.Findings)
	explanation.Findings = r.Findings
	if err := c.write(explanation, r, &c.output); err != nil {
		return err
	}
	if explanation.IsInconclusive() && !r.Findings.Has(finding.Error) {
		return errNothingChecked
	}
	return cmp.Or(explanation.FailedRead, c.output.exitError(r.Findings))
}

// parseKindAndName accepts "KIND/NAME" and "KIND NAME", as kubectl does.
func parseKindAndName(args []string) (kind, name string, err error) {
	kind, name, _ = strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return "", "", errors.New("name one Pod or workload as KIND/NAME, such as deployment/weather-agent")
	}
	return kind, name, nil
}
