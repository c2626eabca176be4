package restart

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// fault is why a workload does not count as restarted.
type fault struct {
	cause string
	// advice is what to do before the next run.
	advice string
	// mayPass is true if it has to last for failureGrace.
	mayPass bool
	// inPod says how to look into the Pod that is the cause. It may be nil.
	inPod *finding.Finding
}

func (f *fault) findings(step Step, again string) finding.List {
	var found finding.List
	if f.inPod != nil {
		found.Add(*f.inPod)
	}
	remedy := finding.Remedy{Advice: f.advice + ". Then run this again", Command: again}
	found.Add(finding.New(codes.RolloutFailed, step.Subject(), f.cause).WithRemedy(remedy))
	return found
}

func deleted() *fault {
	return &fault{cause: "it was deleted during the run", advice: "if that was not meant, create it again"}
}

func unreadable(err error) *fault {
	return &fault{cause: "it cannot be read: " + err.Error(), advice: "remove that cause", mayPass: true}
}

func unpredictable(why finding.Finding) *fault {
	return &fault{cause: "whether its new Pods are up to date is not known: " + why.Message, advice: why.Fix}
}

func notInjected(pod *corev1.Pod) *fault {
	return &fault{
		cause:  "its new Pod " + pod.Name + " started without the sidecars",
		advice: "repair injection as helm kagenti doctor says",
	}
}

func notReplaced(pod *corev1.Pod) *fault {
	return &fault{
		cause: "its rollout has ended, and its old Pod " + pod.Name + " is still there",
		advice: "if Argo CD, Flux or kubectl rollout undo has reverted the annotation " + restartedAtAnnotation +
			" of its Pod template, keep that from happening. Otherwise delete that Pod",
	}
}

func outdatedAgain(agent *agents.Agent) *fault {
	cause := "its new Pod " + agent.Stale()[0] + " is not up to date"
	if pending := agent.Changes(); len(pending) > 0 {
		cause += " (" + pending[0].String() + ")"
	}
	return &fault{
		cause:  cause,
		advice: "the values or the workload have changed during the run, or the server had not loaded them. Wait until it has",
	}
}

func blocked(step Step, pod *corev1.Pod) *fault {
	wasReady := func(before agents.Pod) bool { return before.UID == pod.UID && workloads.IsReady(before.Pod) }
	return &fault{
		cause:   "its old Pod " + pod.Name + " is not ready, and a StatefulSet replaces no Pod until all are",
		advice:  "unless that Pod is only starting, delete it with " + finding.Kubectl(pod.Namespace, "delete", "pod", pod.Name),
		mayPass: slices.ContainsFunc(step.Pods, wasReady),
	}
}

// stuck is for a rollout that does not move on, although no Pod shows why.
func (p *Plan) stuck(watched *rollout, cause string) *fault {
	return &fault{cause: cause, advice: wayBack(watched, p.mayChangeValues(watched.Step)), mayPass: true}
}

func (p *Plan) failedPod(watched *rollout, inPod *finding.Finding) *fault {
	mayBeValues := p.mayChangeValues(watched.Step)
	if inPod.Code == codes.AppFailing && strings.Contains(inPod.Message, "cannot pull") {
		// The values reach an app's image only through a mirror.
		mayBeValues = slices.ContainsFunc(watched.Changes(), func(change changes.Change) bool {
			return strings.Contains(inPod.Message, "cannot pull "+change.New)
		})
	}
	return &fault{cause: inPod.Message, advice: wayBack(watched, mayBeValues), mayPass: true, inPod: inPod}
}

// mayChangeValues is false if the new Pods are known to get what the old ones had.
func (p *Plan) mayChangeValues(step Step) bool {
	// The old Pods of an earlier run may be gone, and only a run with All restarts without a change.
	isEarlierChange := step.Underway && !markOf(step.Template).withAll
	return len(step.Changes()) > 0 || isEarlierChange || p.cannotPredict
}

// wayBack does not offer kubectl rollout undo, because the sidecars come from the values and not from the template.
func wayBack(watched *rollout, mayBeValues bool) string {
	advice := "remove that cause"
	if mayBeValues {
		advice += ". If it is in the values, correct them, or go back to the old ones with helm rollback or a revert in Git"
	}
	if slices.ContainsFunc(watched.oldPods, workloads.IsReady) {
		advice += ". The old Pods that are left keep serving"
	} else {
		advice += ". No old Pod is left to serve"
	}
	isUnready := func(pod *corev1.Pod) bool { return !workloads.IsReady(pod) }
	if watched.Kind == "StatefulSet" && slices.ContainsFunc(watched.newPods, isUnready) {
		advice += ". Delete its Pod that is not ready, since a StatefulSet does not replace that"
	}
	return advice
}
