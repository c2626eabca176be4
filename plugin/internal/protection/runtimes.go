package protection

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// AuthFindings reports the AgentRuntimes whose auth does not reach the next Pod, or could miss a later one.
// next is that Pod's protection. It leaves a refusal to the engine.
func AuthFindings(engine *workloads.Engine, admission *workloads.Admission, next Protection, subject finding.Subject) finding.List {
	var found finding.List
	for _, link := range admission.Request.Workload.Chain {
		for _, runtime := range engine.Runtimes[workloads.Key{Namespace: admission.Request.Namespace, Link: link}] {
			if !runtime.HasAuth() {
				continue
			}
			isWatched := slices.Contains(admission.Request.Runtimes(link), runtime)
			if next.Grade() == None && !next.Has(Refused.Code) {
				found.Add(unenforced(runtime, subject, next[0].Cause, next[0].Fix+"; or remove spec.auth"))
			} else if !isWatched {
				found.Add(unenforced(runtime, subject, "the webhook does not read its API group", "set rossoctl.enabled to true"))
			}
		}
	}
	if len(found) > 0 || admission.Rules() == nil || engine.RequiresAuth(admission) {
		return found
	}
	return finding.List{{
		Code:     finding.AuthNotRequired,
		Severity: finding.Warning,
		Subject:  subject,
		Message:  "a Pod that is created while its AgentRuntime is missing, as during an install, starts without the rules",
		Fix:      "annotate the Pod template " + names.RequireAuthAnnotation + `: "true"`,
	}}
}

func unenforced(runtime *v1alpha1.AgentRuntime, subject finding.Subject, cause, fix string) finding.Finding {
	return finding.Finding{
		Code:     finding.AuthUnenforced,
		Severity: finding.Error,
		Subject:  subject,
		Message:  fmt.Sprintf("nothing enforces the auth of AgentRuntime %s, because %s", runtime.Name, cause),
		Fix:      fix,
	}
}
