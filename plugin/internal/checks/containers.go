package checks

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var containersCheck = Check{
	Name:          "containers",
	Title:         "Containers of agent Pods",
	needs:         []snapshot.Source{snapshot.SourceAgents},
	alsoReads:     []snapshot.Source{snapshot.SourceEvents},
	whyNoEvidence: noStartedPods,
	run:           checkContainers,
}

const (
	// recentFailure is how long a failure that is over still draws a warning.
	recentFailure = time.Hour
	// longStart is longer than any sidecar takes when all is well.
	longStart = 5 * time.Minute
)

func noStartedPods(in *input) string {
	hasStarted := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	return unlessFound(slices.ContainsFunc(in.Pods, hasStarted), "no agent Pod has started")
}

// checkContainers finds the agent Pods that exist and do not work, from their status and their events.
func checkContainers(in *input) finding.List {
	return in.podFailures(slices.Concat(in.Pods, in.FailedPods))
}

// PodFailures returns what keeps those Pods from running.
func (c *Checker) PodFailures(pods []*corev1.Pod) finding.List {
	return c.in.podFailures(pods)
}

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

// podFailures returns one finding for the Pods of a namespace that fail in the same way.
// The Pods of an app that fails are grouped by workload, since two apps have little in common.
func (in *input) podFailures(pods []*corev1.Pod) finding.List {
	var failures []podFailure
	for _, pod := range pods {
		failures = append(failures, in.failuresOf(pod)...)
	}

	type cause struct {
		scope     workloads.Key
		container string
		state     string
	}
	byCause := func(failure podFailure) cause {
		scope := workloads.Key{Namespace: failure.pod.Namespace}
		if failure.code != codes.SidecarFailing {
			scope = in.Engine.WorkloadOf(failure.pod)
		}
		return cause{scope: scope, container: failure.container, state: failure.state}
	}

	var found finding.List
	for _, group := range groupBy(failures, byCause) {
		first := group[0]
		var affected []finding.Subject
		for _, failure := range group {
			affected = append(affected, finding.About("Pod", failure.pod.Namespace, failure.pod.Name))
		}
		what := "Pod " + first.pod.Name
		if first.container != "" {
			what = "container " + first.container + " of " + what
		}
		f := finding.Finding{
			Code:     first.code,
			Severity: first.severity,
			Subject:  in.Engine.WorkloadOf(first.pod).Subject(),
			Message:  what + " " + first.state + first.detail,
		}
		found.Add(f.WithRemedy(first.remedy).WithAffected(affected))
	}
	return found
}

func (in *input) failuresOf(pod *corev1.Pod) []podFailure {
	var failures []podFailure
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if failure, fails := in.containerFailure(pod, status); fails {
			failures = append(failures, failure)
		}
	}
	if len(failures) == 0 && pod.Status.Phase == corev1.PodPending {
		return in.stuckFailures(pod)
	}
	return failures
}
