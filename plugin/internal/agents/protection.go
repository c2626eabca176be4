package agents

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// gradePod grades a Pod by its spec. withoutProxy is the reason if it has no proxy.
func (a *Agent) gradePod(p Pod, withoutProxy Reason) Protection {
	exposure := p.Exposure
	if exposure.HasRetiredProxy {
		return Protection{ReasonFor(codes.RetiredSidecars)}
	}
	if exposure.Proxy == nil {
		return Protection{withoutProxy}
	}

	var holes Protection
	if exposure.UncheckedMesh != "" {
		holes = append(holes, ReasonFor(codes.MeshUnchecked).With(exposure.UncheckedMesh))
	}
	if len(exposure.ExcludedPorts) > 0 {
		hole := ReasonFor(codes.PortExcluded).With(strings.Join(exposure.ExcludedPorts, ", "))
		hole.appPorts = strings.Join(exposure.ExcludedAppPorts, ", ")
		holes = append(holes, hole)
	}
	if len(exposure.OpenPorts) > 0 {
		holes = append(holes, ReasonFor(codes.PortUnprotected).With(strings.Join(exposure.OpenPorts, ", ")))
	}
	if exposure.OpensEveryPath {
		holes = append(holes, ReasonFor(codes.BypassAll))
	} else if open := slices.DeleteFunc(slices.Clone(exposure.OpenPaths), isPublicPath); len(open) > 0 {
		holes = append(holes, ReasonFor(codes.PathsOpen).With(strings.Join(open, ", ")))
	}
	if shared := a.sharedAudiences(p); len(shared) > 0 {
		holes = append(holes, ReasonFor(codes.AudienceShared).With(strings.Join(shared, ", ")))
	}
	if exposure.MovedPort != 0 {
		holes = append(holes, ReasonFor(codes.PortCaptureUnproved))
	}
	if exposure.Profile == names.ProxySidecarProfile {
		holes = append(holes, ReasonFor(codes.DottedPathsOpen), ReasonFor(codes.KeysNeverRefreshed))
	}
	return holes
}

// sharedAudiences returns those of the Pod's audiences that another workload accepts too.
func (a *Agent) sharedAudiences(p Pod) []string {
	isOwn := func(target workloads.Key) bool {
		return target.Namespace == a.Namespace && slices.Contains(a.Request.Workload.Chain, target.Link)
	}
	var shared []string
	for _, audience := range p.Access.Audiences {
		targets := a.fleet.audienceTargets()[audience]
		if slices.ContainsFunc(targets, func(target workloads.Key) bool { return !isOwn(target) }) {
			shared = append(shared, audience)
			continue
		}
		isNamedForIt := len(targets) > 0 || audience == p.Access.ownAudience || audience == a.Namespace+"/"+a.Name
		// What no AgentRuntime gives a new Pod comes from the values, which give it to every agent that they select.
		isOfValues := audience == p.Access.mainAudience || a.Next.Access != nil && slices.Contains(a.Next.Access.Audiences, audience)
		if isOfValues && !isNamedForIt {
			shared = append(shared, audience)
		}
	}
	return shared
}

// findAudienceTargets maps an audience to the workloads that have it as their own, or from their AgentRuntime.
func (f *Fleet) findAudienceTargets() map[string][]workloads.Key {
	targets := map[string][]workloads.Key{}
	for _, workload := range f.Workloads {
		top := workload.Top()
		audience := top.Namespace + "/" + top.Name
		targets[audience] = append(targets[audience], top)
	}
	for target := range f.Runtimes {
		for _, runtime := range f.WatchedRuntimes(target) {
			audiences := ptr.Deref(runtime.Spec.Identity.AllowedAudiences, nil)
			if auth := runtime.Spec.Auth; auth != nil && auth.Inbound != nil {
				audiences = slices.Concat(audiences, auth.Inbound.Audiences, []string{auth.Inbound.PublicURL})
			}
			for _, audience := range audiences {
				targets[audience] = append(targets[audience], target)
			}
		}
	}
	return targets
}

// isPublicPath reports whether a pattern opens only what is for health, discovery or metrics.
func isPublicPath(pattern string) bool {
	usual := []string{"/healthz", "/readyz", "/livez", "/health", "/ready", "/live", "/metrics"}
	return slices.Contains(usual, pattern) || strings.HasPrefix(pattern, "/.well-known/")
}

