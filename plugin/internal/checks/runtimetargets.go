package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

var runtimeTargets = Check{
	Title: "each AgentRuntime has a labelled workload to itself",
	needs: needs(snapshot.SourceRuntimes, snapshot.SourceAgents, snapshot.SourceTargets),
	run: func(in *input, found *finding.List) {
		for target, claims := range in.Engine.Runtimes {
			claims = slices.SortedFunc(slices.Values(claims), func(a, b *v1alpha1.AgentRuntime) int {
				return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
			})
			for _, loser := range claims[1:] {
				found.Add(finding.Finding{
					Code:     finding.DuplicateRuntime,
					Severity: finding.Warning,
					Subject:  finding.About("AgentRuntime", target.Namespace, loser.Name),
					Message:  fmt.Sprintf("it is ignored, because the older %s also targets %s", claims[0].Name, target.Link),
					Fix:      fmt.Sprintf("merge the two, then: kubectl -n %s delete agentruntime %s", target.Namespace, loser.Name),
				})
			}
			about := finding.About("AgentRuntime", target.Namespace, claims[0].Name)
			switch w, exists := in.Targets[target]; {
			case !exists:
				found.Add(finding.Finding{
					Code:     finding.TargetMissing,
					Severity: finding.Warning,
					Subject:  about,
					Message:  fmt.Sprintf("its target %s, in API group %q, does not exist", target.Link, target.Group),
					Fix:      "correct the apiVersion, kind and name in targetRef, or create the workload",
				})
			case w != nil && !workloads.Labelled(w.Pod.Labels):
				found.Add(finding.Finding{
					Code:     finding.TargetUnlabelled,
					Severity: finding.Warning,
					Subject:  about,
					Message:  fmt.Sprintf("the Pods of %s have no %s label, so they are not injected", target.Link, workloads.TypeLabel),
					Fix:      label(w, cmp.Or(claims[0].Spec.Type, "agent")),
				})
			}
		}
	},
}

func label(w *workloads.Workload, kind string) string {
	const advice = "let kagenti-operator label it, or add the label to its Pod template"
	if w.Kind == "Pod" || w.Kind == "Job" || kind != "agent" && kind != "tool" {
		return advice // those cannot be changed in place
	}
	patch := fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, workloads.TypeLabel, kind)
	for _, key := range slices.Backward(w.TemplatePath) {
		patch = fmt.Sprintf(`{%q:%s}`, key, patch)
	}
	return fmt.Sprintf("%s: kubectl -n %s patch %s.%s %s --type=merge -p '%s'", advice, w.Namespace, strings.ToLower(w.Kind), w.Group, w.Name, patch)
}
