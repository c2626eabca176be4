package checks

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// These functions serve an app team, which may not read the server's configuration. They take from real Pods
// what the engine would otherwise predict.

// observe replaces the engine's answer with the agent's dry run or, failing that, with its newest Pod.
func (in *input) observe(a *agent) {
	asksForAuthBridge := a.Outcome != inject.Skipped
	a.Result = inject.Result{Outcome: inject.Skipped}
	a.Next = new(corev1.Pod)
	a.rossoctlDisabled = nil

	dryRun := in.dryRunOf(a)
	switch {
	case dryRun != nil:
		a.Next = dryRun.Admitted
		a.Warnings = parseWarnings(dryRun.Warnings)
	case len(a.Pods) > 0:
		a.Next = a.NewestPod()
	default:
		a.unobserved = asksForAuthBridge && !a.synthetic
	}

	status, isInjected := workloads.InjectedStatus(a.Next)
	if isInjected || asksForAuthBridge {
		a.Outcome = inject.Injected
	}
	a.Status = status
	a.needs = sidecar.Needs(a.Next)

	for i, running := range a.Pods {
		a.Pods[i].Changes = nil
		recorded, hasSidecars := workloads.InjectedStatus(running.Pod)
		switch {
		case !hasSidecars && a.Outcome == inject.Injected:
			a.Pods[i].State = fleet.NotInjected
		case dryRun != nil && recorded.Revision != status.Revision:
			a.Pods[i].State = fleet.Outdated
		default:
			a.Pods[i].State = fleet.UpToDate
		}
	}
}

// dryRunOf returns the admitted dry run of the agent's template, or nil.
// A copy of an existing Pod does not count, because it has its sidecars already.
func (in *input) dryRunOf(a *agent) *snapshot.DryRun {
	for i, dryRun := range in.AgentDryRuns {
		workload := dryRun.Workload
		isExample := workload == nil && a.synthetic
		isOwn := workload != nil && workload.Kind != "Pod" && workload.Top() == a.Workload()
		if dryRun.Admitted != nil && (isExample || isOwn) {
			return &in.AgentDryRuns[i]
		}
	}
	return nil
}

var noticeText = regexp.MustCompile(`(?s)^\[([a-z0-9-]+)\] (.*?)\. Fix: (.*)$`)

// parseWarnings picks the webhook's warnings from all those that the API server passed on.
func parseWarnings(warnings []string) []notice.Notice {
	var notices []notice.Notice
	for _, warning := range warnings {
		parts := noticeText.FindStringSubmatch(warning)
		if parts != nil && slices.Contains(codes.OfEngine, codes.Code(parts[1])) {
			notices = append(notices, notice.Notice{Code: codes.Code(parts[1]), Cause: parts[2], Fix: parts[3]})
		}
	}
	return notices
}

// unobservedAgents keeps a check from passing while it knows nothing of some agent's sidecars.
func (in *input) unobservedAgents() finding.List {
	var unobserved affectedAgents
	for _, a := range in.agents() {
		if a.unobserved {
			unobserved = append(unobserved, a)
		}
	}
	if len(unobserved) == 0 {
		return nil
	}
	f := notChecked(unobserved[0].subject(),
		"its sidecars are not known: it has no Pod, no dry run of it passed, "+
			"and the server's configuration could not be read",
		"get its Pods created, or run this as a user who may create Pods or read the install")
	return finding.List{f.WithAffected(unobserved.subjects())}
}

// observedAdmissionFindings reports an agent whose dry run came back without the proxy.
func observedAdmissionFindings(in *input, a *agent) finding.List {
	_, isInjected := workloads.InjectedStatus(a.Next)
	if isInjected || a.Outcome == inject.Skipped || in.dryRunOf(a) == nil {
		return nil
	}
	return finding.List{{
		Code:     codes.DryRunNotInjected,
		Severity: affectedAgents{a}.severity(),
		Subject:  a.subject(),
		Message:  "a dry run of an agent Pod came back without the proxy",
		Fix: "ask the cluster's administrator to run helm kagenti doctor; " +
			"the webhook may leave out this namespace or all tools, be turned off, or be failing open",
	}}
}
