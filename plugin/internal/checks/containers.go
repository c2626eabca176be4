package checks

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

var containersCheck = Check{
	Name:          "containers",
	Title:         "Containers of agent Pods",
	needs:         []cluster.Source{cluster.SourceAgents},
	alsoReads:     []cluster.Source{cluster.SourceEvents},
	whyNoEvidence: noStartedPods,
	run:           checkContainers,
}

func noStartedPods(in *input) string {
	hasStarted := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	return unlessFound(slices.ContainsFunc(in.Pods, hasStarted), "no agent Pod has started")
}

// checkContainers finds the agent Pods that exist and do not work, from their status and their events.
func checkContainers(in *input) finding.List {
	return in.Failures(slices.Concat(in.Pods, in.FailedPods))
}
