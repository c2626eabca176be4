package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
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
			"Protection is full if every declared port needs a token for an audience that the agent accepts, " +
			"partial if some requests can avoid that check, and none if no proxy checks tokens. " +
			"The proxy-sidecar profile is partial at best.",
		Example: "  helm kagenti status -A\n" +
			"  helm kagenti status -n team1 --probe --require full\n" +
			"  helm kagenti status -A -o markdown > fleet.md",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.addFlags(cmd)
	c.output.addFlags(cmd, formatText, formatJSON, formatMarkdown)
	c.require = &enumFlag{choices: []string{string(protection.Full), string(protection.Partial)}}
	cmd.Flags().Var(c.require, "require", "exit 1 if the protection of an agent or a tool is below this grade")
	completeFlag(cmd, "require", c.require.choices)
	cmd.Flags().BoolVar(&c.probe, "probe", false,
		"send a request without a token to each protected port of one ready Pod of each workload, and expect the proxy's 401")
	return cmd
}

func (c *statusCommand) run(cmd *cobra.Command, _ []string) error {
	var fleetStatus *status.Status
	target, err := c.readAgents(cmd.Context(), func(reader *snapshot.Reader, agents []*fleet.Agent) error {
		fleetStatus = status.New(reader.Snapshot, agents, c.version)
		if c.probe {
			return fleetStatus.Probe(reader.SendProbes)
		}
		return nil
	})
	if err != nil {
		return err
	}

	fleetStatus.Target = target
	if c.require.value != "" {
		fleetStatus.Require(protection.Grade(c.require.value))
	}
	fleetStatus.Findings = c.output.newReport(fleetStatus.Findings).Findings
	switch c.output.format.value {
	case formatJSON:
		err = report.WriteJSON(c.stdout, fleetStatus)
	case formatMarkdown:
		err = fleetStatus.WriteMarkdown(c.stdout)
	default:
		err = fleetStatus.WriteText(c.printer())
	}
	if err != nil {
		return err
	}
	return c.output.exitError(fleetStatus.Findings)
}
