package inject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Why a Pod gets nothing.
var (
	injectionDisabled = notice.Notice{
		Code:  codes.InjectionDisabled,
		Cause: "injection is off for the whole cluster",
		Fix:   "set featureGates.globalEnabled to true",
	}
	notAnAgent = notice.Notice{
		Code:  codes.NotAnAgent,
		Cause: "the Pod is not labelled as an agent or a tool",
		Fix:   "label the Pod template " + names.TypeLabel + ": agent",
	}
	rossoctlDisabled = notice.Notice{
		Code:  codes.RossoctlDisabled,
		Cause: "the Pod is labelled " + names.AsRossoctl(names.TypeLabel) + ", and the webhook does not read those names",
		Fix:   "set rossoctl.enabled to true",
	}
	staticPod = notice.Notice{
		Code:  codes.StaticPod,
		Cause: "a static Pod runs from a file on its node, which no webhook can change",
		Fix:   "run it as a DaemonSet",
	}
	toolsDisabled = notice.Notice{
		Code:  codes.ToolsDisabled,
		Cause: "tools get no sidecars",
		Fix:   "set featureGates.injectTools to true",
	}
	noSidecars = notice.Notice{
		Code:  codes.NoProxy,
		Cause: "a label turns the proxy off",
		Fix:   "remove the label " + names.ProxyLabel,
	}
	notMirrored = notice.Notice{
		Code:  codes.NotMirrored,
		Cause: "the namespace is not one of the mirror's",
		Fix:   "add it to defaults.mirror.namespaces",
	}
)

func optedOut(label string) notice.Notice {
	return notice.Notice{Code: codes.OptedOut, Cause: "the Pod is labelled " + label + ": disabled", Fix: "remove that label"}
}

// Skips says whether the Pod gets nothing, and why. It needs no owner or
// AgentRuntime, so a caller can ask before it pays for those.
func (in *Injector) Skips(pod *patch.Pod, namespace string) (reason notice.Notice, skip bool) {
	podKeys := in.keysOf(pod)
	podType, _ := podKeys.Label(names.TypeLabel)
	inject, injectLabel := podKeys.Label(names.InjectLabel)
	switch {
	case !in.gates.GlobalEnabled:
		return injectionDisabled, true
	case !names.IsAgentOrTool(podType) && podKeys.HasRossoctlType():
		return rossoctlDisabled, true
	case !names.IsAgentOrTool(podType):
		return notAnAgent, true
	case podType == names.Tool && !in.gates.InjectTools:
		return toolsDisabled, true
	case inject == names.Disabled:
		return optedOut(injectLabel), true
	case isStatic(pod):
		return staticPod, true
	case in.asksForAnything(pod, namespace):
		return notice.Notice{}, false
	case sidecar.Recognize(patch.NewBuilder(pod)).Any():
		// Inject checks those sidecars.
		return notice.Notice{}, false
	}
	return noSidecars, true
}

// asksForAnything reports whether the Pod is to get the proxy, an add-on or the mirror, or requires auth.
func (in *Injector) asksForAnything(pod *patch.Pod, namespace string) bool {
	return in.keysOf(pod).Switch(names.ProxyLabel).Value ||
		in.keysOf(pod).RequiresAuth() ||
		in.mirror.CoversWholePod(namespace) ||
		len(addon.Select(in.config.Addons, namespace, pod.Metadata.Labels)) > 0
}

// keysOf reads the Pod's labels and annotations, under the prefixes that config.yaml turns on.
func (in *Injector) keysOf(pod *patch.Pod) settings.Keys {
	return settings.Keys{Labels: pod.Metadata.Labels, Annotations: pod.Metadata.Annotations, Rossoctl: in.ReadsRossoctlNames()}
}

// skipsMirror is Skips for an object that only the mirror would change.
func (in *Injector) skipsMirror(namespace string) (reason notice.Notice, skip bool) {
	switch {
	case !in.gates.GlobalEnabled:
		return injectionDisabled, true
	case !in.mirror.CoversNamespace(namespace):
		return notMirrored, true
	}
	return notice.Notice{}, false
}

// isStatic reports whether this is the API's copy of a Pod that runs from a file on a node.
func isStatic(pod *patch.Pod) bool {
	_, static := pod.Metadata.Annotations[corev1.MirrorPodAnnotationKey]
	return static
}
