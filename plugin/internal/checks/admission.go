package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

var admissionCheck = Check{
	Title: "each agent's next Pod will be injected",
	needs: agentSources,
	run:   checkAdmission,
}

// checkAdmission finds the agents whose next Pod would miss the webhook, be refused, or draw a warning.
func checkAdmission(in *input) finding.List {
	var found finding.List
	for _, a := range in.agents() {
		found.Add(admissionFindings(a)...)
	}
	found.Add(unlabelledTargetFindings(in)...)
	return found
}

// unlabelledTargetFindings covers the workloads that Rossoctl's operator has yet to label, while its names are off.
func unlabelledTargetFindings(in *input) finding.List {
	if in.isUnread(snapshot.SourceUnwatchedRuntimes) {
		return finding.List{in.Skipped(snapshot.SourceUnwatchedRuntimes)}
	}
	var found finding.List
	for _, target := range in.Targets {
		if target != nil && !workloads.IsAgentOrTool(target.Pod.Labels) {
			found.Add(in.Engine.RossoctlDisabled(target.Pod, target.Chain(), target.Subject())...)
		}
	}
	return found
}

func admissionFindings(a *agent) finding.List {
	if a.err != nil {
		return finding.List{{
			Code:     finding.NotChecked,
			Severity: finding.Skipped,
			Subject:  finding.Subject{Object: "an agent"},
			Message:  a.err.Error(),
			Fix:      "report this as a bug",
		}}
	}
	if a.synthetic {
		return nil
	}
	if a.Outcome == inject.Skipped {
		return a.rossoctlDisabled
	}

	subject := a.Workload().Subject()
	if a.match.Answer == webhooks.No {
		return finding.List{{
			Code:     finding.AgentExcluded,
			Severity: finding.Warning,
			Subject:  subject,
			Message: "it is labelled for AuthBridge, and its new Pods will run without, because of the webhook's " +
				a.match.String(),
			Fix: includeAgentFix(a),
		}}
	}

	// checkRuntimeTargets reports a duplicate AgentRuntime, whether or not its target has Pods.
	found := finding.FromResult(a.Result, subject).Without([]finding.Code{finding.DuplicateRuntime})
	for i := range found {
		if found[i].Severity == finding.Error {
			found[i].Message = "its Pods are refused: " + found[i].Message
		}
	}
	// After a refusal, the controller's report would only repeat it.
	if a.Outcome != inject.Refused {
		found.Add(a.rejection...)
	}
	return found
}

// includeAgentFix says how to bring an agent within the webhook's selectors.
func includeAgentFix(a *agent) string {
	names := workloads.NamesOfPod(a.admitted.Labels)
	if a.match.Clause == names.NamespaceLabel+" in (true)" {
		return fmt.Sprintf("label its namespace, then restart it: kubectl label namespace %s %s=true --overwrite",
			a.Request.Namespace, names.NamespaceLabel)
	}
	return "move it to a namespace that the webhook selects, or widen the selectors; " +
		"to leave it out, label it " + names.InjectLabel + ": disabled"
}
