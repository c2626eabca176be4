package restart

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	pollInterval = time.Second
	// failureGrace lets a new Pod get over one failed pull or crash before the run stops.
	failureGrace = 15 * time.Second
)

// Runner carries out a plan.
type Runner struct {
	Cluster Cluster
	Printer report.Printer
	// Now and Pause are the clock. Pause returns an error once the context has ended.
	Now   func() time.Time
	Pause func(context.Context, time.Duration) error
}

// Run restarts a batch at a time. It returns the findings of the first batch that fails, or none.
func (r *Runner) Run(ctx context.Context, plan *Plan) (failures finding.List, err error) {
	done := 0
	for batch := range slices.Chunk(plan.Steps, plan.Batch) {
		r.say(report.Bold, "Restarting %s of %d", ordinals(done, len(batch)), len(plan.Steps))
		failures, err = r.runBatch(ctx, plan, batch)
		if err != nil || len(failures) > 0 {
			untouched := len(plan.Steps) - done - len(batch)
			r.say(report.Bold, "Stopped. %d restarted before this batch, and %d not touched.", done, untouched)
			return failures, err
		}
		done += len(batch)
	}
	r.say(report.Bold, "%s restarted.", report.Count(done, "workload"))
	return nil, r.unmark(ctx, plan)
}

func ordinals(before, count int) string {
	if count == 1 {
		return fmt.Sprintf("workload %d", before+1)
	}
	return fmt.Sprintf("workloads %d to %d", before+1, before+count)
}

func (r *Runner) say(style report.Style, format string, args ...any) {
	r.Printer.Linef(style, format, args...)
	// A closed pipe is no reason to stop in the middle of a rollout. The command's last Flush reports it.
	_ = r.Printer.Flush()
}

// unmark leaves the marks while a workload that was left alone calls for another run.
func (r *Runner) unmark(ctx context.Context, plan *Plan) error {
	if plan.All && plan.LeftAlone.Has(finding.Error) {
		return nil
	}
	marked := slices.Clone(plan.finished)
	for _, step := range plan.Steps {
		marked = append(marked, step.Workload)
	}
	for _, workload := range marked {
		if err := r.Cluster.Unmark(ctx, workload); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot remove annotation %s from %s: %w", inProgressAnnotation, workload.Subject().Object, err)
		}
	}
	return nil
}

// rollout is a step that is being waited for.
type rollout struct {
	Step
	lastText string
	// failingSince is zero if nothing has gone wrong since the rollout last moved on.
	failingSince time.Time
	// podFailure says what was wrong with a new Pod at the last look, and how to find the cause. It may be nil.
	podFailure *finding.Finding
}

func (r *Runner) runBatch(ctx context.Context, plan *Plan, batch []Step) (finding.List, error) {
	deadline := r.Now().Add(plan.RolloutTimeout)
	var waiting []*rollout
	for _, step := range batch {
		if !step.Underway {
			if err := r.Cluster.Restart(ctx, step.Workload, r.Now(), plan.All); err != nil {
				return nil, fmt.Errorf("cannot restart %s: %w", step.Subject().Object, err)
			}
		}
		waiting = append(waiting, &rollout{Step: step})
	}

	for {
		var failures finding.List
		waiting = slices.DeleteFunc(waiting, func(watched *rollout) bool {
			done, cause := r.look(ctx, watched, r.Now().After(deadline))
			if cause == "" {
				return done
			}
			if watched.podFailure != nil {
				failures.Add(*watched.podFailure)
			}
			failures.Add(plan.failureOf(watched.Step, cause))
			return false
		})
		if len(failures) > 0 || len(waiting) == 0 {
			return failures, nil
		}
		if err := r.Pause(ctx, pollInterval); err != nil {
			return nil, fmt.Errorf("%w; the rollouts that have begun go on. To continue: %s", err, plan.Again)
		}
	}
}

