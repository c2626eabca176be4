// Package restart rolls workloads out again, so that their Pods get the current sidecars.
// It is the only part of the plugin that changes a cluster.
package restart

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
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
	*workloads.Workload
	Changes []changes.Change
	// Underway is true if its rollout has begun, so that there is only that to wait for.
	Underway bool
	// lost is the protection that the user has agreed to give up.
	lost agents.Protection
	// getsSidecars is what the dry run has shown.
	getsSidecars bool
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
	resumed []*workloads.Workload
	// finished are the workloads that still have the mark of the run which this one continues.
	finished []*workloads.Workload
}

// NewPlan chooses the workloads to restart, and has send try the new Pod of each.
func NewPlan(selected []*agents.Agent, options Options, now time.Time, send func(...*cluster.DryRun)) *Plan {
	plan := &Plan{Options: options}
	var candidates []*agents.Agent
	var dryRuns []*cluster.DryRun
	for _, agent := range selected {
		switch {
		case plan.wasRestartedByEarlierRun(agent, now):
			plan.resumed = append(plan.resumed, agent.Template)
			plan.finished = append(plan.finished, agent.Template)
		case !plan.needsRestart(agent):
			plan.addUpToDate(agent)
		case whyByHand(agent) != "":
			plan.LeftAlone.Add(byHandFinding(agent, whyByHand(agent)))
		case !plan.All && !isUnfinished(agent) && len(agent.Replaceable(agent.Stale())) == 0:
			plan.LeftAlone.Add(byHandFinding(agent, "only Pods that its own Pods made are outdated"))
		default:
			candidates = append(candidates, agent)
			dryRuns = append(dryRuns, agents.DryRunOf(agent.Template))
		}
	}

	send(dryRuns...)
	for i, tried := range dryRuns {
		plan.consider(candidates[i], tried)
	}
	// A rollout that an earlier run left stuck must end before more are begun.
	slices.SortStableFunc(plan.Steps, func(a, b Step) int { return cmp.Compare(a.rank(), b.rank()) })
	plan.LeftAlone = plan.LeftAlone.Sorted()
	return plan
}

func (p *Plan) addUpToDate(agent *agents.Agent) {
	p.UpToDate++
	if agent.Template == nil {
		return
	}
	if restartedAt, withAll := markOf(agent.Template); restartedAt != "" && !withAll {
		p.finished = append(p.finished, agent.Template)
	}
}

func (s Step) rank() int {
	if progressOf(s.Workload).done {
		return 1
	}
	return 0
}

func (p *Plan) needsRestart(agent *agents.Agent) bool {
	hasSidecars := func(pod agents.Pod) bool { return pod.Profile != "" }
	return len(agent.Stale()) > 0 || p.All && slices.ContainsFunc(agent.Pods, hasSidecars) || isUnfinished(agent)
}

// isUnfinished reports whether the workload's rollout is one that this command began, and has not ended.
// A workload with one Pod has no outdated one by then.
func isUnfinished(agent *agents.Agent) bool {
	return whyByHand(agent) == "" && wasBegunByUs(agent.Template) && !progressOf(agent.Template).done
}

// resumeWithin is how long a run with All can be continued. A later one is taken to be for another rotation.
const resumeWithin = 24 * time.Hour

func (p *Plan) wasRestartedByEarlierRun(agent *agents.Agent, now time.Time) bool {
	if !p.All || p.FromStart || len(agent.Stale()) > 0 || whyByHand(agent) != "" {
		return false
	}
	restartedAt, withAll := markOf(agent.Template)
	marked, err := time.Parse(time.RFC3339, restartedAt)
	return withAll && err == nil && now.Sub(marked) < resumeWithin && progressOf(agent.Template).done
}

// consider adds a step, unless the dry run shows that the restart would do harm.
func (p *Plan) consider(agent *agents.Agent, dryRun *cluster.DryRun) {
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
	p.Steps = append(p.Steps, Step{
		Workload:     agent.Template,
		Changes:      agent.Changes(),
		Underway:     isUnfinished(agent) && newPodsAreCurrent(agent),
		lost:         lost,
		getsSidecars: getsSidecars,
	})
}

// newPodsAreCurrent is false if the values have changed since the last restart, which then has to be repeated.
func newPodsAreCurrent(agent *agents.Agent) bool {
	return !slices.ContainsFunc(agent.Pods, func(pod agents.Pod) bool {
		return isOfTemplate(pod.Pod, agent.Template) && pod.State != agents.UpToDate
	})
}
