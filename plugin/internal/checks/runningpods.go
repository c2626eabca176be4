package checks

import (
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
			found.Add(finding.NotChecked, finding.Skipped, releaseSubject(in), "use the plugin of the chart's version",
				"whether Pods are outdated: the chart is %s and the plugin %s", in.Install.Version, in.Version)
		}
		for _, a := range in.agents() {
			if a.err != nil || a.selected.Verdict == webhooks.No {
				continue
			}
			names := map[workloads.Freshness][]string{}
			for _, pod := range a.running {
				freshness := workloads.FreshnessOf(pod.Pod, pod.Result)
				names[freshness] = append(names[freshness], pod.Name)
			}
			if pods := names[workloads.NotInjected]; len(pods) > 0 {
				found.Add(finding.PodsNotInjected, finding.Error, a.Workload().Subject(), workloads.Restart(a.Workload(), pods),
					"%d of its %d Pods lack AuthBridge: %s", len(pods), len(a.running), some(pods))
			}
			if pods := names[workloads.Outdated]; len(pods) > 0 && sameEngine {
				found.Add(finding.PodsOutdated, finding.Warning, a.Workload().Subject(), workloads.Restart(a.Workload(), pods),
					"%d of its %d Pods run an earlier configuration: %s", len(pods), len(a.running), some(pods))
			}
		}
	},
}
