package agents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// Reason is one cause of a grade below Full.
type Reason struct {
	Code codes.Code
	// Cause is the same for every workload, so that a report can give it once.
	Cause string
	Fix   string
	// Detail is what is particular to one workload, such as its ports. It may be empty.
	Detail string

	// grade is the best that a workload with this reason can have.
	grade Grade
}

// String returns the code, with the detail.
func (r Reason) String() string {
	if r.Detail == "" {
		return string(r.Code)
	}
	return string(r.Code) + " (" + r.Detail + ")"
}

// With returns the reason with a detail.
func (r Reason) With(detail string) Reason {
	r.Detail = detail
	return r
}

// isWithin reports whether the hole is part of another, so that a shorter list of ports or paths is no new hole.
func (r Reason) isWithin(other Reason) bool {
	if r.Code == pathsOpen.Code && other.Code == bypassAll.Code {
		return true
	}
	known := strings.Split(other.Detail, ", ")
	isNew := func(item string) bool { return !slices.Contains(known, item) }
	return r.Code == other.Code && !slices.ContainsFunc(strings.Split(r.Detail, ", "), isNew)
}

// Why no proxy checks a workload's tokens. The engine's reasons for a skip count too.
var (
	NoProxy = Reason{
		Code:  codes.NoProxy,
		Cause: "it has no proxy, because a label turns that off",
		Fix:   "remove the label " + names.ProxyLabel,
		grade: None,
	}
	Excluded = Reason{
		Code:  codes.AgentExcluded,
		Cause: "the webhook's selectors leave it out",
		Fix:   "find the selector with helm kagenti explain, and widen it or move the workload",
		grade: None,
	}
	NoInjector = Reason{
		Code:  codes.NoInjector,
		Cause: "the webhook is not registered, so new Pods start without a proxy",
		Fix:   "set webhook.enabled to true, and upgrade the release",
		grade: None,
	}
	podNotInjected = Reason{
		Code:  codes.PodsNotInjected,
		Cause: "one of its Pods runs without a working proxy",
		Fix:   "run helm kagenti restart",
		grade: None,
	}
	Refused = Reason{
		Code:  codes.PodsRejected,
		Cause: "it has no Pod, and a new one would be refused",
		Fix:   "see why with helm kagenti explain",
		grade: None,
	}
	AnswersWithoutToken = Reason{
		Code:  codes.AnswersWithoutToken,
		Cause: "a request without a token reached the app",
		Fix: "run helm kagenti doctor --agent-namespace NAMESPACE, and read the logs of the proxy and of " +
			names.RedirectContainer,
		grade: None,
	}
)

// The holes that a proxy can have.
var (
	portExcluded = Reason{
		Code:  codes.PortExcluded,
		Cause: "a port of the app is excluded from the proxy, and answers without a token",
		Fix: "remove it from " + names.ExcludedPortsAnnotation +
			", and from proxy.inboundPortsExclude in the defaults or an override",
		grade: Partial,
	}
	portUnprotected = Reason{
		Code:  codes.PortUnprotected,
		Cause: "the app has a port that the proxy cannot cover",
		Fix:   "stop listening there, or use capture: iptables, which closes other ports",
		grade: Partial,
	}
	bypassAll = Reason{
		Code:  codes.BypassAll,
		Cause: "an open path matches / or every path directly under it, so those requests need no token",
		Fix:   "list only the public paths in " + names.BypassPathsAnnotation + " and in the openPaths of defaults.auth or its AgentRuntime",
		grade: Partial,
	}
	pathsOpen = Reason{
		Code:  codes.PathsOpen,
		Cause: "a path that is not for health, discovery or metrics needs no token",
		Fix: "unless it is meant to be public, remove it from " + names.BypassPathsAnnotation +
			", or from the openPaths of defaults.auth or its AgentRuntime",
		grade: Partial,
	}
	RulesOutdated = Reason{
		Code:  codes.RulesOutdated,
		Cause: "a Pod started with earlier rules, audiences or open paths, and lets in callers whom a new Pod would keep out",
		Fix:   "run helm kagenti restart",
		grade: Partial,
	}
	RulesDiffer = Reason{
		Code:  codes.RulesOutdated,
		Cause: "a Pod has other rules than a new one would get, and a new one would let in callers whom it keeps out",
		Fix:   "restore the auth of its AgentRuntime or of the values; if the change is meant, restart with --allow-less-protection",
		grade: Partial,
	}
	MeshUnchecked = Reason{
		Code:  codes.MeshUnchecked,
		Cause: "the sidecar of a mesh may deliver requests past the proxy",
		Fix: "if the Pod is outdated, run helm kagenti restart; " +
			"otherwise keep that sidecar out of the Pod, or see docs/meshes.md for the meshes and modes that work",
		grade: Partial,
	}
	PortCaptureUnproved = Reason{
		Code:  codes.PortCaptureUnproved,
		Cause: "with capture: port, callers can bypass the proxy if the app ignores the HOST variable",
		Fix:   "check the app with helm kagenti status --probe, or use capture: iptables",
		grade: Partial,
	}
	MovedPortOpen = Reason{
		Code:  codes.MovedPortOpen,
		Cause: "the app ignores the HOST variable, so anyone can call its port behind the proxy without a token",
		Fix:   "make it listen on $HOST, or annotate the Pod " + names.CaptureAnnotation + ": iptables",
		grade: Partial,
	}
	NotProved = Reason{
		Code:  codes.NotProved,
		Cause: "the probe did not show that its proxy checks tokens",
		Fix:   "check that it has a ready Pod, that you may get pods/proxy, and that the API server can reach Pods",
		grade: Partial,
	}
)

