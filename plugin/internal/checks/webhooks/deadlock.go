package webhooks

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var deadlockCheck = checks.Check{
	Name:  "deadlocks",
	Title: "Restart of each webhook's own server",
	Needs: []cluster.Source{
		cluster.SourceConfigurations,
		cluster.SourceNamespaces,
		cluster.SourceServices,
		cluster.SourceBackends,
	},
	WhyNoEvidence: noWebhookServices,
	Run:           checks.ByCause(checkDeadlocks),
}

// checkDeadlocks finds the webhooks that block the Pods of their own server, directly or through other webhooks.
// Once all the Pods involved are down, none can be created.
func checkDeadlocks(in *checks.Input) checks.Faults {
	var blockers []*cluster.Webhook
	for _, w := range in.Webhooks {
		if w.Backend != nil && w.FailsClosed() && w.CoversPods() {
			blockers = append(blockers, w)
		}
	}

	var found checks.Faults
	for _, w := range blockers {
		found.Add(selfDeadlockFaults(in, w)...)
	}
	found.Add(mutualDeadlockFaults(in, blockers)...)

	for _, w := range in.Webhooks {
		if w.Backend != nil && w.FailsClosed() && blocks(in, w, w).Answer == webhooks.No {
			found.Add(ownWorkloadFaults(in, w)...)
		}
	}
	return found
}

// blocks reports whether w is called for the Pods that serve target, which may be w itself.
func blocks(in *checks.Input, w, target *cluster.Webhook) webhooks.Match {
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

func selfDeadlockFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	match := blocks(in, w, w)
	if match.Answer == webhooks.No {
		return nil
	}
	if match.Answer == webhooks.Maybe && len(w.Backend.Workloads) == 0 {
		return checks.Faults{{
			Code:     codes.NotChecked,
			Severity: finding.Skipped,
			Webhook:  w,
			Cause: fmt.Sprintf("its own Pods were not found, and whether it blocks them depends on its %s",
				match),
			Fix: checks.Advise("audit it together with its Namespace, Service and workload"),
		}}
	}

	namespace := w.ClientConfig.Service.Namespace
	severity := finding.Error
	outcome := "so once they are all down none can start"
	if match.Answer == webhooks.Maybe {
		severity = finding.Warning
		outcome = "unless they are excluded by its " + match.String()
	}
	return checks.Faults{{
		Code:     codes.SelfDeadlock,
		Severity: severity,
		Webhook:  w,
		Cause:    fmt.Sprintf("it fails closed on its own Pods in %s, %s", namespace, outcome),
		Fix:      excludeNamespacesFix(in),
		Exclude:  namespace,
	}}
}

// ownWorkloadFaults covers a webhook whose Pods can be replaced, but whose workload cannot be changed without it.
func ownWorkloadFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	for _, workload := range w.Backend.Workloads {
		if workload.Group != appsv1.GroupName {
			continue
		}
		metadata := metav1.ObjectMeta{
			Namespace: workload.Namespace,
			Name:      workload.Name,
			Labels:    workload.Object.GetLabels(),
		}
		var match webhooks.Match
		for _, request := range workloadWrites(in, workload.Kind, metadata) {
			match = strongerMatch(match, w.Match(request))
		}
		if match.Answer == webhooks.No {
			continue
		}

		fault := checks.Fault{
			Code:     codes.SelfDeadlock,
			Severity: finding.Error,
			Webhook:  w,
			Cause:    fmt.Sprintf("it fails closed on its own %s, ", workload.Subject().Object),
			Fix:      excludeNamespacesFix(in),
			Exclude:  workload.Namespace,
		}
		if match.Answer == webhooks.Maybe {
			fault.Severity = finding.Warning
			fault.Cause += "unless that is excluded by its " + match.String()
		} else {
			fault.Cause += "so while it is down nobody can repair, scale or roll back its server"
		}
		return checks.Faults{fault}
	}
	return nil
}

func noWebhookServices(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Webhooks, hasService), "no admission webhook has a Service")
}

func mutualDeadlockFaults(in *checks.Input, blockers []*cluster.Webhook) checks.Faults {
	graph := newDependencyGraph(in, blockers)
	var found checks.Faults
	for _, w := range blockers {
		other := graph.findCycle(w)
		if other == nil {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.MutualDeadlock,
			Severity: finding.Error,
			Webhook:  w,
			Cause: "it fails closed on the Pods of " + other.ID() +
				", which in turn must admit its own Pods, so if both are down neither can start",
			Fix:     excludeNamespacesFix(in),
			Exclude: other.ClientConfig.Service.Namespace,
		})
	}
	return found
}

// dependencyGraph maps a backend to the webhooks of other backends that must answer before its Pods can start.
type dependencyGraph map[*cluster.Backend][]*cluster.Webhook

func newDependencyGraph(in *checks.Input, blockers []*cluster.Webhook) dependencyGraph {
	graph := dependencyGraph{}
	for _, target := range blockers {
		if _, done := graph[target.Backend]; done {
			continue
		}
		var dependencies []*cluster.Webhook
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
func (g dependencyGraph) findCycle(w *cluster.Webhook) *cluster.Webhook {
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
