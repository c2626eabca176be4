package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

const (
	pollInterval = time.Second
	// checkInterval is the time between two checks of a rollout. A check probes Pods, and may read a whole namespace.
	checkInterval = 5 * time.Second
	// failureGrace lets a new Pod get over one failed pull, crash or probe before the run stops.
	failureGrace = 15 * time.Second
)

// Runner carries out one plan.
type Runner struct {
	cluster Cluster
	printer report.Printer
	plan    *Plan
	// now and pause are the clock. pause returns an error once the context has ended.
	now   func() time.Time
	pause func(context.Context, time.Duration) error

	failures finding.List
	// fleets holds the namespaces that have been read since the last poll.
	fleets map[string]*agents.Fleet
	// whyNoProbes is set once probes have timed out. No more are sent then.
	whyNoProbes string
	// unprobed has a cause for each restarted workload whose serving was not checked.
	unprobed []string
	// whyOnlyNew is set if new Pods could not be compared with the configuration.
	whyOnlyNew string
}

// NewRunner returns a Runner that prints its progress and its failures.
func NewRunner(c Cluster, printer report.Printer, plan *Plan) *Runner {
	return &Runner{cluster: c, printer: printer, plan: plan, now: time.Now, pause: pause, fleets: map[string]*agents.Fleet{}}
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}

// Run restarts a batch at a time, and begins none after a failure. It returns the failures.
func (r *Runner) Run(ctx context.Context) (finding.List, error) {
	steps := r.plan.Steps
	// The earlier run may have stopped because these cannot serve.
	earlier := lists.Filter(r.plan.finished, func(step Step) bool { return step.Underway })
	if len(earlier) > 0 {
		r.say(report.Bold, "Checking %s that an earlier run restarted", report.Count(len(earlier), "workload"))
		if err := r.runBatch(ctx, earlier); err != nil || len(r.failures) > 0 {
			r.conclude("Stopped. %d not touched.", len(steps))
			return r.failures, err
		}
	}

	done := 0
	for batch := range slices.Chunk(steps, r.plan.Batch) {
		r.say(report.Bold, "Restarting %s of %d", ordinals(done, len(batch)), len(steps))
		if err := r.runBatch(ctx, batch); err != nil || len(r.failures) > 0 {
			r.conclude("Stopped. %d restarted before this batch, and %d not touched.", done, len(steps)-done-len(batch))
			return r.failures, err
		}
		done += len(batch)
	}

	r.checkAgain(ctx, slices.Concat(earlier, steps))
	if len(r.failures) > 0 {
		r.conclude("The rollouts have ended, but not every workload is known to be up to date.")
		return r.failures, nil
	}
	r.conclude("%s restarted.", report.Count(done, "workload"))
	return nil, r.unmark(ctx)
}

func ordinals(before, count int) string {
	if count == 1 {
		return fmt.Sprintf("workload %d", before+1)
	}
	return fmt.Sprintf("workloads %d to %d", before+1, before+count)
}

// runBatch returns once each of its rollouts has ended or failed.
func (r *Runner) runBatch(ctx context.Context, batch []Step) error {
	deadline := r.now().Add(r.plan.RolloutTimeout)
	var waiting []*rollout
	for _, step := range batch {
		var err error
		if !step.Underway {
			err = r.cluster.Restart(ctx, step.Template, r.now(), r.plan.All)
		}
		// The first check reports a workload that is gone.
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot restart %s: %w", step.Subject().Object, err)
		}
		waiting = append(waiting, &rollout{Step: step})
	}

	for {
		// All are polled first, so that a namespace that is read for one is not too old for the next.
		clear(r.fleets)
		for _, watched := range waiting {
			r.poll(ctx, watched)
		}
		isOverdue := r.now().After(deadline)
		waiting = slices.DeleteFunc(waiting, func(watched *rollout) bool { return r.settle(ctx, watched, isOverdue) })
		if len(waiting) == 0 {
			return nil
		}
		if err := r.pause(ctx, pollInterval); err != nil {
			return fmt.Errorf("%w; the rollouts that have begun go on. To continue: %s", err, r.plan.Again)
		}
	}
}

// settle reports whether the rollout has ended or failed, and prints which.
func (r *Runner) settle(ctx context.Context, watched *rollout, isOverdue bool) bool {
	if r.now().Before(watched.nextCheck) && !isOverdue {
		return false
	}
	watched.nextCheck = r.now().Add(checkInterval)
	found := r.check(ctx, watched, isOverdue)

	switch {
	case ctx.Err() != nil:
		// The requests of an interrupted check have failed, so it shows nothing.
		return false
	case found == nil && watched.progress.done:
		r.say(report.Green, "  ✓ %s", watched.Subject().Object)
		if watched.whyNotProbed != "" {
			r.unprobed = append(r.unprobed, watched.Subject().Object+": "+watched.whyNotProbed)
		}
		return true
	case found == nil:
		// A container that crashes looks well between two crashes, so only progress clears failingSince.
		return false
	case watched.failingSince.IsZero():
		watched.failingSince = r.now()
	}
	if found.mayPass && !isOverdue && r.now().Sub(watched.failingSince) < failureGrace {
		return false
	}
	r.fail(watched.Step, found)
	return true
}

// checkAgain catches values that have changed since a workload's batch.
func (r *Runner) checkAgain(ctx context.Context, steps []Step) {
	clear(r.fleets)
	for _, step := range steps {
		if found := r.checkPods(ctx, step); found != nil {
			r.fail(step, found)
		}
	}
}

// unmark leaves the marks while a workload that was left alone calls for another run.
func (r *Runner) unmark(ctx context.Context) error {
	if r.plan.All && r.plan.LeftAlone.Has(finding.Error) {
		return nil
	}
	for _, step := range slices.Concat(r.plan.finished, r.plan.Steps) {
		if err := r.cluster.Unmark(ctx, step.Template); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot remove annotation %s from %s: %w", inProgressAnnotation, step.Subject().Object, err)
		}
	}
	return nil
}

func (r *Runner) fail(step Step, found *fault) {
	for _, f := range found.findings(step, r.plan.Again) {
		r.failures.Add(f)
		r.printer.Newline()
		r.printer.Finding("", f)
	}
	_ = r.printer.Flush() // As in say.
}

// conclude says what the run could not check, and then how it has ended.
func (r *Runner) conclude(format string, args ...any) {
	if len(r.failures) > 0 {
		r.printer.Newline()
	}
	if r.whyOnlyNew != "" {
		r.say(report.Plain, "The Pods are new, but whether they are up to date was not checked: %s.", r.whyOnlyNew)
	}
	if len(r.unprobed) > 0 {
		r.say(report.Plain, "Serving was not checked for %s. %s.", report.Count(len(r.unprobed), "workload"), r.unprobed[0])
	}
	r.say(report.Bold, format, args...)
}

func (r *Runner) say(style report.Style, format string, args ...any) {
	r.printer.Linef(style, format, args...)
	// A closed pipe is no reason to stop in the middle of a rollout. The command's last Flush reports it.
	_ = r.printer.Flush()
}
