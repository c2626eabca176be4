package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	// recentFailure is how long a failure that is over still draws a warning.
	recentFailure = time.Hour
	// longStart is longer than any sidecar takes when all is well.
	longStart = 5 * time.Minute
)

// podFailure is what keeps one Pod from running.
type podFailure struct {
	pod      *corev1.Pod
	code     codes.Code
	severity finding.Severity
	// container is empty when the Pod as a whole is stuck.
	container string
	// state is the same for the Pods that fail in the same way, and detail may differ.
	state  string
	detail string
	remedy finding.Remedy
}

// Failures returns one finding for the Pods of a namespace that fail in the same way.
// The Pods of an app that fails are grouped by workload, since two apps have little in common.
func (f *Fleet) Failures(pods []*corev1.Pod) finding.List {
	var failures []podFailure
	for _, pod := range pods {
		failures = append(failures, f.failuresOf(pod)...)
	}

	type cause struct {
		scope     workloads.Key
		container string
		state     string
	}
	byCause := func(failure podFailure) cause {
		scope := workloads.Key{Namespace: failure.pod.Namespace}
		if failure.code != codes.SidecarFailing {
			scope = f.Owners.WorkloadOf(failure.pod)
		}
		return cause{scope: scope, container: failure.container, state: failure.state}
	}

	var found finding.List
	for _, group := range lists.GroupBy(failures, byCause) {
		first := group[0]
		var affected []finding.Subject
		for _, failure := range group {
			affected = append(affected, finding.About("Pod", failure.pod.Namespace, failure.pod.Name))
		}
		what := "Pod " + first.pod.Name
		if first.container != "" {
			what = "container " + first.container + " of " + what
		}
		failed := finding.New(first.code, f.Owners.WorkloadOf(first.pod).Subject(), what+" "+first.state+first.detail).
			WithSeverity(first.severity)
		found.Add(failed.WithRemedy(first.remedy).WithAffected(affected))
	}
	return found
}

func (f *Fleet) failuresOf(pod *corev1.Pod) []podFailure {
	var failures []podFailure
	for _, status := range containerStatuses(pod) {
		if failure, fails := f.containerFailure(pod, status); fails {
			failures = append(failures, failure)
		}
	}
	if len(failures) == 0 && pod.Status.Phase == corev1.PodPending {
		return f.stuckFailures(pod)
	}
	return failures
}

// containerFailure makes a sidecar's failure an error. The app's own is a warning, as the chart is not its cause.
func (f *Fleet) containerFailure(pod *corev1.Pod, status corev1.ContainerStatus) (failure podFailure, fails bool) {
	if status.Ready && status.RestartCount == 0 {
		return podFailure{}, false
	}

	if pod.Status.Phase == corev1.PodFailed {
		failure = f.failureOfEndedPod(pod, status)
	} else {
		failure = f.failureOfLivePod(pod, status)
	}
	if failure.state == "" {
		return podFailure{}, false
	}

	failure.pod = pod
	failure.container = status.Name
	recorded, _ := workloads.InjectedStatus(pod)
	if failure.code == "" && !slices.Contains(recorded.Sidecars, status.Name) {
		failure.code = codes.AppFailing
		failure.severity = finding.Warning
		return failure, pod.Status.Phase != corev1.PodFailed
	}

	failure.code = cmp.Or(failure.code, codes.SidecarFailing)
	return failure, true
}

// failureOfLivePod has an empty state if the container runs, or is on its way.
func (f *Fleet) failureOfLivePod(pod *corev1.Pod, status corev1.ContainerStatus) podFailure {
	waiting := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{})
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	isUp := status.State.Running != nil && (status.Ready || ptr.Deref(status.Started, false))
	// A sidecar that keeps ending is broken whatever its exit code.
	keepsEnding := status.RestartCount > 0 && isNativeSidecar(pod, status.Name)
	hasFailed := ended != nil && (ended.ExitCode != 0 || keepsEnding)
	readEvents := finding.Kubectl(pod.Namespace, "describe", "pod", pod.Name)

	pullAdvice, memoryLimit := settingsOf(pod, status.Name)
	isLate := status.State.Running != nil && !status.Ready && f.Now.Sub(status.State.Running.StartedAt.Time) > longStart
	lacksKeys := HasStalledProxy(pod, f.Now) || isLate && HasUnreadyProxy(pod)

	failure := podFailure{severity: finding.Error}
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		// The kubelet goes back and forth between ErrImagePull and ImagePullBackOff.
		failure.state = "cannot pull " + status.Image
		failure.detail = " (" + waiting.Reason + ")"
		failure.remedy = finding.Remedy{Advice: pullAdvice + ". To see why", Command: readEvents}
	case strings.HasSuffix(waiting.Reason, "Error"):
		failure.state = "is in " + waiting.Reason
		failure.detail = ": " + waiting.Message
		failure.remedy = finding.Remedy{Advice: "fix the cause in that message. For its events", Command: readEvents}
	case hasFailed && ended.Reason == "OOMKilled" && (!isUp || f.isRecent(ended)):
		failure.state = "runs out of memory (OOMKilled)"
		failure.remedy = finding.Remedy{Advice: "raise " + memoryLimit + ". For its log", Command: logsCommand(pod, status)}
		if isUp {
			failure.state = "ran out of memory within the last hour (OOMKilled), and is running again"
			failure.severity = finding.Warning
		}
	case waiting.Reason == "CrashLoopBackOff" || hasFailed && !isUp && f.isRecent(ended):
		failure.state = "crashes (CrashLoopBackOff)"
		if ended != nil {
			failure.detail = fmt.Sprintf(", last with exit code %d", ended.ExitCode)
		}
		failure.remedy = finding.Remedy{Advice: "read its log for the cause", Command: logsCommand(pod, status)}
	case lacksKeys && status.Name == names.ProxyContainer:
		failure.code = codes.NoSigningKeys
		failure.state = UnreadyProxyState
		failure.remedy = ProxyStatusFix(pod)
	case isLate && !isOrdinaryInitContainer(pod, status.Name):
		failure.state = "is running but not ready"
		failure.remedy = finding.Remedy{
			Advice:  "read its log for the cause",
			Command: finding.Kubectl(pod.Namespace, "logs", pod.Name, "-c", status.Name),
		}
	}
	return failure
}

