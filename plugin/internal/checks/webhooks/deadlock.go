package webhooks

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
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
// Once all the Pods involved are down, none can come back.
func checkDeadlocks(in *checks.Input) checks.Faults {
	blockers := lists.Filter(in.Webhooks, func(w *cluster.Webhook) bool { return w.Backend != nil && w.FailsClosed() })

	var found checks.Faults
	for _, w := range blockers {
		restart := intercepts(w, restartWrites(in, w))
		rollout, workload := interceptsOwnRollout(in, w)
		switch {
		case rollout.Answer > restart.Answer:
			what := "changes to its own " + workload.Subject().Object
			found.Add(deadlockFault(in, w, rollout, what, "so while it is down nobody can repair or roll back its server"))
		case restart.Answer != webhooks.No:
			found.Add(selfDeadlockFault(in, w, restart))
		}
	}
	found.Add(mutualDeadlockFaults(in, blockers)...)
	return found
}

// restartWrites returns the writes without which no new Pod of the webhook's server takes calls.
func restartWrites(in *checks.Input, w *cluster.Webhook) []write {
	backend := w.Backend
	service := metav1.ObjectMeta{Namespace: w.ClientConfig.Service.Namespace, Name: w.ClientConfig.Service.Name}
	var selector map[string]string
	if backend.Service != nil {
		service.Labels = backend.Service.Labels
		selector = backend.Service.Spec.Selector
		if len(selector) == 0 {
			return nil // A Service without a selector has no Pods to block.
		}
	}

	var writes []write
	for _, workload := range backend.Workloads {
		writes = append(writes, podStartWrites(in, workload.Pod)...)
		if workload.Kind == "StatefulSet" {
			// The new Pod takes the name of the old one.
			writes = append(writes, podWrite(in, kubeletUser, apiadmission.Delete, workload.Pod))
		}
	}
	if len(backend.Workloads) == 0 {
		// The Pods are unknown, except that they have the labels that their Service selects.
		pod := plainPod(service.Namespace)
		pod.Labels = selector
		for _, each := range podStartWrites(in, pod) {
			each.PartialLabels = each.Kind.Kind == "Pod"
			writes = append(writes, each)
		}
	}
	for _, each := range endpointWrites(in, service) {
		each.PartialLabels = backend.Service == nil
		writes = append(writes, each)
	}
	return writes
}

func selfDeadlockFault(in *checks.Input, w *cluster.Webhook, restart interception) checks.Fault {
	if restart.Field != "" && len(w.Backend.Workloads) == 0 {
		return checks.Fault{
			Code:     codes.NotChecked,
			Severity: finding.Skipped,
			Webhook:  w,
			Cause:    "its own Pods were not found, and whether it blocks them depends on its " + restart.String(),
			Fix:      checks.Advise("audit it together with its Namespace, Service and workload"),
		}
	}
	what := "its own Pods in " + w.ClientConfig.Service.Namespace
	return deadlockFault(in, w, restart, what, "so once they are all down none can start to take calls")
}

// interceptsOwnRollout says whether a workload of the webhook's server cannot be changed without the webhook, and which.
func interceptsOwnRollout(in *checks.Input, w *cluster.Webhook) (surest interception, of *workloads.Workload) {
	for _, workload := range w.Backend.Workloads {
		if workload.Group != appsv1.GroupName {
			continue
		}
		metadata := metav1.ObjectMeta{Namespace: workload.Namespace, Name: workload.Name, Labels: workload.Object.GetLabels()}
		recreates := workload.Object.Field("spec", "strategy", "type") == string(appsv1.RecreateDeploymentStrategyType)
		rollout := intercepts(w, rolloutWrites(in, workload.Kind, metadata, workload.Pod, recreates))
		if rollout.Answer > surest.Answer {
			surest, of = rollout, workload
		}
	}
	return surest, of
}

