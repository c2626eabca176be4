package agents

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// findAuthGaps leaves a refusal to the engine.
func (a *Agent) findAuthGaps() finding.List {
	next := a.nextProtection()
	subject := a.Subject()
	var found finding.List
	lacksProxy := next.Grade() == None && !next.Has(codes.PodsRejected)
	for _, link := range a.Request.Workload.Chain {
		for _, runtime := range a.fleet.Runtimes[workloads.Key{Namespace: a.Request.Namespace, Link: link}] {
			if !runtime.HasAuth() {
				continue
			}
			what := "the auth of AgentRuntime " + runtime.Name
			isWatched := slices.Contains(a.Request.Runtimes(link), runtime)
			if lacksProxy {
				found.Add(unenforced(what, subject, next[0].Cause, proxyFix(next[0], runtime)+"; or remove spec.auth"))
			} else if !isWatched {
				found.Add(unenforced(what, subject, "the webhook does not read its API group", "set rossoctl.enabled to true"))
			}
		}
	}
	isRequired := a.RequiresAuth()
	if len(found) == 0 && isRequired && lacksProxy {
		found.Add(unenforced("the auth that its Pods require", subject, next[0].Cause, proxyFix(next[0], a.Runtime())))
	}
	if len(found) > 0 || a.Rules() == nil || isRequired {
		return found
	}
	return finding.List{finding.New(codes.AuthNotRequired, subject,
		"a Pod that is created while its AgentRuntime is missing, as during an install, starts without the rules").
		WithFix("annotate the Pod template " + names.RequireAuthAnnotation + `: "true"`)}
}

// proxyFix says how to get the proxy. The AgentRuntime may be nil.
func proxyFix(reason Reason, runtime *v1alpha1.AgentRuntime) string {
	if reason.Code == codes.NotAnAgent && runtime != nil {
		return LabelFix(runtime)
	}
	return reason.Fix
}

// LabelFix says how the target of that AgentRuntime gets its type label.
func LabelFix(runtime *v1alpha1.AgentRuntime) string {
	if workloads.NamesOfRuntime(runtime) == workloads.RossoctlNames {
		return "check that Rossoctl's operator runs, since only it may add the type label"
	}
	return "label the Pod template " + names.TypeLabel + ": " + cmp.Or(runtime.Spec.Type, names.Agent)
}

func unenforced(what string, subject finding.Subject, cause, fix string) finding.Finding {
	return finding.New(codes.AuthUnenforced, subject, "nothing enforces "+what+", because "+cause).WithFix(fix)
}

// SeverityIfIgnored grades an AgentRuntime that has no effect. Whoever wrote its auth believes that callers are kept out.
func SeverityIfIgnored(runtimes ...*v1alpha1.AgentRuntime) finding.Severity {
	if slices.ContainsFunc(runtimes, (*v1alpha1.AgentRuntime).HasAuth) {
		return finding.Error
	}
	return finding.Warning
}

// RossoctlDisabled warns about a Pod that asks for AuthBridge only under the rossoctl names, while those are off.
// The webhook cannot warn about it, because the API server never sends it that Pod.
func (f *Fleet) RossoctlDisabled(pod *corev1.Pod, owners owner.Workload, subject finding.Subject) finding.List {
	if f.ReadsRossoctlNames() || workloads.KagentiNames.IsAgentOrTool(pod.Labels) || optsOut(pod) {
		return nil
	}
	request := f.describeRossoctlRequest(pod, owners)
	if request == "" {
		return nil
	}
	return finding.List{finding.New(codes.RossoctlDisabled, subject,
		"this webhook does not inject it: "+request+", and rossoctl.enabled is false").
		WithFix("turn off the injector of Rossoctl's operator if it runs, then set rossoctl.enabled to true")}
}

func optsOut(pod *corev1.Pod) bool {
	return pod.Labels[workloads.KagentiNames.InjectLabel] == names.Disabled || pod.Labels[workloads.RossoctlNames.InjectLabel] == names.Disabled
}

// describeRossoctlRequest says how the Pod asks for AuthBridge under the rossoctl names, or returns "".
func (f *Fleet) describeRossoctlRequest(pod *corev1.Pod, owners owner.Workload) string {
	if workloads.RossoctlNames.IsAgentOrTool(pod.Labels) {
		return "it is labelled " + workloads.RossoctlNames.TypeLabel
	}
	for _, link := range owners.Chain {
		runtimes := f.Runtimes.Under(workloads.RossoctlNames, workloads.Key{Namespace: pod.Namespace, Link: link})
		if len(runtimes) > 0 {
			return fmt.Sprintf("its AgentRuntime %s is in API group %s",
				owner.Oldest(runtimes).Name, workloads.RossoctlNames.RuntimeGroup)
		}
	}
	return ""
}

// RossoctlDisabled is that of the fleet, for the agent's next Pod.
func (a *Agent) RossoctlDisabled() finding.List {
	return a.fleet.RossoctlDisabled(a.Unmodified, a.Request.Workload, a.Subject())
}
