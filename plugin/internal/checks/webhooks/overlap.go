package webhooks

import (
	"fmt"
	"regexp"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var overlapCheck = checks.Check{
	Name:          "overlap",
	Title:         "Overlap between injectors",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noPodMutators,
	Run:           checks.ByCause(checkOverlap),
}

// injectorWords tell an injector by its name or path, because a configuration does not say what its webhook adds.
var injectorWords = regexp.MustCompile(`inject|sidecar`)

// checkOverlap finds sidecar injectors that select the same Pods. It reports each pair on the one called first.
func checkOverlap(in *checks.Input) checks.Faults {
	injectors := lists.Filter(PodMutators(in), func(w *cluster.Webhook) bool {
		return injectorWords.MatchString(w.ID()+w.Path()) && !w.InjectionIsOff
	})

	var found checks.Faults
	for i, w := range injectors {
		// The webhooks of one server are one injector, unless the same webhook is registered twice.
		later := lists.Filter(injectors[i+1:], func(other *cluster.Webhook) bool {
			return other.Server() != w.Server() || other.Name == w.Name
		})
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.OverlappingInjectors,
			Severity: checks.WarningIf(shared.automatic),
			Webhook:  w,
			Cause:    fmt.Sprintf("it and %s both select some Pods for injection", lists.Summarize(shared.ids)),
			Fix:      checks.Advise("if the sidecars are not meant to run together, narrow the selectors of one"),
		})
	}
	return found
}

var reinvocationCheck = checks.Check{
	Name:          "reinvocation",
	Title:         "Reinvocation of Pod mutators",
	Needs:         []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
	WhyNoEvidence: noPodMutators,
	Run:           checks.ByCause(checkReinvocation),
}

// checkReinvocation finds the Pod mutators that are called only once, before others that may add containers.
func checkReinvocation(in *checks.Input) checks.Faults {
	var found checks.Faults
	mutators := PodMutators(in)
	for i, w := range mutators {
		if *w.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy {
			continue
		}
		// The webhooks of one configuration were written with each other in mind.
		later := lists.Filter(mutators[i+1:], func(other *cluster.Webhook) bool { return !InSameConfiguration(w, other) })
		shared := findOverlap(in, w, later)
		if len(shared.ids) == 0 {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.ReinvocationNever,
			Severity: checks.WarningIf(shared.automatic),
			Webhook:  w,
			Cause: fmt.Sprintf("it is called once, before %s, and so misses the containers added after it",
				lists.Summarize(shared.ids)),
			Fix: checks.PatchFix(in, checks.FieldChange{
				Advice: "if its changes are safe to repeat, set reinvocationPolicy to IfNeeded",
				Field:  "reinvocationPolicy",
				Value:  checks.Always(registrationv1.IfNeededReinvocationPolicy),
			}),
		})
	}
	return found
}

// plainPod returns a Pod with none of the labels that opt in to a webhook or out of it.
func plainPod(namespace string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    namespace,
			GenerateName: "app-",
			Labels:       map[string]string{"app": "app"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

// hasBroadRules reports whether the webhook's rules cover Pods or every core resource,
// so that its failure is felt across the cluster.
func hasBroadRules(w *cluster.Webhook) bool {
	return w.CoversPods() || hasWildcard(w)
}

// InSameConfiguration reports whether two mutating webhooks belong to one configuration.
func InSameConfiguration(a, b *cluster.Webhook) bool {
	return a.Configuration.GetName() == b.Configuration.GetName()
}

// PodMutators returns the mutating webhooks that may be called for a new Pod, in call order.
func PodMutators(in *checks.Input) []*cluster.Webhook {
	return checks.Once(in, "podMutators", findPodMutators)
}

func findPodMutators(in *checks.Input) []*cluster.Webhook {
	return lists.Filter(PodWebhooks(in), (*cluster.Webhook).Mutating)
}

// overlap lists the webhooks that are called for some of the same Pods as a given one.
type overlap struct {
	ids []string
	// automatic is true if a Pod that opts in to one webhook gets another too, and false if it must ask for both.
	automatic bool
}

// findOverlap returns the candidates that share Pods with the webhook.
func findOverlap(in *checks.Input, w *cluster.Webhook, candidates []*cluster.Webhook) overlap {
	var found overlap
	for _, other := range candidates {
		if !shareAnyPod(in, w, other) {
			continue
		}
		found.ids = append(found.ids, other.ID())
		if optInImplies(w, other) || optInImplies(other, w) {
			found.automatic = true
		}
	}
	return found
}

// optInImplies reports whether a Pod that a selects has every label that b requires.
func optInImplies(a, b *cluster.Webhook) bool {
	return a.Namespaces.OptInsWithin(b.Namespaces) && a.Objects.OptInsWithin(b.Objects)
}

// shareAnyPod reports whether there could be a Pod for which both webhooks are called.
func shareAnyPod(in *checks.Input, a, b *cluster.Webhook) bool {
	podLabels, satisfiable := slices.Concat(a.Objects, b.Objects).Example(nil)
	if !satisfiable {
		return false
	}
	hasConditions := len(a.MatchConditions) > 0 || len(b.MatchConditions) > 0
	for _, namespaceLabels := range namespacesMatching(in, slices.Concat(a.Namespaces, b.Namespaces)) {
		if in.Live && !hasConditions {
			return true
		}
		pod := plainPod(metav1.NamespaceDefault)
		pod.Labels = podLabels
		if name, ok := namespaceLabels[corev1.LabelMetadataName]; ok {
			pod.Namespace = name
		}
		request := webhooks.CreatePod(pod, webhooks.Labels{Set: namespaceLabels})
		if a.Match(request).Answer != webhooks.No && b.Match(request).Answer != webhooks.No {
			return true
		}
	}
	return false
}

// namespacesMatching returns the labels of the cluster's namespaces that match the selector.
// Manifests may be applied to any cluster, so for them it returns one synthetic namespace that matches.
func namespacesMatching(in *checks.Input, selector webhooks.Selector) []labels.Set {
	example, satisfiable := selector.Example(nil)
	if !satisfiable {
		return nil
	}
	if !in.Live {
		return []labels.Set{example}
	}
	var matching []labels.Set
	for _, namespaceLabels := range in.Namespaces {
		answer, _ := selector.Match(webhooks.Labels{Set: namespaceLabels})
		if answer == webhooks.Yes {
			matching = append(matching, namespaceLabels)
		}
	}
	return matching
}
