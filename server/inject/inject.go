// Package inject decides what a Pod needs for AuthBridge and returns it as a
// JSON patch. It has no client, clock or I/O, so the server and the Helm plugin
// reach the same answer from the same input.
package inject

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Injector applies one configuration. It is safe for concurrent use.
type Injector struct {
	config *config.Config
	gates  *config.Gates
	mirror *mirror.Mirror
	cache  *sidecar.Cache
}

// New returns an Injector for a configuration and its feature gates.
func New(configuration *config.Config, gates *config.Gates) *Injector {
	return &Injector{
		config: configuration,
		gates:  gates,
		mirror: mirror.New(&configuration.Mirror),
		cache:  sidecar.NewCache(),
	}
}

// ReadsRossoctlNames reports whether Pods are also selected and configured by keys under rossoctl.io.
func (in *Injector) ReadsRossoctlNames() bool {
	return in.config.Rossoctl.Enabled
}

// Request is a Pod with what the cluster knows about it.
type Request struct {
	Pod       *patch.Pod
	Namespace string
	// Workload is the Pod's controllers. The zero value makes the Pod its own workload.
	Workload owner.Workload
	// Runtimes returns the namespace's AgentRuntimes with that target. Nil means none.
	Runtimes owner.RuntimeIndex
	// LookUpAccount says whether the Pod may move to the ServiceAccount that is named for its workload. It is
	// called at most once, after the Pod has passed the checks, so it may create the account. Nil means that it may.
	LookUpAccount func(name string) AccountState
}

// Inject adds what the Pod lacks. It does not modify the request.
func (in *Injector) Inject(request Request) Result {
	if reason, skip := in.Skips(request.Pod, request.Namespace); skip {
		return skipped(reason)
	}
	if !in.asksForAnything(request.Pod, request.Namespace) {
		return in.newInjection(request).skipOrRefuse()
	}
	if reason, exceeds := exceedsLimits(request.Pod); exceeds {
		return refused(reason)
	}
	if reason, absurd := hasAbsurdQuantity(request.Pod); absurd {
		return refused(reason)
	}

	i := in.newInjection(request)
	for _, step := range []func(){i.resolve, i.addAddons, i.check, i.edit, i.checkResources, i.assignAccount} {
		step()
		if i.notices.Refused() {
			return refused(i.notices.Refusals...)
		}
	}
	return i.record()
}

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

// Outcome says what happened to a Pod.
type Outcome string

// The outcomes of Inject.
const (
	// Injected means that sidecars were added, or that a Pod got its add-ons.
	Injected Outcome = "injected"
	// Completed means that the sidecars were there and something else was missing,
	// such as the settings of a container that a later webhook added.
	Completed Outcome = "completed"
	// Mirrored means that only images, or a Git URL, were rewritten.
	Mirrored Outcome = "mirrored"
	// Unchanged means that nothing was missing, as when the API server calls again after another webhook.
	Unchanged Outcome = "unchanged"
	// Skipped means that the Pod does not ask for AuthBridge, or a gate is closed.
	Skipped Outcome = "skipped"
	// Refused means that the Pod asks for AuthBridge and cannot have all of it.
	Refused Outcome = "refused"
)

// Result is the engine's answer for one Pod.
type Result struct {
	Outcome Outcome
	// Patch is an RFC 6902 patch, or nil when nothing changes.
	Patch []byte
	// Reasons say why the Pod was skipped or refused.
	Reasons  []notice.Notice
	Warnings []notice.Notice
	// Status is what a new Pod would record under this configuration.
	Status Status
}

func skipped(reason notice.Notice) Result {
	return Result{Outcome: Skipped, Reasons: []notice.Notice{reason}}
}

func refused(reasons ...notice.Notice) Result {
	return Result{Outcome: Refused, Reasons: reasons}
}

// resultOf has the outcome given, unless the object is refused or needed no change.
func resultOf(edits *patch.Builder, outcome Outcome, notices *notice.List) Result {
	if edits.Edits() > 0 {
		refuseLargeAnnotations(edits.Metadata.Annotations, notices)
	}
	if notices.Refused() {
		return refused(notices.Refusals...)
	}
	if edits.Edits() == 0 {
		outcome = Unchanged
	}
	return Result{Outcome: outcome, Patch: edits.Patch(), Warnings: notices.Warnings}
}

// refuseLargeAnnotations applies the API server's limit, because its own error would not mention us.
func refuseLargeAnnotations(annotations map[string]string, notices *notice.List) {
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	if excess := size - validation.TotalAnnotationSizeLimitB; excess > 0 {
		notices.Refuse(notice.Notice{
			Code:  codes.AnnotationsTooLarge,
			Cause: "with ours, the Pod's annotations would exceed the API server's limit of 256 KiB",
			Fix:   fmt.Sprintf("shorten the Pod's annotations by %d bytes", excess),
		})
	}
}

// MirrorOf says what the mirror's rules make of an image.
func (in *Injector) MirrorOf(image string) mirror.Image {
	return in.mirror.Locate(image)
}

// Images lists those of the sidecars, under every override, and those of the add-ons.
func (in *Injector) Images() []string {
	var images []string
	for _, variant := range in.config.Variants() {
		for _, container := range names.Containers {
			if image := variant.Sidecar(container).Image; !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	}
	for i := range in.config.Addons {
		images = append(images, in.config.Addons[i].Images()...)
	}
	return images
}

// Mirror rewrites the images of any Pod in one of the mirror's namespaces, and does nothing else.
func (in *Injector) Mirror(pod *patch.Pod, namespace string) Result {
	if reason, skip := in.skipsMirror(namespace); skip {
		return skipped(reason)
	}
	if isStatic(pod) {
		return skipped(staticPod)
	}
	if reason, exceeds := exceedsLimits(pod); exceeds {
		return refused(reason)
	}

	var notices notice.List
	edits := patch.NewBuilder(pod)
	noVolumeIsAdded := func(string) bool { return false }
	in.mirror.RewritePod(edits, namespace, noVolumeIsAdded, &notices)
	return resultOf(edits, Mirrored, &notices)
}

// MirrorGit points a Flux GitRepository, given as JSON, at the internal Git server.
func (in *Injector) MirrorGit(object []byte, namespace string) (Result, error) {
	if reason, skip := in.skipsMirror(namespace); skip {
		return skipped(reason), nil
	}
	edits, err := in.mirror.RewriteGitRepository(object)
	if err != nil {
		return Result{}, err
	}
	return resultOf(edits, Mirrored, new(notice.List)), nil
}
