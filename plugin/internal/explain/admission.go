package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// gateCodes are the reasons for a skip that a feature gate decides. The Pod decides the others.
var gateCodes = []codes.Code{codes.InjectionDisabled, codes.ToolsDisabled}

// explainGatesAndLabels adds the two steps at which the engine may skip the Pod.
func (e *explainer) explainGatesAndLabels(result inject.Result) {
	gates := Step{Name: "gates", Verdict: Pass, Detail: "injection is on"}
	labels := Step{Name: "labels", Verdict: Pass, Detail: e.describeTypeLabels()}

	if result.Outcome == inject.Skipped {
		reason := result.Reasons[0]
		stopped := &labels
		if slices.Contains(gateCodes, reason.Code) {
			stopped = &gates
		}
		stopped.Verdict = Stop
		stopped.Detail = reason.String()
	}
	e.Steps = append(e.Steps, gates, labels)
}

// describeTypeLabels gives the value of each type label that the Pod has and the server reads.
func (e *explainer) describeTypeLabels() string {
	var descriptions []string
	for _, platform := range workloads.AllNames {
		value := e.workload.Pod.Labels[platform.TypeLabel]
		isRead := platform == workloads.KagentiNames || e.snapshot.Engine.ReadsRossoctlNames()
		if value != "" && isRead {
			descriptions = append(descriptions, platform.TypeLabel+" is "+value)
		}
	}
	return cmp.Or(strings.Join(descriptions, ", "), names.TypeLabel+" is not set")
}

// explainOwnerChain lists the owners from the lowest to the top controller.
func (e *explainer) explainOwnerChain(owners owner.Workload) {
	var names []string
	for _, link := range slices.Backward(owners.Chain) {
		names = append(names, link.String())
	}
	e.addStep("owner chain", Info, strings.Join(names, " -> "))
}

// explainRuntime says which AgentRuntime applies to the Pod.
func (e *explainer) explainRuntime(admission workloads.Admission) {
	const step = "AgentRuntime"
	if e.snapshot.Unread[snapshot.SourceRuntimes] != nil {
		e.addStep(step, Unknown, "they could not be read")
		return
	}
	detail := describeRuntime(admission.Request) + e.describeUnwatchedRuntimes(admission.Request.Workload)
	if admission.Status.AgentRuntime == "" {
		detail += describeSimilarTargets(e.snapshot.Engine.Runtimes, admission.Workload())
	}
	e.addStep(step, Info, detail)
}

// describeRuntime names the AgentRuntime of the highest owner that has one.
// It does not read the result, which names none for a Pod that is skipped or refused.
func describeRuntime(request inject.Request) string {
	for _, link := range request.Workload.Chain {
		candidates := request.Runtimes(link)
		if len(candidates) > 0 {
			return owner.Oldest(candidates).Name + ", which targets " + link.String()
		}
	}
	return "none targets it, so the defaults apply"
}

// describeUnwatchedRuntimes names Rossoctl's AgentRuntimes for these owners, while the server does not read them.
func (e *explainer) describeUnwatchedRuntimes(owners owner.Workload) string {
	engine := e.snapshot.Engine
	if engine.ReadsRossoctlNames() {
		return ""
	}
	var description strings.Builder
	for _, link := range owners.Chain {
		target := workloads.Key{Namespace: e.workload.Namespace, Link: link}
		for _, runtime := range engine.Runtimes.Under(workloads.RossoctlNames, target) {
			fmt.Fprintf(&description, "; %s of %s is not read without rossoctl.enabled",
				runtime.Name, workloads.RossoctlNames.RuntimeGroup)
		}
	}
	return description.String()
}

// describeSimilarTargets points out the AgentRuntimes that target another object with the
// workload's name, because a wrong kind or apiVersion in targetRef is easy to overlook.
func describeSimilarTargets(runtimes workloads.Runtimes, workload workloads.Key) string {
	var description strings.Builder
	for target, candidates := range runtimes {
		if target.Name == workload.Name && target != workload {
			runtime := owner.Oldest(candidates)
			fmt.Fprintf(&description, "; %s targets %s in API group %q", runtime.Name, target.Link, target.Group)
		}
	}
	return description.String()
}

// explainSidecars says which sidecars the Pod gets, and reports the engine's refusals and warnings.
func (e *explainer) explainSidecars(result inject.Result) {
	e.Findings.Add(finding.FromResult(result, e.workload.Subject())...)
	if result.Outcome == inject.Refused {
		e.addStep("sidecars", Stop, "the Pod cannot have them")
		return
	}
	sidecars := strings.Join(result.Status.Sidecars, ", ")
	e.addStep("sidecars", Pass, cmp.Or(sidecars, "none"))
}

// explainPodSecurity applies the level of the namespace to the injected Pod.
func (e *explainer) explainPodSecurity(admission workloads.Admission) error {
	_, pod, err := admission.Admitted()
	if err != nil {
		return err
	}
	if admission.Outcome == inject.Refused {
		return nil
	}

	namespaceLabels := e.snapshot.Namespaces[e.workload.Namespace]
	violations := workloads.PodSecurityViolations(namespaceLabels, pod)
	if violations != "" {
		e.Outcome = inject.Refused
		e.addStep("Pod Security", Stop, "the namespace enforces "+namespaceLabels[workloads.EnforceLabel])
		e.Findings.Add(finding.Finding{
			Code:     codes.PodSecurity,
			Severity: finding.Error,
			Subject:  e.workload.Subject(),
			Message:  violations,
			Fix:      workloads.PodSecurityFix(pod),
		})
	}
	return nil
}
