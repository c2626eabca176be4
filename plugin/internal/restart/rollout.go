package restart

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// rollout is a step that is being waited for.
type rollout struct {
	Step
	// err is that of the last poll. Without one, current, progress and the Pods are what that poll found.
	err      error
	current  *workloads.Workload
	progress progress
	// oldPods and newPods leave out those that are terminating.
	oldPods, newPods []*corev1.Pod

	nextCheck time.Time
	// failingSince is zero if nothing has gone wrong since the rollout last moved on.
	failingSince time.Time
	// whyNotProbed says why the last check could not tell whether the new Pods serve, or is empty.
	whyNotProbed string
}

// poll reads only the workload and its Pods.
func (r *Runner) poll(ctx context.Context, watched *rollout) {
	var pods []*corev1.Pod
	watched.current, watched.err = r.cluster.Get(ctx, watched.Template)
	if watched.err == nil {
		pods, watched.err = r.cluster.Pods(ctx, watched.current)
	}
	if watched.err != nil {
		watched.nextCheck = time.Time{}
		return
	}

	watched.oldPods = nil
	watched.newPods = nil
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil:
		case watched.isOld(pod):
			watched.oldPods = append(watched.oldPods, pod)
		case isOfTemplate(pod, watched.current):
			watched.newPods = append(watched.newPods, pod)
		}
	}

	state := progressOf(watched.current)
	if state.text != watched.progress.text {
		watched.failingSince = time.Time{}
		watched.nextCheck = time.Time{}
		if !state.done {
			r.say(report.Plain, "    %s: %s", watched.Subject().Object, state.text)
		}
	}
	watched.progress = state
}

// check returns nil if nothing is wrong so far.
func (r *Runner) check(ctx context.Context, watched *rollout, isOverdue bool) *fault {
	switch {
	case apierrors.IsNotFound(watched.err):
		return deleted()
	case watched.err != nil:
		return unreadable(watched.err)
	case watched.current.Object.GetDeletionTimestamp() != nil:
		return deleted()
	}
	if pod := watched.podWithoutSidecars(); pod != nil {
		return notInjected(pod)
	}
	if watched.progress.done {
		if found := r.checkPods(ctx, watched.Step); found != nil {
			return found
		}
	}
	if inPod := r.podFailure(ctx, watched, isOverdue); inPod != nil {
		return r.plan.failedPod(watched, inPod)
	}
	if watched.progress.done {
		return nil
	}

	if pod := watched.blockingPod(); pod != nil {
		return blocked(watched.Step, pod)
	}
	if watched.progress.failure != "" {
		return r.plan.stuck(watched, watched.progress.failure)
	}
	if isOverdue {
		return r.plan.stuck(watched, "it has not ended within --rollout-timeout: "+watched.progress.text)
	}
	return nil
}

// checkPods returns nil if every Pod of the workload is new and up to date.
func (r *Runner) checkPods(ctx context.Context, step Step) *fault {
	fleet, err := r.read(ctx, step.Namespace)
	if err != nil {
		return unreadable(err)
	}
	// A restart does not replace the Pods that other Pods made.
	pods := slices.DeleteFunc(slices.Clone(fleet.Pods), func(pod *corev1.Pod) bool {
		return fleet.Owners.Top(pod) != step.Key || fleet.Owners.IsMadeByPod(pod)
	})
	if index := slices.IndexFunc(pods, step.isOld); index >= 0 {
		return notReplaced(pods[index])
	}

	if whyNot := fleet.WhyOutdatedIsUnknown(); len(whyNot) > 0 {
		if !r.plan.All {
			return unpredictable(whyNot[0])
		}
		r.whyOnlyNew = whyNot[0].Message
		return nil
	}
	if len(pods) == 0 {
		return nil
	}
	agent := fleet.Of(workloads.OfPod(pods[0]), pods...)
	if agent.Err != nil {
		return unreadable(agent.Err)
	}
	if len(agent.Stale()) > 0 {
		return outdatedAgain(agent)
	}
	return nil
}

// read reads a namespace at most once between two polls.
func (r *Runner) read(ctx context.Context, namespace string) (*agents.Fleet, error) {
	if fleet := r.fleets[namespace]; fleet != nil {
		return fleet, nil
	}
	fleet, err := r.cluster.Read(ctx, namespace)
	r.fleets[namespace] = fleet
	return fleet, err
}