// grade sets the protection of each of its Pods, and returns that of the workload.
func (a *Agent) grade() Protection {
	var worst Protection
	for i := range a.Pods {
		pod := &a.Pods[i]
		withoutProxy := ReasonFor(codes.PodsNotInjected)
		if pod.State == UpToDate {
			withoutProxy = cmp.Or(pod.source, a).withoutProxy
		}
		pod.Protection = a.gradePod(*pod, withoutProxy)
		if pod.isEdited {
			pod.Protection = pod.Protection.Add(ReasonFor(codes.PodEdited))
		}
		worst = worst.Add(pod.Protection...)
	}
	worst = worst.Add(a.ruleReasons()...)
	if len(a.Pods) > 0 && (a.fleet.ConfigIsUnknown || a.Refusal() != "") {
		return worst
	}
	return worst.Add(a.nextProtection()...)
}

func (a *Agent) nextProtection() Protection {
	isLeftOut := a.IsSkippedFor(codes.OptedOut) || a.IsSkippedFor(codes.NotAnAgent)
	switch {
	case a.Err != nil || a.fleet.ConfigIsUnknown && !isLeftOut && a.NeedsProtection():
		return Protection{ReasonFor(codes.NotChecked)}
	case a.Refusal() != "":
		return Protection{ReasonFor(codes.PodsRejected)}
	case a.fleet.hasNoInjector():
		return a.gradePod(NewPod(a.Unmodified), a.withoutProxy)
	case a.reachesWebhook() && len(a.Pods) == 0 && a.fleet.Unread[cluster.SourceConfigurations] != nil:
		return a.Next.Protection.Add(ReasonFor(codes.NotChecked))
	default:
		return a.Next.Protection
	}
}

func (a *Agent) whyNoProxy() Reason {
	switch {
	case a.Outcome == inject.Skipped && len(a.Reasons) > 0:
		return reasonForSkip(a.Reasons[0])
	case !a.fleet.Live && a.Match.Answer == webhooks.No:
		return reasonForSkip(a.exclusion())
	case a.fleet.hasNoInjector():
		return ReasonFor(codes.NoInjector)
	case a.Match.Answer == webhooks.No:
		return ReasonFor(codes.AgentExcluded)
	case a.Next.Exposure.Proxy != nil:
		return ReasonFor(codes.PodsNotInjected)
	default:
		return ReasonFor(codes.NoProxy)
	}
}

// LostWith returns the protection that the workload would lose if that Pod, as from a dry run, replaced its own.
func (a *Agent) LostWith(admitted *corev1.Pod) Protection {
	next := NewPod(admitted)
	next.Protection = a.gradePod(next, a.withoutProxy)
	return next.LostSince(a.ownPods()...)
}

// LostSince returns the reasons for which the Pod lets in a caller whom the earlier ones kept out.
func (p Pod) LostSince(earlier ...Pod) Protection {
	if len(earlier) == 0 {
		return nil
	}
	var worst, moreCallers Protection
	for _, pod := range earlier {
		worst = worst.Add(pod.Protection...)
		moreCallers = moreCallers.Add(p.Access.moreCallersThan(pod.Access)...)
	}
	lost := p.Protection.LostSince(worst).Add(moreCallers...)
	// A pattern that is narrower than an earlier one has another text, and opens nothing new.
	hadItsPaths := func(pod Pod) bool { return pod.Access != nil && len(p.Access.PathsBeyond(pod.Access)) == 0 }
	if lost.Has(codes.PathsOpen) && worst.Has(codes.PathsOpen) && slices.ContainsFunc(earlier, hadItsPaths) {
		return lost.Without(codes.PathsOpen)
	}
	return lost
}

// NeedsProtection is false only for a tool while featureGates.injectTools is off, unless it requires auth.
func (a *Agent) NeedsProtection() bool {
	return !a.IsSkippedFor(codes.ToolsDisabled) || a.RequiresAuth()
}

// RequiresAuth reports whether its Pods must not run without an AgentRuntime's auth.
func (a *Agent) RequiresAuth() bool {
	return a.fleet.RequiresAuth(a.Unmodified.Annotations)
}
