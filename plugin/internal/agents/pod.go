package agents

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Pod is a Pod that exists or would be created, with what its spec shows.
type Pod struct {
	*corev1.Pod
	Exposure sidecar.Exposure
	// Profile is that of its sidecars, or empty if it has none.
	Profile string
	// Access is nil if no proxy is known to check its tokens.
	Access *Access
	// Protection has the ways past its proxy, or the reason for which it has none.
	Protection Protection

	// State and Changes say how a new Pod would differ from an existing one.
	State   State
	Changes []changes.Change
	// ProxyStatus is what its built-in proxy has said of itself to a probe, or nil.
	ProxyStatus *proxyconfig.Status
	statusErr   error
	// isEdited is true if its proxy was changed after the Pod was created.
	isEdited bool
	// admitsMore is true if its proxy lets in callers whom the current rules keep out, and admitsLess if the reverse holds.
	admitsMore, admitsLess bool
	// surplus names the audiences and open paths that it has, and a new Pod would not.
	surplus []string
	// source is set for a Pod that another Pod made, and predicts the Pod that would replace it.
	source *Agent
}

// NewPod reads a Pod's spec.
func NewPod(pod *corev1.Pod) Pod {
	exposure := sidecar.ExposureOf(pod)
	return Pod{Pod: pod, Exposure: exposure, Profile: workloads.ProfileOf(pod, exposure), Access: accessOf(pod, exposure)}
}

// newPod takes a Pod that another Pod made for its own template, since it need not resemble its owner.
func (f *Fleet) newPod(existing *corev1.Pod) Pod {
	pod := NewPod(existing)
	if f.Owners.IsMadeByPod(existing) {
		pod.source = f.predictFrom(existing)
	}
	return pod
}

// IsRetired reports whether it has the sidecars of the classic profile.
func (p Pod) IsRetired() bool {
	return p.Profile == names.ClassicProfile
}

// IsReady reports whether Services send it callers.
func (p Pod) IsReady() bool {
	return workloads.IsReady(p.Pod)
}

// HasOtherRules reports whether its proxy lets in other callers than the current rules do.
func (p Pod) HasOtherRules() bool {
	return p.admitsMore || p.admitsLess
}

// ownPods leaves out those that another Pod made.
func (a *Agent) ownPods() []Pod {
	return slices.DeleteFunc(slices.Clone(a.Pods), func(pod Pod) bool { return pod.source != nil })
}

// AsNewPod returns a Pod that exists as a workload from which a new one can be submitted.
// It takes away the retired sidecars if the webhook gave it those, since a copy with them would be refused.
func AsNewPod(pod *corev1.Pod) *workloads.Workload {
	if NewPod(pod).IsRetired() && workloads.StatusOf(pod).Revision != "" {
		pod = changes.WithoutInjection(pod)
	}
	return workloads.From(manifests.FromTyped(pod, corev1.SchemeGroupVersion.WithKind("Pod")), new(finding.List))
}

// DistinctPods returns one Pod for each configuration of its proxies or, while it has no Pod, the typical one.
func DistinctPods(a *Agent) []Pod {
	if len(a.Pods) == 0 {
		return []Pod{a.TypicalPod()}
	}
	return lists.FirstOfEach(a.Pods, Pod.Trust)
}

// Trust is the same for two Pods only if their proxies accept the same tokens, as far as that is known.
// The configuration alone lacks what a proxy has read from the namespace's ConfigMap and from its Secret.
func (p Pod) Trust() string {
	if p.ProxyStatus == nil {
		return p.Exposure.ProxyConfig
	}
	return fmt.Sprint(p.Exposure.ProxyConfig, p.ProxyStatus.Issuer, p.ProxyStatus.Audiences)
}
