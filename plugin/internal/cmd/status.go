package cmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/status"
)

type statusCommand struct {
	fleetScope
	output  outputOptions
	require *enumFlag
	probe   bool
}

func newStatusCommand(a *app) *cobra.Command {
	c := &statusCommand{fleetScope: fleetScope{app: a}}
	cmd := &cobra.Command{
		Use:   "status [-n NAMESPACE | -A] [-l SELECTOR]",
		Short: "List the agents, with their protection and pending changes",
		Long: "List each agent and tool, with its protection and what a restart would change.\n\n" +
			"Protection is full if every port is closed or needs a token for that agent alone, " +
			"partial if some requests can avoid that check, and none if no proxy checks tokens. " +
			"The proxy-sidecar profile is partial at best.\n\n" +
			"Serving says whether rightful callers get in. Only --probe can show that they do.",
		Example: "  helm kagenti status -A\n" +
			"  helm kagenti status -n team1 --probe --require full\n" +
			"  helm kagenti status -A -o markdown > fleet.md",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.addFlags(cmd)
	c.output.addFlags(cmd, formatText, formatJSON, formatMarkdown)
	c.require = &enumFlag{choices: []string{string(agents.Full), string(agents.Partial)}}
	cmd.Flags().Var(c.require, "require", "exit 1 if the protection of an agent or a tool is below this grade")
	completeFlag(cmd, "require", c.require.choices)
	cmd.Flags().BoolVar(&c.probe, "probe", false,
		"call every running Pod without a token, and read its proxy's status")
	return cmd
}

func (c *statusCommand) run(cmd *cobra.Command, _ []string) error {
	page, err := withAgents(cmd.Context(), &c.fleetScope, c.examine)
	if err != nil {
		return err
	}
	if c.require.value != "" {
		page.Require(agents.Grade(c.require.value))
	}
	r := c.output.newReport(page.Findings)
	page.Findings = r.Findings
	return cmp.Or(c.write(page, r, &c.output), page.FailedRead, c.output.exitError(r.Findings))
}

func (c *statusCommand) examine(
	ctx context.Context, client *cluster.Client, fleet *agents.Fleet, selected []*agents.Agent,
) (*status.Status, error) {
	var prober *agents.Prober
	if c.probe {
		send := func(probes []*cluster.Probe) error { return client.SendProbes(ctx, probes, 0) }
		prober = &agents.Prober{MaxPods: status.MaxProbedPods, Send: send}
	}
	page, err := status.New(fleet, selected, prober)
	if err == nil {
		page.Target = client.String() + ": " + c.String()
	}
	return page, err
}