// look reports whether the rollout has ended well, and gives the cause if it has failed.
func (r *Runner) look(ctx context.Context, watched *rollout, isOverdue bool) (done bool, cause string) {
	watched.podFailure = nil
	current, pods, err := r.Cluster.Observe(ctx, watched.Workload)
	if err != nil {
		return false, r.ifLasting(watched, "it cannot be read: "+err.Error(), isOverdue)
	}

	state := progressOf(current)
	newPods := podsOfTemplate(current, pods)
	if unprotected := watched.podWithoutSidecars(newPods); unprotected != "" {
		return false, "its new Pod " + unprotected + " started without the sidecars"
	}
	if state.done {
		r.say(report.Green, "  ✓ %s", current.Subject().Object)
		return true, ""
	}
	if state.text != watched.lastText {
		watched.lastText = state.text
		watched.failingSince = time.Time{}
		r.say(report.Plain, "    %s: %s", current.Subject().Object, state.text)
	}

	problem := state.failure
	watched.podFailure = r.podFailure(current, newPods, isOverdue)
	if watched.podFailure != nil {
		problem = watched.podFailure.Message
	}
	if problem == "" && isOverdue {
		return false, "it has not ended within --rollout-timeout: " + state.text
	}
	return false, r.ifLasting(watched, problem, isOverdue)
}

// ifLasting returns the problem once it has lasted for failureGrace, and "" until then.
func (r *Runner) ifLasting(watched *rollout, problem string, isOverdue bool) string {
	switch {
	case problem == "":
		// A container that crashes looks well between two crashes, so only progress clears failingSince.
	case isOverdue:
		return problem
	case watched.failingSince.IsZero():
		watched.failingSince = r.Now()
	case r.Now().Sub(watched.failingSince) >= failureGrace:
		return problem
	}
	return ""
}

// podsOfTemplate returns the Pods that the last restart has made.
func podsOfTemplate(workload *workloads.Workload, pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return !isOfTemplate(pod, workload) || pod.DeletionTimestamp != nil
	})
}

// podWithoutSidecars catches a webhook that has begun to fail open since the dry run.
func (s Step) podWithoutSidecars(pods []*corev1.Pod) string {
	for _, pod := range pods {
		if s.getsSidecars && agents.NewPod(pod).Profile == "" {
			return pod.Name
		}
	}
	return ""
}

// podFailure returns nil while the Pods may yet become ready.
func (r *Runner) podFailure(workload *workloads.Workload, pods []*corev1.Pod, isOverdue bool) *finding.Finding {
	for _, f := range agents.New(&cluster.Snapshot{Now: r.Now()}, "").Failures(pods) {
		// An autoscaler may be about to add a node for a Pod that fits none.
		if f.Code != codes.PodStuck || isOverdue {
			// That snapshot has no ReplicaSets by which to find the workload.
			f.Subject = workload.Subject()
			return &f
		}
	}
	// A short --rollout-timeout ends before Failures gives up on a proxy.
	if index := slices.IndexFunc(pods, agents.HasUnreadyProxy); isOverdue && index >= 0 {
		f := finding.New(codes.NoSigningKeys, workload.Subject(),
			"the proxy of Pod "+pods[index].Name+" "+agents.UnreadyProxyState)
		return new(f.WithRemedy(agents.ProxyStatusFix(pods[index])))
	}
	return nil
}

// failureOf gives the way back too. The sidecars come from the values and not from the template,
// so kubectl rollout undo would not bring the old ones back.
func (p *Plan) failureOf(step Step, cause string) finding.Finding {
	advice := "remove that cause. "
	if len(step.Changes) > 0 {
		advice = "correct the values, or go back to the old ones with helm rollback or a revert in Git. "
	}
	if step.hasDowntime() {
		advice += "The workload is down until then, since its old Pods are gone. "
	} else {
		advice += "The old Pods that are left keep serving. "
	}
	if step.Kind == "StatefulSet" {
		advice += "Delete its Pod that is not ready, since a StatefulSet does not replace that. "
	}
	f := finding.New(codes.RolloutFailed, step.Subject(), cause)
	return f.WithRemedy(finding.Remedy{Advice: advice + "Then run this again", Command: p.Again})
}
