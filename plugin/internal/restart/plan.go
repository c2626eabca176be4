// Package restart rolls workloads out again, so that their Pods get the current sidecars.
// It is the only part of the plugin that changes a cluster.
package restart

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Options are the user's choices.
type Options struct {
	// All includes the agents that are up to date.
	All bool
	// FromStart makes All restart those that an unfinished run has restarted already.
	FromStart           bool
	AllowLessProtection bool
	Batch               int
	RolloutTimeout      time.Duration
	// Again is the command that continues this run.
	Again string
}

// Step is one workload to roll out.
type Step struct {
	// Agent is the workload as it was before the run.
	*agents.Agent
	// Underway is true if an earlier run has restarted it, so that there is only the result to wait for.
	Underway bool
	// admitted is its new Pod, as the dry run returned it. It is nil for a workload that had no dry run.
	admitted *corev1.Pod
}

// isOld reports whether the Pod is one that the restart has to replace.
func (s Step) isOld(pod *corev1.Pod) bool {
	if s.Underway && isOfTemplate(pod, s.Template) {
		return false
	}
	return slices.ContainsFunc(s.Pods, func(before agents.Pod) bool { return before.UID == pod.UID })
}

// Plan is what a run will do.
type Plan struct {
	Options
	// Target describes the cluster and the scope.
	Target string
	Steps  []Step
	// LeftAlone has a finding for each workload that needs a restart, and will not get it from this run.
	LeftAlone finding.List
	// UpToDate counts the workloads that need none.
	UpToDate int
	// resumed are those that an unfinished run with All has restarted already.
	resumed []*agents.Agent
	// finished are the workloads that still have the mark of the run which this one continues.
	finished []Step
	// cannotPredict is true if the plugin cannot tell which Pods are outdated.
	cannotPredict bool
	now           time.Time
}

// NewPlan chooses the workloads to restart among the selected agents of the fleet, and tries the new Pod of each.
func NewPlan(ctx context.Context, c Cluster, fleet *agents.Fleet, selected []*agents.Agent, options Options) (*Plan, error) {
	if err := fleet.FailedRead(); err != nil {
		return nil, err
	}
	plan := &Plan{Options: options, now: fleet.Now}
	if whyNot := fleet.WhyOutdatedIsUnknown(); len(whyNot) > 0 {
		if !options.All {
			return nil, fmt.Errorf("cannot tell which Pods are outdated: %s; %s, or add --all", whyNot[0].Message, whyNot[0].Fix)
		}
		plan.cannotPredict = true
		for _, agent := range selected {
			agent.ForgetChanges()
		}
	}

	marks := parallel.Map(selected, func(agent *agents.Agent) mark { return validMark(ctx, c, agent) })
	var candidates []Step
	var dryRuns []*cluster.DryRun
	for i, agent := range selected {
		mark := marks[i]
		isUnfinished := mark.exists() && !progressOf(agent.Template).done
		step := Step{Agent: agent, Underway: plan.continues(mark) && newPodsAreCurrent(agent)}
		switch {
		case plan.All && step.Underway && !isUnfinished && len(agent.Stale()) == 0:
			plan.resumed = append(plan.resumed, agent)
			plan.finished = append(plan.finished, step)
		case !isUnfinished && !plan.needsRestart(agent):
			plan.addUpToDate(step)
		case whyByHand(agent) != "":
			plan.LeftAlone.Add(byHandFinding(agent, whyByHand(agent)))
		case !plan.All && !isUnfinished && len(agent.Replaceable(agent.Stale())) == 0:
			plan.LeftAlone.Add(byHandFinding(agent, "only Pods that its own Pods made are outdated"))
		default:
			step.Underway = step.Underway && isUnfinished
			candidates = append(candidates, step)
			dryRuns = append(dryRuns, agents.DryRunOf(agent.Template))
		}
	}

	c.SendDryRuns(ctx, dryRuns)
	for i, tried := range dryRuns {
		plan.consider(candidates[i], tried)
	}
	// A rollout that an earlier run left stuck must end before more are begun.
	slices.SortStableFunc(plan.Steps, func(a, b Step) int { return cmp.Compare(a.rank(), b.rank()) })
	plan.LeftAlone = plan.LeftAlone.Sorted()
	return plan, nil
}

func (p *Plan) addUpToDate(step Step) {
	p.UpToDate++
	if step.Template == nil {
		return
	}
	if mark := markOf(step.Template); mark.exists() && !mark.withAll {
		p.finished = append(p.finished, step)
	}
}

func (s Step) rank() int {
	if progressOf(s.Template).done {
		return 1
	}
	return 0
}

func (p *Plan) needsRestart(agent *agents.Agent) bool {
	hasSidecars := func(pod agents.Pod) bool { return pod.Profile != "" }
	return len(agent.Stale()) > 0 || p.All && slices.ContainsFunc(agent.Pods, hasSidecars)
}

// resumeWithin is how long a run with All can be continued. A later one is taken to be for another rotation.
const resumeWithin = 24 * time.Hour