// settingsOf says what to correct if the container's image cannot be pulled, and where its memory limit is set.
func settingsOf(pod *corev1.Pod, container string) (pullAdvice, memoryLimit string) {
	imageKey, resourcesKey := workloads.ValuesKeys(pod, container)
	if imageKey == "" {
		return "correct its image, or the pull Secret", "its memory limit"
	}
	image := "defaults.images." + imageKey
	if imageKey == names.OwnImageKey {
		image += " or, if that is empty, the chart's image"
	}
	pullAdvice = "correct " + image + "; or name a pull Secret of this namespace in defaults.images.pullSecrets"
	return pullAdvice, "defaults.resources." + resourcesKey + ".limits.memory"
}

// failureOfEndedPod looks only at ordinary init containers, since the others are killed whenever a Pod ends.
func (f *Fleet) failureOfEndedPod(pod *corev1.Pod, status corev1.ContainerStatus) podFailure {
	ended := status.State.Terminated
	if ended == nil || ended.ExitCode == 0 || !f.isRecent(ended) || !isOrdinaryInitContainer(pod, status.Name) {
		return podFailure{}
	}
	return podFailure{
		severity: finding.Warning,
		state:    "failed within the last hour, and ended the Pod",
		detail:   fmt.Sprintf(" (%s, exit code %d)", ended.Reason, ended.ExitCode),
		remedy:   finding.Remedy{Advice: "read its log for the cause", Command: logsCommand(pod, status)},
	}
}

func (f *Fleet) isRecent(ended *corev1.ContainerStateTerminated) bool {
	return ended.FinishedAt.IsZero() || f.Now.Sub(ended.FinishedAt.Time) < recentFailure
}

func isOrdinaryInitContainer(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
		return container.Name == name && container.RestartPolicy == nil
	})
}

func isNativeSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
		return container.Name == name && container.RestartPolicy != nil
	})
}

// logsCommand prints the log of the run that failed.
func logsCommand(pod *corev1.Pod, status corev1.ContainerStatus) string {
	args := []string{"logs", pod.Name, "-c", status.Name}
	if status.State.Terminated == nil {
		args = append(args, "--previous")
	}
	return finding.Kubectl(pod.Namespace, args...)
}

// stuckFailures covers a Pod that has no node, or on whose node no container has been able to start.
func (f *Fleet) stuckFailures(pod *corev1.Pod) []podFailure {
	failure := podFailure{pod: pod, code: codes.PodStuck}
	readEvents := finding.Kubectl(pod.Namespace, "describe", "pod", pod.Name)

	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			// An autoscaler may be about to add a node.
			failure.severity = finding.Warning
			if f.Now.Sub(condition.LastTransitionTime.Time) > longStart {
				failure.severity = finding.Error
			}
			failure.state = "fits no node"
			failure.detail = ": " + condition.Message
			failure.remedy = finding.Remedy{Advice: "add a node, or lower the requests of the app or of its sidecars"}
			return []podFailure{failure}
		}
	}

	event, hasEvent := f.Events[pod.UID]
	if !hasEvent || hasGotItsSandbox(pod) {
		return nil
	}
	failure.severity = finding.Error
	failure.state = "cannot start (" + event.Reason + ")"
	failure.detail = ": " + event.Message
	failure.remedy = finding.Remedy{Advice: "fix the cause in that message. For its events", Command: readEvents}
	return []podFailure{failure}
}

// hasGotItsSandbox reports whether the Pod is past its volumes and its network, so that their events are old.
func hasGotItsSandbox(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReadyToStartContainers && condition.Status == corev1.ConditionTrue {
			return true
		}
	}
	return pod.Status.PodIP != "" && !pod.Spec.HostNetwork
}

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
	return HasUnreadyProxy(pod) && !isStarting(pod) && now.Sub(proxyStatusOf(pod).State.Running.StartedAt.Time) > keysWait
}

// isStarting reports whether the kubelet has yet to try one of the containers. That may be the app,
// or a mesh's sidecar, through which the way to the issuer leads.
func isStarting(pod *corev1.Pod) bool {
	return slices.ContainsFunc(containerStatuses(pod), func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting != nil && (waiting.Reason == "PodInitializing" || waiting.Reason == "ContainerCreating")
	})
}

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
