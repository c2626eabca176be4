package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var runningPodsCheck = Check{
	Title:   "existing Pods have the current sidecars",
	needs:   agentSources,
	applies: mayBeInstalled,
	run:     checkRunningPods,
}

// checkRunningPods finds the agents that need a restart, because their Pods lack AuthBridge
// or were injected under an earlier configuration.
func checkRunningPods(in *input) finding.List {
	var found finding.List
	// Another version's engine may write other sidecars from the same configuration.
	if !in.serverHasOurVersion() {
		found.Add(finding.Finding{
			Code:     finding.NotChecked,
			Severity: finding.Skipped,
			Subject:  releaseSubject(in),
			Message: fmt.Sprintf("whether Pods are outdated: the chart is %s and the plugin %s",
				in.Install.Version, in.Version),
			Fix: "use the plugin of the chart's version",
		})
	}
	for _, a := range in.agents() {
		if len(a.running) > 0 {
			// This is the same finding as in checkAdmission, so that neither check passes.
			found.Add(a.rossoctlDisabled...)
		}
		if a.err == nil && a.match.Answer != webhooks.No {
			found.Add(runningPodFindings(in, a)...)
		}
	}
	return found
}

func runningPodFindings(in *input, a *agent) finding.List {
	podNames := map[workloads.InjectionState][]string{}
	for _, running := range a.running {
		freshness := workloads.InjectionStateOf(running.pod, running.result)
		podNames[freshness] = append(podNames[freshness], running.pod.Name)
	}

	var found finding.List
	notInjected := podNames[workloads.NotInjected]
	if len(notInjected) > 0 {
		found.Add(finding.Finding{
			Code:     finding.PodsNotInjected,
			Severity: finding.Error,
			Subject:  a.Workload().Subject(),
			Message: fmt.Sprintf("%d of its %d Pods lack AuthBridge: %s",
				len(notInjected), len(a.running), summarize(notInjected)),
			Fix: workloads.RestartFix(a.Workload(), notInjected),
		})
	}
	outdated := podNames[workloads.Outdated]
	if len(outdated) > 0 && in.serverHasOurVersion() {
		found.Add(finding.Finding{
			Code:     finding.PodsOutdated,
			Severity: finding.Warning,
			Subject:  a.Workload().Subject(),
			Message: fmt.Sprintf("%d of its %d Pods run an earlier configuration: %s",
				len(outdated), len(a.running), summarize(outdated)),
			Fix: workloads.RestartFix(a.Workload(), outdated),
		})
	}
	return found
}
