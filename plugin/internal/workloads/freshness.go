package workloads

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Freshness is how an existing Pod compares with one made now.
type Freshness string

// The three states.
const (
	UpToDate    Freshness = "up to date"
	Outdated    Freshness = "outdated"
	NotInjected Freshness = "not injected"
)

// HasSidecars is true when the Pod holds every sidecar that its status records.
// The annotation alone proves nothing, since a later webhook may have removed the containers.
func HasSidecars(pod *corev1.Pod, recorded inject.Status) bool {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, name := range recorded.Sidecars {
		if !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == name }) {
			return false
		}
	}
	return true
}

// FreshnessOf takes the engine's answer for that very Pod.
func FreshnessOf(pod *corev1.Pod, now inject.Result) Freshness {
	recorded, err := inject.ParseStatus(pod.Annotations[inject.StatusAnnotation])
	injected := err == nil && HasSidecars(pod, recorded)
	wantsAuthBridge := now.Outcome == inject.Refused || now.Outcome == inject.Injected && len(now.Status.Sidecars) > 0
	switch {
	case now.Outcome == inject.Skipped && !injected:
		return UpToDate
	case wantsAuthBridge && (!injected || len(recorded.Sidecars) == 0):
		return NotInjected
	case !injected || now.Outcome == inject.Skipped || recorded.Revision != now.Status.Revision:
		return Outdated
	}
	return UpToDate
}

// Restart is the fix that replaces a workload's Pods.
func Restart(workload Key, pods []string) string {
	switch {
	case workload.Group == "apps" && workload.Kind != "ReplicaSet":
		return fmt.Sprintf("restart it: kubectl -n %s rollout restart %s", workload.Namespace, strings.ToLower(workload.String()))
	case workload.Kind == "Pod":
		return "delete the Pod and create it again from its manifest"
	}
	return fmt.Sprintf("have its controller replace them: kubectl -n %s delete pod %s", workload.Namespace, strings.Join(pods, " "))
}
