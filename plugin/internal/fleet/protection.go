package fleet

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Protection is the worst of that of its Pods and of its next Pod, since any Pod can be replaced at any time.
func (a *Agent) Protection() protection.Protection {
	current := a.worstOf(a.Pods).Add(a.ruleReasons()...)
	if len(a.Pods) > 0 && (a.snapshot.ConfigIsUnknown || a.Refusal() != "") {
		return current
	}
	return current.Add(a.nextProtection()...)
}

// LostWith returns the protection that the workload would lose if that Pod replaced its own.
func (a *Agent) LostWith(admitted *corev1.Pod) protection.Protection {
	own := a.ownPods()
	if len(own) == 0 {
		return nil
	}
	return a.protectionOf(admitted).LostSince(a.worstOf(own)).Add(a.moreCallersWith(admitted)...)
}

// worstOf has no reason if there are no Pods.
func (a *Agent) worstOf(pods []Pod) protection.Protection {
	var worst protection.Protection
	for _, pod := range pods {
		withoutProxy := protection.NotInjected
		if pod.State == UpToDate {
			withoutProxy = cmp.Or(pod.source, a).whyNoProxy()
		}
		worst = worst.Add(protection.Of(pod.Pod, withoutProxy)...)
	}
	return worst
}

// protectionOf grades a Pod that the API server has made from the agent's template, as in a dry run.
func (a *Agent) protectionOf(admitted *corev1.Pod) protection.Protection {
	return protection.Of(admitted, a.whyNoProxy())
}

func (a *Agent) nextProtection() protection.Protection {
	isLeftOut := a.IsSkippedFor(codes.OptedOut) || a.IsSkippedFor(codes.NotAnAgent)
	switch {
	case a.Err != nil || a.snapshot.ConfigIsUnknown && !isLeftOut && a.NeedsProtection():
		return protection.Protection{protection.NotKnown}
	case a.Refusal() != "":
		return protection.Protection{protection.Refused}
	case !a.reachesWebhook():
		return a.protectionOf(a.Unmodified)
	case len(a.Pods) == 0 && a.snapshot.Unread[snapshot.SourceConfigurations] != nil:
		return a.protectionOf(a.Next).Add(protection.NotKnown)
	default:
		return a.protectionOf(a.Next)
	}
}

// whyNoProxy is the reason to give if the agent's next Pod has none.
func (a *Agent) whyNoProxy() protection.Reason {
	switch {
	case a.Outcome == inject.Skipped && len(a.Reasons) > 0:
		return protection.ForSkip(a.Reasons[0])
	case a.hasNoInjector():
		return protection.NoInjector
	case a.Match.Answer == webhooks.No:
		return protection.Excluded
	case sidecar.ExposureOf(a.Next).Proxy != nil:
		return protection.NotInjected
	default:
		return protection.NoProxy
	}
}

// NeedsProtection is false only for a tool while featureGates.injectTools is off, unless it requires auth.
func (a *Agent) NeedsProtection() bool {
	return !a.IsSkippedFor(codes.ToolsDisabled) || a.requiresAuth()
}

func (a *Agent) requiresAuth() bool {
	return a.snapshot.Engine.RequiresAuth(a.Unmodified.Annotations)
}
