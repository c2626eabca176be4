package agents

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

var containersCheck = checks.Check{
	Name:          "containers",
	Title:         "Containers of agent Pods",
	Needs:         []cluster.Source{cluster.SourceAgents},
	AlsoReads:     []cluster.Source{cluster.SourceEvents},
	WhyNoEvidence: noStartedPods,
	Run:           checkContainers,
}

func noStartedPods(in *checks.Input) string {
	hasStarted := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	return checks.UnlessFound(slices.ContainsFunc(in.Pods, hasStarted), "no agent Pod has started")
}

// checkContainers finds the agent Pods that exist and do not work, from their status and their events.
func checkContainers(in *checks.Input) finding.List {
	return in.Failures(slices.Concat(in.Pods, in.FailedPods))
}
