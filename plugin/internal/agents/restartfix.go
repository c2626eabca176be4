package agents

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// RestartFix returns the fix that replaces the named Pods of a workload.
func RestartFix(workload workloads.Key, pods []string) finding.Remedy {
	supportsRollout := workload.Group == "apps" && workload.Kind != "ReplicaSet"
	if supportsRollout {
		resource := strings.ToLower(workload.String())
		return finding.Remedy{
			Advice:  "restart it",
			Command: finding.Kubectl(workload.Namespace, "rollout", "restart", resource),
		}
	}
	if workload.Kind == "Pod" {
		return finding.Remedy{Advice: "delete the Pod and create it again from its manifest"}
	}
	return finding.Remedy{
		Advice:  "delete those Pods, so that their controller replaces them",
		Command: finding.Kubectl(workload.Namespace, append([]string{"delete", "pod"}, pods...)...),
	}
}

// RestartFix says how to replace the named Pods. It gives no command while a restart would do harm.
func (a *Agent) RestartFix(pods []string) finding.Remedy {
	replaceable := a.Replaceable(pods)
	switch refusal := a.Refusal(); {
	case refusal != "":
		return finding.Remedy{Advice: "do not restart it until its new Pod is admitted: " + refusal}
	case a.fleet.hasNoInjector():
		return RestartOnceInjected
	case a.losesProxy():
		return finding.Remedy{Advice: "a restart would take its proxy away; " +
			"if you intend that, run helm kagenti restart with --allow-less-protection"}
	case a.restartAdmitsMore():
		return finding.Remedy{Advice: "a restart would let more callers in; " +
			"if you intend that, run helm kagenti restart with --allow-less-protection"}
	case len(replaceable) == 0:
		return finding.Remedy{Advice: "let those Pods finish, or have the Pod that owns them create them again"}
	default:
		return RestartFix(a.Key, replaceable)
	}
}

// losesProxy reports whether one of its Pods has a proxy, and the next one would have none.
func (a *Agent) losesProxy() bool {
	return slices.ContainsFunc(a.ownPods(), func(pod Pod) bool { return a.Next.Protection.LostSince(pod.Protection).Grade() == None })
}

// Replaceable returns those of the named Pods that no other Pod made. An owner Pod may not replace a Pod that is deleted.
func (a *Agent) Replaceable(pods []string) []string {
	var replaceable []string
	for _, pod := range a.ownPods() {
		if slices.Contains(pods, pod.Name) {
			replaceable = append(replaceable, pod.Name)
		}
	}
	return replaceable
}

// RestartOnceInjected is the fix for a Pod that needs a restart while new Pods get no sidecars.
var RestartOnceInjected = finding.Remedy{
	Advice: "repair injection first, since a new Pod would start without the proxy; then run helm kagenti restart",
}

// MissingNeed names a ConfigMap or a CSI driver without which the sidecars of an admitted Pod cannot start,
// or returns "". It does not look at Secrets, or at what could not be read.
func (a *Agent) MissingNeed(admitted *corev1.Pod) string {
	s := a.fleet.Snapshot
	for _, need := range sidecar.Needs(admitted) {
		switch {
		case need.Kind == "CSIDriver" && s.Drivers != nil && s.Unread[cluster.SourceDrivers] == nil:
			if !s.Drivers.Has(need.Name) {
				return "the CSI driver " + need.Name
			}
		case need.Kind == "ConfigMap" && s.ConfigMaps != nil && s.Unread[cluster.SourceConfigMaps] == nil:
			data := s.ConfigMaps[types.NamespacedName{Namespace: a.Request.Namespace, Name: need.Name}]
			if _, hasKey := data[need.Key]; !hasKey && need.Key != "" {
				return "the key " + need.Key + " of ConfigMap " + need.Name
			}
		}
	}
	return ""
}
