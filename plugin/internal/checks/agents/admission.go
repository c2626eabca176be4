package agents

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var admissionCheck = checks.Check{
	Name:  "agent-admission",
	Title: "Injection of each agent's next Pod",
	Needs: checks.AgentSources,
	AlsoReads: []cluster.Source{
		cluster.SourceConfigurations,
		cluster.SourceTargets,
		cluster.SourceEvents,
		cluster.SourceBlocked,
		cluster.SourceLimitRanges,
	},
	WhyNoEvidence: noAgentToInject,
	Run:           checkAdmission,
}

// checkAdmission finds the agents whose next Pod would miss the webhook, be rejected, or draw a warning.
func checkAdmission(in *checks.Input) finding.List {
	var found finding.List
	for _, a := range in.WithExamples() {
		found.Add(admissionFindings(a)...)
		if in.ConfigIsUnknown {
			found.Add(observedAdmissionFindings(a)...)
		}
	}
	found.Add(unlabelledTargetFindings(in)...)
	found.Add(noInjectorFindings(in)...)
	if in.ConfigIsUnknown && in.Install != nil {
		// The checks of one namespace do not include valuesCheck.
		found.Add(in.ConfigFindings()...)
	}

	found.Add(dryruns.LimitRanges(in)...)
	found.Add(dryruns.PodSecurity(in)...)
	for _, rejected := range dryruns.Rejections(in) {
		if rejected.StopsAgents {
			found.Add(rejected.Finding)
		}
	}
	if len(in.AgentNamespaces()) > 0 {
		found.Add(dryruns.DryRunGaps(in)...)
	}
	found.Add(in.UnobservedAgents()...)
	return found.Sorted()
}

// agentsToInject returns the real agents that ask for AuthBridge.
func agentsToInject(in *checks.Input) checks.Affected {
	return slices.DeleteFunc(slices.Clone(in.WithExamples()), func(a *agents.Agent) bool {
		return a.IsExample || a.Err != nil || a.Outcome == inject.Skipped
	})
}

func noAgentToInject(in *checks.Input) string {
	switch {
	case len(agentsToInject(in)) == 0:
		return "no workload asks for sidecars"
	case in.ConfigIsUnknown:
		return ""
	case in.Install == nil:
		return "the chart is not installed"
	case in.Install.Webhook == nil:
		return "the webhook is not registered"
	default:
		return checks.UnlessFound(!dryruns.SomeDryRunLacksSidecars(in), "a dry-run Pod came back without its sidecars")
	}
}

// noInjectorFindings covers agents in a cluster without the chart. If some were injected, it has been uninstalled.
func noInjectorFindings(in *checks.Input) finding.List {
	all := slices.DeleteFunc(agentsToInject(in), func(a *agents.Agent) bool { return a.Match.Answer == webhooks.No })
	injects := func(w *cluster.Webhook) bool { return w.InjectorKind() != cluster.NotAnInjector && !w.InjectionIsOff }
	if in.MayBeInstalled() || len(all) == 0 || slices.ContainsFunc(in.Webhooks, injects) {
		return nil
	}

	f := finding.New(codes.NoInjector, all[0].Subject(),
		"nothing injects the proxy, so the Pods of "+all.String()+" start without it").
		WithSeverity(finding.Warning).
		WithFix("install the chart, and restart the agents whose Pods were made without it")
	hasStatus := func(pod *corev1.Pod) bool { return pod.Annotations[names.StatusAnnotation] != "" }
	if slices.ContainsFunc(in.Pods, hasStatus) {
		f.Severity = finding.Error
		f.Message = "the chart that injected the existing Pods is gone, so the next Pods of " + all.String() +
			" start without the proxy"
	}
	return finding.List{f.WithAffected(all.Subjects())}
}

// unlabelledTargetFindings covers the workloads that Rossoctl's operator has yet to label, while its names are off.
func unlabelledTargetFindings(in *checks.Input) finding.List {
	if in.IsUnread(cluster.SourceUnwatchedRuntimes) {
		return finding.List{in.Skipped(cluster.SourceUnwatchedRuntimes)}
	}
	var found finding.List
	for _, target := range in.Targets {
		if target != nil && !workloads.IsAgentOrTool(target.Pod.Labels) {
			found.Add(in.RossoctlDisabled(target.Pod, target.Chain(), target.Subject())...)
		}
	}
	return found
}

func admissionFindings(a *agents.Agent) finding.List {
	if a.Err != nil {
		return finding.List{finding.New(codes.NotChecked, finding.Subject{Object: "an agent"}, a.Err.Error()).
			WithFix("report this as a bug")}
	}
	if a.IsExample {
		return nil
	}
	if a.Outcome == inject.Skipped {
		return a.RossoctlDisabled()
	}

	subject := a.Subject()
	if a.Match.Answer == webhooks.No {
		return finding.List{excludedFinding(a)}
	}

	// checkRuntimeTargets reports a duplicate AgentRuntime, whether or not its target has Pods.
	found := a.WithRecordedWarnings(finding.FromResult(a.Result, subject)).Without([]codes.Code{codes.DuplicateRuntime})
	for i := range found {
		if found[i].Severity == finding.Error {
			found[i].Message = "its Pods are refused: " + found[i].Message
		}
	}
	return found
}

func excludedFinding(a *agents.Agent) finding.Finding {
	f := finding.New(codes.AgentExcluded, a.Subject(),
		"it is labelled for the proxy, but its new Pods get no sidecars because of the webhook's "+
			a.Match.String())
	return f.WithRemedy(includeAgentFix(a))
}

// includeAgentFix says how to bring an agent within the webhook's selectors.
func includeAgentFix(a *agents.Agent) finding.Remedy {
	platform := workloads.NamesOfPod(a.Next.Labels)
	if a.Match.Clause == platform.NamespaceLabel+" in (true)" {
		return finding.Remedy{
			Advice:  "label its namespace, then restart it",
			Command: finding.Kubectl("", "label", "namespace", a.Namespace, platform.NamespaceLabel+"=true", "--overwrite"),
		}
	}
	return finding.Remedy{
		Advice: "move it to a namespace that the webhook selects, or widen the selectors; " +
			"to leave it out, label it " + platform.InjectLabel + ": disabled",
	}
}

// observedAdmissionFindings reports an agent whose dry run came back without the proxy.
func observedAdmissionFindings(a *agents.Agent) finding.List {
	_, isInjected := workloads.InjectedStatus(a.Next.Pod)
	if isInjected || a.Outcome == inject.Skipped || a.DryRun == nil {
		return nil
	}
	return finding.List{finding.New(codes.DryRunNotInjected, a.Subject(),
		"a dry run of an agent Pod came back without the proxy").
		WithSeverity(checks.Affected{a}.Severity()).
		WithFix("ask the cluster's administrator to run helm kagenti doctor; " +
			"the webhook may leave out this namespace or all tools, be turned off, or be failing open")}
}
