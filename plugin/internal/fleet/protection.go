package fleet

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Protection is the worst of that of its Pods and of its next Pod, since any Pod can be replaced at any time.
func (a *Agent) Protection() protection.Protection {
	current := a.CurrentProtection()
	if len(a.Pods) > 0 && (a.snapshot.ConfigIsUnknown || a.Refusal() != "") {
		return current
	}
	return current.Add(a.nextProtection()...)
}

// CurrentProtection is the worst of that of its Pods. It has no reason if there are none.
func (a *Agent) CurrentProtection() protection.Protection {
	var worst protection.Protection
	for _, pod := range a.Pods {
		withoutProxy := protection.NotInjected
		if pod.State == UpToDate {
			withoutProxy = a.whyNoProxy()
		}
		worst = worst.Add(protection.Of(pod.Pod, withoutProxy)...)
	}
	return worst
}

// ProtectionOf grades a Pod that the API server has made from the agent's template, as in a dry run.
func (a *Agent) ProtectionOf(admitted *corev1.Pod) protection.Protection {
	return protection.Of(admitted, a.whyNoProxy())
}

func (a *Agent) nextProtection() protection.Protection {
	switch {
	case a.Err != nil || a.snapshot.ConfigIsUnknown && !a.optsOut():
		return protection.Protection{protection.NotKnown}
	case a.Refusal() != "":
		return protection.Protection{protection.Refused}
	case !a.reachesWebhook():
		return a.ProtectionOf(a.Unmodified)
	case len(a.Pods) == 0 && a.snapshot.Unread[snapshot.SourceConfigurations] != nil:
		return a.ProtectionOf(a.Next).Add(protection.NotKnown)
	default:
		return a.ProtectionOf(a.Next)
	}
}

func (a *Agent) optsOut() bool {
	return a.Outcome == inject.Skipped && len(a.Reasons) > 0 && a.Reasons[0].Code == "opted-out"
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
	case inject.ExposureOf(a.Next).Proxy != nil:
		return protection.NotInjected
	default:
		return protection.NoProxy
	}
}

// NeedsProtection is false for a tool while tools get no sidecars, which is the default.
func (a *Agent) NeedsProtection() bool {
	return a.Type() != "tool" || a.Outcome != inject.Skipped && len(a.Status.Sidecars) > 0 || a.Outcome == inject.Refused
}
