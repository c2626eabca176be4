package agents

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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
// It leaves a proxy without keys to checkProbes where that has read the cause.
func checkContainers(in *checks.Input) finding.List {
	explained := sets.New[finding.Subject]()
	for _, a := range in.All() {
		if len(a.Probed.Only(codes.NoSigningKeys)) > 0 {
			explained.Insert(a.Subject())
		}
	}
	return slices.DeleteFunc(in.Failures(slices.Concat(in.Pods, in.FailedPods)), func(f finding.Finding) bool {
		return f.Code == codes.NoSigningKeys && explained.Has(f.Subject)
	})
}
