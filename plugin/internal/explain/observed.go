package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// These steps look at what really happens, where the others predict it.

const dryRunStep = "dry run"

// explainDryRun says what the API server did with the workload's own Pod. That overrules the prediction.
func (e *explainer) explainDryRun() {
	predictsRefusal := e.Outcome == inject.Refused
	rejections := dryruns.RejectionsOf(e.fleet, e.workload)
	for _, f := range rejections {
		// The step for Pod Security has reported that already.
		if !predictsRefusal || f.Code != codes.PodSecurity {
			e.Findings.Add(f)
		}
	}

	if len(e.fleet.AgentDryRuns) == 0 {
		e.addStep(dryRunStep, Unknown, "no Pod was sent, because of --no-canary")
		e.explainController(rejections)
		return
	}
	dryRun := e.fleet.AgentDryRuns[0]
	switch {
	case dryRun.WasNotTried():
		e.addStep(dryRunStep, Unknown, "no Pod could be tried: "+dryRun.Rejection().Reason)
		e.explainController(rejections)
	case dryRun.Err != nil:
		e.Outcome = inject.Refused
		e.addStep(dryRunStep, Stop, "the API server rejects its Pod")
	default:
		e.explainAdmittedPod(dryRun.Admitted)
	}
}

// explainController falls back on the report of the workload's controller.
func (e *explainer) explainController(rejections finding.List) {
	if rejections.Has(finding.Error) {
		e.addStep("its controller", Stop, "it cannot create Pods")
	}
}

func (e *explainer) explainAdmittedPod(pod *corev1.Pod) {
	status, isInjected := workloads.InjectedStatus(pod)
	wasToBeInjected := e.Outcome == inject.Injected || e.Outcome == inject.Completed

	switch {
	case isInjected:
		sidecars := cmp.Or(strings.Join(status.Sidecars, ", "), "no sidecar")
		e.addStep(dryRunStep, Pass, "the API server admits its Pod, with "+sidecars)
		if e.Outcome == outcomeUnknown {
			e.Outcome = inject.Injected
		}
	case wasToBeInjected:
		e.Outcome = inject.Skipped
		e.addStep(dryRunStep, Stop, "the API server admits its Pod without the sidecars")
		e.Findings.Add(finding.New(codes.DryRunNotInjected, e.workload.Subject(),
			"its Pod ought to be injected, and came back without the sidecars").
			WithFix("run helm kagenti doctor, which tells a failed call from a webhook that removes them"))
	default:
		e.Outcome = inject.Skipped
		e.addStep(dryRunStep, Info, "the API server admits its Pod, without sidecars")
	}
}

// explainContainers says whether the workload's Pods run.
func (e *explainer) explainContainers() {
	own := e.ownPods(slices.Concat(e.fleet.Pods, e.fleet.FailedPods))
	started := 0
	for _, pod := range own {
		if pod.Status.Phase == corev1.PodRunning {
			started++
		}
	}

	failures := e.fleet.Failures(own)
	e.Findings.Add(failures...)
	switch {
	case len(failures) > 0:
		e.addStep("containers", Stop, "some do not run")
	case started > 0:
		e.addStep("containers", Pass, fmt.Sprintf("%d of %d Pods run", started, len(own)))
	}
}
