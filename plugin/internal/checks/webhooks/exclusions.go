package webhooks

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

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
