package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/doctor"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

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
