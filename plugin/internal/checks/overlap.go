package checks

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var injectorOverlap = Check{
	Title: "no two injectors select the same Pods",
	needs: needs(snapshot.SourceConfigurations, snapshot.SourceNamespaces),
	run: func(in *input, found *finding.List) {
		injectors := slices.DeleteFunc(slices.Clone(in.podMutators()), func(w *snapshot.Webhook) bool {
			return !injectorWords.MatchString(w.ID() + w.Path())
		})
		for i, w := range injectors {
			// One server's entries are one injector, unless the same entry is registered twice.
			separate := func(other *snapshot.Webhook) bool { return other.Name == w.Name || other.Server() != w.Server() }
			if others, certain := sharingPods(in, w, injectors[i+1:], separate); len(others) > 0 {
				found.Add(finding.Finding{
					Code:     finding.OverlappingInjectors,
					Severity: warnIf(certain),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("it and %s both select some Pods for injection", some(others)),
					Fix:      "if the sidecars are not meant to run together, narrow the selectors of one",
				})
			}
		}
	},
}

// injectorWords is how injectors name themselves. A configuration does not say what its webhook adds.
var injectorWords = regexp.MustCompile(`inject|sidecar`)

func (in *input) findPodMutators() []*snapshot.Webhook {
	return slices.DeleteFunc(slices.Clone(in.Webhooks), func(w *snapshot.Webhook) bool { return !w.Mutating() || !coversPods(w) || dormant(w) })
}

// sharingPods names the candidates that some Pod reaches along with w. It is certain
// when opting in to one is enough for the other, and not when a Pod must ask for both.
func sharingPods(in *input, w *snapshot.Webhook, candidates []*snapshot.Webhook, counts func(*snapshot.Webhook) bool) (names []string, certain bool) {
	for _, other := range candidates {
		if counts(other) && sharePod(in, w, other) {
			names = append(names, other.ID())
			certain = certain || enoughFor(w, other) || enoughFor(other, w)
		}
	}
	return names, certain
}

func enoughFor(a, b *snapshot.Webhook) bool {
	return a.Namespaces.OptInsWithin(b.Namespaces) && a.Objects.OptInsWithin(b.Objects)
}

func sharePod(in *input, a, b *snapshot.Webhook) bool {
	podLabels, podExists := slices.Concat(a.Objects, b.Objects).Example(nil)
	bothNamespaces := slices.Concat(a.Namespaces, b.Namespaces)
	namespaceLabels, namespaceExists := bothNamespaces.Example(nil)
	if !podExists || !namespaceExists {
		return false
	}
	candidates := []webhooks.Labels{{Set: namespaceLabels}}
	if in.Live {
		// In a cluster, only namespaces that exist count.
		candidates = nil
		for _, set := range in.Namespaces {
			if verdict, _ := bothNamespaces.Match(webhooks.Labels{Set: set}); verdict == webhooks.Yes {
				if candidates = append(candidates, webhooks.Labels{Set: set}); len(a.MatchConditions)+len(b.MatchConditions) == 0 {
					return true
				}
			}
		}
	}
	return slices.ContainsFunc(candidates, func(namespace webhooks.Labels) bool {
		pod := plainPod("default")
		if pod.Labels = podLabels; namespace.Has(corev1.LabelMetadataName) {
			pod.Namespace = namespace.Get(corev1.LabelMetadataName)
		}
		request := webhooks.CreatePod(pod, namespace)
		return a.Match(request).Answer != webhooks.No && b.Match(request).Answer != webhooks.No
	})
}
