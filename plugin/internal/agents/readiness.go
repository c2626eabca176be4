package agents

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// UnreadyProxyState continues a sentence about the proxy of a Pod for which HasUnreadyProxy is true.
const UnreadyProxyState = "fails its readiness probe, as it does while it has no signing keys and answers callers with 503"

// HasUnreadyProxy reports whether the Pod's built-in proxy has started, and fails its readiness probe.
func HasUnreadyProxy(pod *corev1.Pod) bool {
	status := proxyStatusOf(pod)
	hasStarted := status.State.Running != nil && ptr.Deref(status.Started, false)
	return hasStarted && !status.Ready && sidecar.ExposureOf(pod).Profile == names.BuiltinProfile
}

// keysWait gives a new proxy time for several attempts to fetch the keys.
const keysWait = 30 * time.Second

// HasStalledProxy is HasUnreadyProxy for a proxy that has had time to fetch its keys.
func HasStalledProxy(pod *corev1.Pod, now time.Time) bool {
	if !HasUnreadyProxy(pod) {
		return false
	}
	// The way to the issuer may lead through a mesh's sidecar that has yet to start.
	for _, status := range containerStatuses(pod) {
		if waiting := status.State.Waiting; waiting != nil && slices.Contains(startingReasons, waiting.Reason) {
			return false
		}
	}
	return now.Sub(proxyStatusOf(pod).State.Running.StartedAt.Time) > keysWait
}

// startingReasons are what the kubelet says of a container that it has not tried to start yet.
var startingReasons = []string{"PodInitializing", "ContainerCreating"}

func proxyStatusOf(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range containerStatuses(pod) {
		if status.Name == names.ProxyContainer {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// ProxyStatusFix says how to ask the Pod's built-in proxy why it is not ready.
func ProxyStatusFix(pod *corev1.Pod) finding.Remedy {
	configured := sidecar.ExposureOf(pod).Builtin
	if configured == nil {
		// The Pod may be of a later release than the plugin.
		return finding.Remedy{
			Advice:  "read the proxy's log for the cause",
			Command: finding.Kubectl(pod.Namespace, "logs", pod.Name, "-c", names.ProxyContainer),
		}
	}
	path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%d/proxy%s",
		pod.Namespace, pod.Name, configured.HealthPort, proxyconfig.StatusPath)
	return finding.Remedy{
		Advice:  "read the proxy's status for the cause",
		Command: finding.Kubectl("", "get", "--raw", path),
	}
}
