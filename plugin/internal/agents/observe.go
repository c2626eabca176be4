package agents

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// These functions serve an app team, which may not read the server's configuration. They take from real Pods
// what the engine would otherwise predict.

// observe replaces the engine's answer with the agent's dry run or, failing that, with its newest Pod.
func (a *Agent) observe() {
	asksForProxy := a.Outcome != inject.Skipped
	a.Result = inject.Result{Outcome: inject.Skipped, Reasons: a.Reasons}
	a.DryRun = a.findDryRun()
	next := new(corev1.Pod)
	switch {
	case a.DryRun != nil:
		next = a.DryRun.Admitted
		a.Warnings = parseWarnings(a.DryRun.Warnings)
	case len(a.Pods) > 0:
		next = a.NewestPod()
	default:
		a.IsUnobserved = asksForProxy && !a.IsExample
	}
	a.Next = NewPod(next)
	a.Next.Protection = a.gradePod(a.Next, a.withoutProxy)
	a.PodSecurity = PodSecurityViolations(a.fleet.Namespaces[a.Namespace], next)

	status, isInjected := workloads.InjectedStatus(next)
	if isInjected || asksForProxy {
		a.Outcome = inject.Injected
	}
	a.Status = status
	for i, running := range a.Pods {
		a.Pods[i].Changes = nil
		recorded, hasSidecars := workloads.InjectedStatus(running.Pod)
		switch {
		case !hasSidecars && a.Outcome == inject.Injected:
			a.Pods[i].State = NotInjected
		case a.DryRun != nil && recorded.Revision != status.Revision:
			a.Pods[i].State = Outdated
		default:
			a.Pods[i].State = UpToDate
		}
	}
}

// findDryRun returns the admitted dry run of the agent's template, or nil.
// A copy of an existing Pod does not count, because it has its sidecars already.
func (a *Agent) findDryRun() *cluster.DryRun {
	for _, dryRun := range a.fleet.AgentDryRuns {
		workload := dryRun.Workload
		isExample := workload == nil && a.IsExample
		isOwn := workload != nil && !workload.IsPod() && workload.Top() == a.Key
		if dryRun.Admitted != nil && (isExample || isOwn) {
			return dryRun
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
		if parts != nil && codes.IsFromWebhook(codes.Code(parts[1])) {
			notices = append(notices, notice.Notice{Code: codes.Code(parts[1]), Cause: parts[2], Fix: parts[3]})
		}
	}
	return notices
}