// podWithoutSidecars catches a webhook that has begun to fail open since the dry run.
func (w *rollout) podWithoutSidecars() *corev1.Pod {
	if w.admitted == nil || agents.NewPod(w.admitted).Profile == "" {
		return nil
	}
	for _, pod := range w.newPods {
		if agents.NewPod(pod).Profile == "" {
			return pod
		}
	}
	return nil
}

// blockingPod returns an old Pod that a StatefulSet waits for. Unless its policy is Parallel,
// it replaces no Pod while one is not ready.
func (w *rollout) blockingPod() *corev1.Pod {
	policy := w.current.Object.Text("spec", "podManagementPolicy")
	if w.Kind != "StatefulSet" || policy == string(appsv1.ParallelPodManagement) || !w.progress.isObserved {
		return nil
	}
	for _, pod := range w.oldPods {
		if !workloads.IsReady(pod) {
			return pod
		}
	}
	return nil
}

// podFailure says what is wrong with a new Pod, and how to find the cause. It is nil while they may yet serve.
func (r *Runner) podFailure(ctx context.Context, watched *rollout, isOverdue bool) *finding.Finding {
	// A proxy's own words say more than the kubelet's, unless a container cannot run at all.
	probed := r.probe(ctx, watched, isOverdue)
	var seen finding.List
	if !watched.progress.done {
		seen = r.kubeletFailures(watched, isOverdue)
	}
	found := slices.Concat(seen.Without([]codes.Code{codes.NoSigningKeys}), probed, seen)
	if len(found) == 0 {
		return nil
	}
	// The snapshots here have no new ReplicaSets by which to find the workload.
	found[0].Subject = watched.Subject()
	return &found[0]
}

// kubeletFailures are those that the status of the new Pods shows.
func (r *Runner) kubeletFailures(watched *rollout, isOverdue bool) finding.List {
	pods := watched.newPods
	found := agents.New(&cluster.Snapshot{Now: r.now()}, "").Failures(pods)
	if !isOverdue {
		// An autoscaler may be about to add a node for a Pod that fits none.
		return found.Without([]codes.Code{codes.PodStuck})
	}
	// A short --rollout-timeout ends before Failures gives up on a proxy.
	if index := slices.IndexFunc(pods, agents.HasUnreadyProxy); index >= 0 {
		f := finding.New(codes.NoSigningKeys, watched.Subject(), "the proxy of Pod "+pods[index].Name+" "+agents.UnreadyProxyState)
		found.Add(f.WithRemedy(agents.ProxyStatusFix(pods[index])))
	}
	return found
}

// progress is how far a rollout has come.
type progress struct {
	// isObserved is true once the controller has acted on the workload's current spec.
	isObserved bool
	done       bool
	// text says so in a few words.
	text string
	// failure is the controller's own report that it is stuck, or empty.
	failure string
}

// progressOf applies the rules of kubectl rollout status to a Deployment, a StatefulSet or a DaemonSet.
func progressOf(workload *workloads.Workload) progress {
	number := func(path ...string) int64 {
		value, _ := workload.Object.Field(path...).(int64)
		return value
	}
	if number("status", "observedGeneration") < workload.Object.GetGeneration() {
		return progress{text: "waiting for its controller"}
	}

	wanted := number("spec", "replicas")
	total := number("status", "replicas")
	updated := number("status", "updatedReplicas")
	available := number("status", "availableReplicas")
	if workload.Kind == "DaemonSet" {
		wanted = number("status", "desiredNumberScheduled")
		total = number("status", "currentNumberScheduled")
		updated = number("status", "updatedNumberScheduled")
		available = number("status", "numberAvailable")
	}
	old := max(total-updated, 0)
	return progress{
		isObserved: true,
		done:       updated >= wanted && old == 0 && available >= updated,
		text:       fmt.Sprintf("new Pods: %d of %d, old Pods left: %d, available: %d", updated, wanted, old, available),
		failure:    cmp.Or(workload.CreateFailure(), missedDeadline(workload)),
	}
}

func missedDeadline(workload *workloads.Workload) string {
	for _, condition := range workload.Object.Conditions() {
		if condition.Reason == "ProgressDeadlineExceeded" {
			return condition.Message
		}
	}
	return ""
}
