package protection

import (
	"cmp"
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// AuthFindings reports the auth, written or required, that does not reach the next Pod, or could miss a later one.
// next is that Pod's protection. It leaves a refusal to the engine.
func AuthFindings(engine *workloads.Engine, admission *workloads.Admission, next Protection, subject finding.Subject) finding.List {
	var found finding.List
	lacksProxy := next.Grade() == None && !next.Has(Refused.Code)
	for _, link := range admission.Request.Workload.Chain {
		for _, runtime := range engine.Runtimes[workloads.Key{Namespace: admission.Request.Namespace, Link: link}] {
			if !runtime.HasAuth() {
				continue
			}
			what := "the auth of AgentRuntime " + runtime.Name
			isWatched := slices.Contains(admission.Request.Runtimes(link), runtime)
			if lacksProxy {
				found.Add(unenforced(what, subject, next[0].Cause, proxyFix(next[0], runtime)+"; or remove spec.auth"))
			} else if !isWatched {
				found.Add(unenforced(what, subject, "the webhook does not read its API group", "set rossoctl.enabled to true"))
			}
		}
	}
	isRequired := engine.RequiresAuth(admission.Request.Pod.Metadata.Annotations)
	if len(found) == 0 && isRequired && lacksProxy {
		found.Add(unenforced("the auth that its Pods require", subject, next[0].Cause, proxyFix(next[0], admission.Runtime())))
	}
	if len(found) > 0 || admission.Rules() == nil || isRequired {
		return found
	}
	return finding.List{{
		Code:     codes.AuthNotRequired,
		Severity: finding.Warning,
		Subject:  subject,
		Message:  "a Pod that is created while its AgentRuntime is missing, as during an install, starts without the rules",
		Fix:      "annotate the Pod template " + names.RequireAuthAnnotation + `: "true"`,
	}}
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
	return finding.Finding{
		Code:     codes.AuthUnenforced,
		Severity: finding.Error,
		Subject:  subject,
		Message:  "nothing enforces " + what + ", because " + cause,
		Fix:      fix,
	}
}