// The faults of the proxy-sidecar profile, which no setting cures.
var (
	dottedPathsOpen = Reason{
		Code:  codes.DottedPathsOpen,
		Cause: "with the proxy-sidecar profile, a path such as /mcp/../healthz reaches the app without a token",
		Fix:   useBuiltin,
		grade: Partial,
	}
	keysNeverRefreshed = Reason{
		Code: codes.KeysNeverRefreshed,
		Cause: "with the proxy-sidecar profile, a key that the issuer has withdrawn stays trusted, " +
			"and a new one is refused, until the Pod restarts",
		Fix:   useBuiltin,
		grade: Partial,
	}
)

const useBuiltin = "use the builtin profile, unless the agent needs SPIRE"

// The ways in which a change lets more callers in. They lower no grade, since each caller still needs a token.
var (
	rulesLoosened = Reason{
		Code:  codes.RulesLoosened,
		Cause: "its new rules allow a caller whom the earlier ones kept out",
		Fix:   "restore the rules, in its AgentRuntime or in defaults.auth.allow",
		grade: Full,
	}
	audienceAdded = Reason{
		Code:  codes.AudienceAdded,
		Cause: "it accepts tokens that were issued for another audience",
		Fix:   "remove that audience, from its AgentRuntime or from defaults.auth",
		grade: Full,
	}
)

// AuthUnusable is for running Pods that cannot be compared with what their AgentRuntime asks for.
var AuthUnusable = Reason{
	Code:  codes.AuthUnusable,
	Cause: "the auth of its AgentRuntime is invalid, ignored or missing, so its Pods may let in callers who are to be kept out",
	Fix:   "see why with helm kagenti explain",
	grade: Unknown,
}

// NotKnown is for a workload of which too little could be read.
var NotKnown = Reason{
	Code:  codes.NotChecked,
	Cause: "something that decides its protection could not be read",
	Fix:   "run this as a user who may read it; helm kagenti doctor names what could not be read",
	grade: Unknown,
}

// retired is not Partial, because a ConfigMap that the plugin does not read can turn that proxy's check off.
var retired = Reason{
	Code:  codes.RetiredSidecars,
	Cause: "a Pod runs the sidecars of the retired classic profile, which leave ways around their token check",
	Fix:   "upgrade the release if you have not, and run helm kagenti restart; see docs/changelog.md#upgrade-from-classic",
	grade: Unknown,
}

// ForSkip returns the reason of a Pod that the engine leaves alone.
func ForSkip(skip notice.Notice) Reason {
	if skip.Code == codes.NoSidecars {
		return NoProxy
	}
	return Reason{Code: skip.Code, Cause: skip.Cause, Fix: cmp.Or(skip.Fix, Excluded.Fix), grade: None}
}
