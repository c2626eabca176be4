package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/restart"
)

type restartCommand struct {
	fleetScope
	options restart.Options
	dryRun  bool
	yes     bool
	// cluster is set together with the plan.
	cluster restart.Cluster
}

func newRestartCommand(a *app) *cobra.Command {
	c := &restartCommand{fleetScope: fleetScope{app: a}}
	cmd := &cobra.Command{
		Use:   "restart [-n NAMESPACE | -A] [-l SELECTOR]",
		Short: "Restart the workloads whose Pods are outdated",
		Long: "Restart the workloads whose Pods lack the current sidecars, as kubectl rollout restart does. " +
			"This is the only command that changes a cluster. It prints its plan and asks first. " +
			"It tries each new Pod as a dry run, never deletes a Pod, and stops after the first batch " +
			"in which a rollout fails or a new Pod cannot serve. Run it again to continue.\n\n" +
			"It annotates each Pod template with kubectl.kubernetes.io/restartedAt. Argo CD and Flux " +
			"leave that annotation alone, unless it is in Git or they replace the whole object.",
		Example: "  helm kagenti restart -n team1 --dry-run\n" +
			"  helm kagenti restart -A --batch 5 --yes\n" +
			"  helm kagenti restart -A --all",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the plan, and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	flags.IntVar(&c.options.Batch, "batch", 1, "restart `N` workloads at a time")
	flags.BoolVar(&c.options.All, "all", false,
		"also restart the agents that are up to date, as proxy-sidecar needs when the issuer's keys change")
	flags.BoolVar(&c.options.FromStart, "from-start", false, "with --all, do not continue an unfinished run")
	flags.BoolVar(&c.options.AllowLessProtection, "allow-less-protection", false,
		"also restart a workload whose new Pod is less well protected")
	flags.DurationVar(&c.options.RolloutTimeout, "rollout-timeout", 10*time.Minute, "how long to wait for each batch")
	return cmd
}

func (c *restartCommand) run(cmd *cobra.Command, _ []string) error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	c.options.Again = c.commandToContinue(cmd)

	plan, err := withAgents(cmd.Context(), &c.fleetScope, c.plan)
	if err != nil {
		return err
	}

	printer := c.printer()
	if err := plan.WriteText(printer); err != nil {
		return err
	}
	if !c.dryRun && plan.HasWork() {
		if err := c.carryOut(cmd.Context(), plan, printer); err != nil {
			return err
		}
	}
	if plan.LeftAlone.Has(finding.Error) {
		return exitFindings
	}
	return nil
}

func (c *restartCommand) plan(
	ctx context.Context, client *cluster.Client, fleet *agents.Fleet, selected []*agents.Agent,
) (*restart.Plan, error) {
	config, _, err := c.loadKubeconfig()
	if err != nil {
		return nil, err
	}
	c.cluster, err = restart.Connect(config, client, c.release, c.version)
	if err != nil {
		return nil, err
	}
	plan, err := restart.NewPlan(ctx, c.cluster, fleet, selected, c.options)
	if err != nil {
		return nil, err
	}
	plan.Target = client.String() + ": " + c.String()
	return plan, nil
}

func (c *restartCommand) checkFlags() error {
	switch {
	case c.options.Batch < 1:
		return errors.New("--batch must be at least 1")
	case c.options.RolloutTimeout <= 0:
		return errors.New("--rollout-timeout must be above zero; write it like 10m")
	case c.options.FromStart && !c.options.All:
		return errors.New("--from-start has a meaning only with --all")
	default:
		return nil
	}
}

// commandToContinue names the cluster too, so that pasting it cannot restart the agents of another.
func (c *restartCommand) commandToContinue(cmd *cobra.Command) string {
	words := slices.Concat([]string{"helm", "kagenti", "restart"}, c.flags())
	for _, name := range []string{"all", "allow-less-protection", "batch", "release", "rollout-timeout"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			words = append(words, strings.TrimSuffix("--"+name+"="+flag.Value.String(), "=true"))
		}
	}
	if c.helm.KubeConfig != "" {
		words = append(words, "--kubeconfig", c.helm.KubeConfig)
	}
	if c.helm.KubeContext != "" {
		words = append(words, "--kube-context", c.helm.KubeContext)
	}
	return finding.Command(words...)
}

func (c *restartCommand) carryOut(ctx context.Context, plan *restart.Plan, printer report.Printer) error {
	if err := c.confirm(len(plan.Steps)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	printer.Newline()
	failures, err := restart.NewRunner(c.cluster, printer, plan).Run(ctx)
	if err := errors.Join(err, printer.Flush()); err != nil {
		return err
	}
	if len(failures) > 0 {
		return exitFindings
	}
	return nil
}

func (c *restartCommand) confirm(count int) error {
	if c.yes || count == 0 {
		return nil
	}
	if !isTerminal(c.stdin) {
		return errors.New("nothing was restarted, because there is no terminal to ask on; add --yes")
	}
	fmt.Fprintf(c.stderr, "Restart %s? [y/N] ", report.Count(count, "workload"))
	answer, _ := bufio.NewReader(c.stdin).ReadString('\n') // The end of the input means no.
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was restarted")
	}
	return nil
}
