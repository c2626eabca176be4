package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var runningPods = Check{
	Title:   "existing Pods have the current sidecars",
	needs:   agentSources,
	applies: installed,
	run: func(in *input, found *finding.List) {
		// Another version's engine may write other sidecars from the same configuration.
		sameEngine := in.Install.Version == in.Version
		if !sameEngine {
			found.Add(finding.Finding{
				Code:     finding.NotChecked,
				Severity: finding.Skipped,
				Subject:  releaseSubject(in),
				Message:  fmt.Sprintf("whether Pods are outdated: the chart is %s and the plugin %s", in.Install.Version, in.Version),
				Fix:      "use the plugin of the chart's version",
			})
		}
		for _, a := range in.agents() {
			if a.err != nil || a.selected.Answer == webhooks.No {
				continue
			}
			names := map[workloads.Freshness][]string{}
			for _, pod := range a.running {
				freshness := workloads.FreshnessOf(pod.Pod, pod.Result)
				names[freshness] = append(names[freshness], pod.Name)
			}
			if pods := names[workloads.NotInjected]; len(pods) > 0 {
				found.Add(finding.Finding{
					Code:     finding.PodsNotInjected,
					Severity: finding.Error,
					Subject:  a.Workload().Subject(),
					Message:  fmt.Sprintf("%d of its %d Pods lack AuthBridge: %s", len(pods), len(a.running), some(pods)),
					Fix:      workloads.Restart(a.Workload(), pods),
				})
			}
			if pods := names[workloads.Outdated]; len(pods) > 0 && sameEngine {
				found.Add(finding.Finding{
					Code:     finding.PodsOutdated,
					Severity: finding.Warning,
					Subject:  a.Workload().Subject(),
					Message:  fmt.Sprintf("%d of its %d Pods run an earlier configuration: %s", len(pods), len(a.running), some(pods)),
					Fix:      workloads.Restart(a.Workload(), pods),
				})
			}
		}
	},
}