func deadlockFault(in *checks.Input, w *cluster.Webhook, blocked interception, what, outcome string) checks.Fault {
	severity := finding.Error
	if blocked.Answer == webhooks.Maybe {
		severity = finding.Warning
		outcome = blocked.doubt()
	}
	return checks.Fault{
		Code:     codes.SelfDeadlock,
		Severity: severity,
		Webhook:  w,
		Cause:    fmt.Sprintf("it fails closed on %s, %s", blocked.of(what), outcome),
		Fix:      excludeNamespacesFix(in),
		Exclude:  []string{w.ClientConfig.Service.Namespace},
	}
}

func noWebhookServices(in *checks.Input) string {
	return checks.UnlessFound(slices.ContainsFunc(in.Webhooks, hasService), "no admission webhook has a Service")
}

func mutualDeadlockFaults(in *checks.Input, blockers []*cluster.Webhook) checks.Faults {
	blockers = withRulesForRestarts(in, blockers)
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
			Exclude: []string{other.ClientConfig.Service.Namespace},
		})
	}
	return found
}

// withRulesForRestarts keeps the webhooks whose rules cover a write that some server's restart needs.
// Most have none, and the graph compares every pair of those that remain.
func withRulesForRestarts(in *checks.Input, all []*cluster.Webhook) []*cluster.Webhook {
	var needed []write
	for _, w := range all {
		needed = append(needed, restartWrites(in, w)...)
	}
	needed = lists.FirstOfEach(needed, func(each write) string { return each.Describe() })
	return lists.Filter(all, func(w *cluster.Webhook) bool {
		return slices.ContainsFunc(needed, func(each write) bool { return w.RuleFor(each.Request) != nil })
	})
}

// dependencyGraph maps a backend to the webhooks of other backends that must answer before its Pods can start.
type dependencyGraph map[*cluster.Backend][]*cluster.Webhook

func newDependencyGraph(in *checks.Input, blockers []*cluster.Webhook) dependencyGraph {
	graph := dependencyGraph{}
	for _, target := range blockers {
		if _, done := graph[target.Backend]; done {
			continue
		}
		writes := restartWrites(in, target)
		var dependencies []*cluster.Webhook
		for _, w := range blockers {
			if w.Backend != target.Backend && intercepts(w, writes).Answer == webhooks.Yes {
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

// excludeNamespacesFix excludes every namespace that any finding about the webhook asks to exclude.
// A patch replaces the whole list of expressions, so it would otherwise undo the one before it.
func excludeNamespacesFix(in *checks.Input) checks.FixFunc {
	selectorOf := func(w *cluster.Webhook) any {
		selector := new(metav1.LabelSelector)
		if w.NamespaceSelector != nil {
			selector = w.NamespaceSelector.DeepCopy()
		}
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key:      corev1.LabelMetadataName,
			Operator: metav1.LabelSelectorOpNotIn,
			Values:   sets.List(exclusions(in)[w]),
		})
		return selector
	}

	return func(affected []*cluster.Webhook) finding.Remedy {
		namespaces := sets.New[string]()
		for _, w := range affected {
			namespaces = namespaces.Union(exclusions(in)[w])
		}
		fix := checks.PatchFix(in, checks.FieldChange{
			Advice: "exclude " + strings.Join(sets.List(namespaces), " and ") + " in its namespaceSelector",
			Field:  "namespaceSelector",
			Value:  selectorOf,
		})
		return fix(affected)
	}
}

func exclusions(in *checks.Input) map[*cluster.Webhook]sets.Set[string] {
	return checks.Once(in, "exclusions", findExclusions)
}

// findExclusions returns the namespaces that each webhook ought to leave out.
func findExclusions(in *checks.Input) map[*cluster.Webhook]sets.Set[string] {
	exclusions := map[*cluster.Webhook]sets.Set[string]{}
	for _, f := range slices.Concat(checkDeadlocks(in), checkControlPlane(in)) {
		exclusions[f.Webhook] = exclusions[f.Webhook].Union(sets.New(f.Exclude...))
	}
	return exclusions
}
