package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/doctor"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

type doctorCommand struct {
	checksCommand
	wait  bool
	quiet bool
}

func newDoctorCommand(a *app) *cobra.Command {
	c := &doctorCommand{checksCommand: checksCommand{app: a}}
	cmd := &cobra.Command{
		Use:   "doctor [RELEASE]",
		Short: "Check the install, every webhook and every agent",
		Long: "Check the install, every webhook and every agent, and print a fix for each problem. " +
			"It changes nothing: the Pods that it creates are dry runs.\n\n" +
			"It finds the release in any namespace. " +
			"If there is none yet, it checks whether the cluster is ready for one.",
		Example: "  helm kagenti doctor\n" +
			"  helm kagenti doctor --quiet\n" +
			"  helm kagenti doctor --wait --timeout 5m\n" +
			"  helm kagenti doctor --agent-namespace team1\n" +
			"  helm kagenti doctor --kube-context production -o markdown > report.md",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.addFlags(cmd)

	flags := cmd.Flags()
	flags.BoolVarP(&c.quiet, "quiet", "q", false, "print only the problems, without the list of checks")
	flags.BoolVar(&c.options.SkipDryRuns, "no-canary", false, "do not send dry-run Pods")
	flags.BoolVar(&c.options.SkipProbes, "no-probe", false, "do not call the running agents and their proxies")
	flags.StringVar(&c.options.AgentNamespace, "agent-namespace", "",
		"check only the agents of this `NAMESPACE`, which needs no rights outside it")
	flags.BoolVar(&c.wait, "wait", false,
		"repeat until the chart is installed and the exit code would be 0, or until --timeout")
	return cmd
}

func (c *doctorCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		c.options.Release = args[0]
	}
	if cmd.Flags().Changed("agent-namespace") && c.options.AgentNamespace == "" {
		return errors.New("--agent-namespace is empty; name a namespace, or leave it out to check the cluster")
	}
	c.options.ReleaseNamespace = c.helm.Namespace()
	if c.wait {
		return c.waitUntilClean(cmd.Context())
	}

	return c.checkAndPrint(cmd.Context(), c.examine)
}

func (c *doctorCommand) examine(ctx context.Context, client *cluster.Client, options doctor.Options) (*doctor.Report, error) {
	r, err := doctor.Examine(ctx, client, options)
	if err == nil && c.quiet && c.output.format.value == formatText {
		r.Checklist = false
		// What fails the command is always shown.
		r.HideInfo = !finding.Info.AtLeast(c.output.threshold())
	}
	return r, err
}

// waitInterval is the pause between two runs of doctor --wait.
const waitInterval = 2 * time.Second

// waitUntilClean repeats the doctor, and prints only the last report. Standard error says what it waits for.
func (c *doctorCommand) waitUntilClean(ctx context.Context) error {
	// Waiting would not repair a kubeconfig.
	if _, _, err := c.loadKubeconfig(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	var last *doctor.Report
	var lastErr error
	lastReason := ""
	for ctx.Err() == nil {
		run, err := c.check(ctx, c.examine)
		if ctx.Err() != nil && (last != nil || lastErr != nil) {
			break // This run was cut short, and the one before it says more.
		}
		last = run
		lastErr = err

		reason := c.reasonToWait(run, err)
		if reason == "" {
			return c.print(run)
		}
		if reason != lastReason {
			c.say("waiting: ", reason)
			lastReason = reason
		}

		select {
		case <-time.After(waitInterval):
		case <-ctx.Done():
		}
	}

	if last == nil {
		return cmp.Or(lastErr, errors.New("--timeout leaves no time to wait"))
	}
	c.say(fmt.Sprintf("gave up after %s: ", c.timeout), lastReason)
	return cmp.Or(c.print(last), error(exitFindings))
}

// reasonToWait returns "" for a run that is clean.
func (c *doctorCommand) reasonToWait(run *doctor.Report, err error) string {
	switch {
	case err != nil:
		return report.OneLine(err.Error())
	case run.NothingChecked:
		return errNothingChecked.Error()
	case run.Fleet.FailedRead() != nil:
		return report.OneLine(run.Fleet.FailedRead().Error())
	case c.output.exitError(run.Findings) != nil:
		first := run.Findings[0]
		return fmt.Sprintf("%s [%s] %s", first.Severity, first.Code, first.Object)
	case !run.Fleet.MayBeInstalled():
		// A pre-install check passes, and that is not what anyone waits for.
		return "the chart is not installed"
	default:
		return ""
	}
}
