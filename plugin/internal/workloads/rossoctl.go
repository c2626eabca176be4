package workloads

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// ReadsRossoctlNames reports whether rossoctl.enabled is known to be on.
func (e *Engine) ReadsRossoctlNames() bool {
	return e.Injector != nil && e.Injector.ReadsRossoctlNames()
}

// RossoctlDisabled warns about a Pod that asks for AuthBridge only under the rossoctl names, while those are off.
// The webhook cannot warn about it, because the API server never sends it that Pod.
func (e *Engine) RossoctlDisabled(pod *corev1.Pod, owners owner.Workload, subject finding.Subject) finding.List {
	if e.ReadsRossoctlNames() || KagentiNames.IsAgentOrTool(pod.Labels) || optsOut(pod) {
		return nil
	}
	request := e.describeRossoctlRequest(pod, owners)
	if request == "" {
		return nil
	}
	return finding.List{{
		Code:     codes.RossoctlDisabled,
		Severity: finding.Warning,
		Subject:  subject,
		Message:  "this webhook does not inject it: " + request + ", and rossoctl.enabled is false",
		Fix:      "turn off the injector of Rossoctl's operator if it runs, then set rossoctl.enabled to true",
	}}
}

func optsOut(pod *corev1.Pod) bool {
	return pod.Labels[KagentiNames.InjectLabel] == names.Disabled || pod.Labels[RossoctlNames.InjectLabel] == names.Disabled
}

// describeRossoctlRequest says how the Pod asks for AuthBridge under the rossoctl names, or returns "".
func (e *Engine) describeRossoctlRequest(pod *corev1.Pod, owners owner.Workload) string {
	if RossoctlNames.IsAgentOrTool(pod.Labels) {
		return "it is labelled " + RossoctlNames.TypeLabel
	}
	for _, link := range owners.Chain {
		runtimes := e.Runtimes.Under(RossoctlNames, Key{Namespace: pod.Namespace, Link: link})
		if len(runtimes) > 0 {
			return fmt.Sprintf("its AgentRuntime %s is in API group %s",
				owner.Oldest(runtimes).Name, RossoctlNames.RuntimeGroup)
		}
	}
	return ""
}