// continues reports whether the marked restart counts as one of this run.
func (p *Plan) continues(mark mark) bool {
	if !p.All {
		return mark.exists()
	}
	marked, err := time.Parse(time.RFC3339, mark.restartedAt)
	return !p.FromStart && mark.withAll && err == nil && p.now.Sub(marked) < resumeWithin
}

// consider adds a step, unless the dry run shows that the restart would do harm.
func (p *Plan) consider(step Step, dryRun *cluster.DryRun) {
	agent := step.Agent
	leaveAlone := func(code codes.Code, cause, fix string) {
		subject := agent.Subject()
		p.LeftAlone.Add(finding.New(code, subject, cause).WithSeverity(finding.Error).WithFix(fix))
	}
	if dryRun.WasNotTried() {
		leaveAlone(codes.NotChecked, "its new Pod could not be tried: "+dryRun.Rejection().Reason,
			"run this as a user who may create Pods, or restart it with kubectl rollout restart")
		return
	}
	if dryRun.Err != nil {
		leaveAlone(codes.PodsRejected, "its new Pod would be refused: "+dryRun.Rejection().Reason,
			"correct that, and run this again; helm kagenti explain names the culprit")
		return
	}
	getsSidecars := agents.NewPod(dryRun.Admitted).Profile != ""
	if agent.ExpectsSidecars() && !getsSidecars {
		leaveAlone(codes.DryRunNotInjected, "its new Pod ought to be injected, and a dry run came back without sidecars",
			"repair injection as helm kagenti doctor says, and run this again")
		return
	}

	if missing := agent.MissingNeed(dryRun.Admitted); missing != "" {
		leaveAlone(codes.PodStuck, "its new Pod could not start without "+missing,
			"provide that as helm kagenti doctor says, and run this again")
		return
	}

	lost := agent.LostWith(dryRun.Admitted)
	if len(lost) > 0 && !p.AllowLessProtection {
		leaveAlone(codes.ProtectionReduced, fmt.Sprintf("its protection would be %s, because %s", lost.DescribeLoss(), lost[0].Cause),
			lost[0].Fix+"; or, if that is meant, add --allow-less-protection")
		return
	}
	step.admitted = dryRun.Admitted
	p.Steps = append(p.Steps, step)
}

// newPodsAreCurrent is false if the values have changed since the last restart, which then has to be repeated.
func newPodsAreCurrent(agent *agents.Agent) bool {
	return !slices.ContainsFunc(agent.Pods, func(pod agents.Pod) bool {
		return isOfTemplate(pod.Pod, agent.Template) && pod.State != agents.UpToDate
	})
}

// whyByHand says why a restart cannot replace the workload's Pods, or returns "".
func whyByHand(agent *agents.Agent) string {
	key := agent.Key
	switch {
	case key.Kind == "Pod":
		return "it is a bare Pod, which nothing would create again"
	case key.Group == batchv1.GroupName:
		return "its Pods run to completion, and a restart would lose their work"
	case agent.Template == nil || key.Group != appsv1.GroupName || key.Kind == "ReplicaSet":
		return "this kind of workload has no rollout that the plugin knows"
	}

	object := agent.Template.Object
	isPaused, _ := object.Field("spec", "paused").(bool)
	strategy := object.Text("spec", "updateStrategy", "type")
	partition, _ := object.Field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	switch {
	case isPaused:
		return reasonPaused
	case strategy == string(appsv1.OnDeleteStatefulSetStrategyType):
		return "its update strategy is OnDelete, so a restart would replace no Pod"
	case partition > 0:
		return "its update strategy has a partition, so a restart would replace only some Pods"
	default:
		return ""
	}
}

const reasonPaused = "its rollout is paused"

func byHandFinding(agent *agents.Agent, cause string) finding.Finding {
	f := finding.New(codes.RestartByHand, agent.Subject(), cause)
	return f.WithRemedy(byHandFix(agent))
}

func byHandFix(agent *agents.Agent) finding.Remedy {
	key := agent.Key
	pods := agent.Stale()
	if len(pods) == 0 {
		pods = []string{agent.NewestPod().Name}
	}
	// It has no command if replacing a Pod would do harm, or if nothing would replace it.
	usual := agent.RestartFix(pods)
	switch {
	case usual.Command == "":
		return usual
	case key.Group == batchv1.GroupName:
		return finding.Remedy{Advice: "let it finish; the Pods of the next Job get the current sidecars"}
	case whyByHand(agent) == reasonPaused:
		return finding.Remedy{
			Advice:  "resume it, and run this again",
			Command: finding.Kubectl(key.Namespace, "rollout", "resume", strings.ToLower(key.String())),
		}
	default:
		return finding.Remedy{
			Advice:  "delete its Pods one at a time, and wait for each new one. For the first",
			Command: finding.Kubectl(key.Namespace, "delete", "pod", agent.Replaceable(pods)[0]),
		}
	}
}
