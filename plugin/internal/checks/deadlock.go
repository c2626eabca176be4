package checks

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var deadlockCheck = Check{
	Title: "every webhook's server can restart without it",
	needs: []snapshot.Source{
		snapshot.SourceConfigurations,
		snapshot.SourceNamespaces,
		snapshot.SourceServices,
		snapshot.SourceBackends,
	},
	run: checkDeadlocks,
}

// checkDeadlocks finds the webhooks that block the Pods of their own server, directly or through other webhooks.
// Once all the Pods involved are down, none can be created.
func checkDeadlocks(in *input) finding.List {
	var blockers []*snapshot.Webhook
	for _, w := range in.Webhooks {
		if w.Backend != nil && w.FailsClosed() && coversPods(w) {
			blockers = append(blockers, w)
		}
	}

	var found finding.List
	for _, w := range blockers {
		found.Add(selfDeadlockFindings(in, w)...)
	}
	found.Add(mutualDeadlockFindings(in, blockers)...)
	return found
}

// blocks reports whether w is called for the Pods that serve target, which may be w itself.
func blocks(in *input, w, target *snapshot.Webhook) webhooks.Match {
	backend := target.Backend
	if len(backend.Workloads) > 0 {
		var match webhooks.Match
		for _, workload := range backend.Workloads {
			match = strongerMatch(match, in.Selects(w, workload.Pod))
		}
		return match
	}

	// The Pods are unknown, except that they have the labels that their Service selects.
	pod := plainPod(target.ClientConfig.Service.Namespace)
	pod.Labels = nil
	if backend.Service != nil {
		if len(backend.Service.Spec.Selector) == 0 {
			// A Service without a selector has no Pods to block.
			return webhooks.Match{Answer: webhooks.No}
		}
		pod.Labels = backend.Service.Spec.Selector
	}
	request := webhooks.CreatePod(pod, in.NamespaceLabels(pod.Namespace))
	request.PartialLabels = true
	return w.Match(request)
}

func selfDeadlockFindings(in *input, w *snapshot.Webhook) finding.List {
	match := blocks(in, w, w)
	if match.Answer == webhooks.No {
		return nil
	}
	if match.Answer == webhooks.Maybe && len(w.Backend.Workloads) == 0 {
		return finding.List{{
			Code:     finding.NotChecked,
			Severity: finding.Skipped,
			Subject:  w.Subject,
			Message: fmt.Sprintf("whether it holds back its own Pods depends on its %s, and they were not found",
				match),
			Fix: "audit it together with its Namespace, Service and workload",
		}}
	}

	namespace := w.ClientConfig.Service.Namespace
	severity := finding.Error
	outcome := "so once they are all down none can start"
	if match.Answer == webhooks.Maybe {
		severity = finding.Warning
		outcome = "unless they are kept out by its " + match.String()
	}
	return finding.List{{
		Code:     finding.SelfDeadlock,
		Severity: severity,
		Subject:  w.Subject,
		Message:  fmt.Sprintf("it fails closed on its own Pods in %s, %s", namespace, outcome),
		Fix:      excludeNamespaceFix(in, w, namespace),
	}}
}

func mutualDeadlockFindings(in *input, blockers []*snapshot.Webhook) finding.List {
	graph := newDependencyGraph(in, blockers)
	var found finding.List
	for _, w := range blockers {
		other := graph.findCycle(w)
		if other == nil {
			continue
		}
		found.Add(finding.Finding{
			Code:     finding.MutualDeadlock,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message: "it fails closed on the Pods of " + other.ID() +
				", which its own Pods need, so after a common outage neither can start",
			Fix: excludeNamespaceFix(in, w, other.ClientConfig.Service.Namespace),
		})
	}
	return found
}

// dependencyGraph maps a backend to the webhooks of other backends that must answer before its Pods can start.
type dependencyGraph map[*snapshot.Backend][]*snapshot.Webhook

func newDependencyGraph(in *input, blockers []*snapshot.Webhook) dependencyGraph {
	graph := dependencyGraph{}
	for _, target := range blockers {
		if _, done := graph[target.Backend]; done {
			continue
		}
		var dependencies []*snapshot.Webhook
		for _, w := range blockers {
			if w.Backend != target.Backend && blocks(in, w, target).Answer == webhooks.Yes {
				dependencies = append(dependencies, w)
			}
		}
		graph[target.Backend] = dependencies
	}
	return graph
}

// findCycle returns the nearest webhook that w's Pods depend on and whose own Pods depend on w, or nil.
func (g dependencyGraph) findCycle(w *snapshot.Webhook) *snapshot.Webhook {
	visited := sets.New(w.Backend)
	queue := slices.Clone(g[w.Backend])
	for len(queue) > 0 {
		other := queue[0]
		queue = queue[1:]
		if visited.Has(other.Backend) {
			continue
		}
		visited.Insert(other.Backend)
		if slices.Contains(g[other.Backend], w) {
			return other
		}
		queue = append(queue, g[other.Backend]...)
	}
	return nil
}
