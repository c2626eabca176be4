package checks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// broken grades a fault that makes every call to the webhook fail.
func broken(w *snapshot.Webhook) finding.Severity {
	if dormant(w) {
		return finding.Info
	}
	return finding.Error
}

// unreachable is like broken, but gentler on a server that is merely down and is allowed to be.
func unreachable(w *snapshot.Webhook) finding.Severity {
	if !w.FailsClosed() && !dormant(w) {
		return finding.Warning
	}
	return broken(w)
}

func consequence(w *snapshot.Webhook) string {
	if w.FailsClosed() {
		return "every request that it matches is rejected"
	}
	return "it is passed over in silence"
}

func warnIf(grave bool) finding.Severity {
	if grave {
		return finding.Warning
	}
	return finding.Info
}

// optIn is true when only labelled objects or namespaces reach the webhook.
func optIn(w *snapshot.Webhook) bool { return w.Namespaces.OptIn() || w.Objects.OptIn() }

// plainPod has none of the labels that opt in or out of anything.
func plainPod(namespace string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "app-", Labels: map[string]string{"app": "app"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func coversPods(w *snapshot.Webhook) bool {
	return w.RuleFor(webhooks.CreatePod(plainPod("default"), webhooks.Labels{})) != nil
}

// setField is a fix that changes one field of a webhook. In a cluster it comes with the command.
func setField[T any](in *input, w *snapshot.Webhook, advice, field string, value T) string {
	if !in.Live {
		return advice
	}
	encoded, _ := json.Marshal(value) // only API types are passed
	patch := fmt.Sprintf(`{"webhooks":[{"name":%q,%q:%s}]}`, w.Name, field, encoded)
	return fmt.Sprintf("%s, in its chart or manifest. For now: kubectl patch %s %s -p '%s'",
		advice, strings.ToLower(w.Configuration.GetKind()), w.Configuration.GetName(), strings.ReplaceAll(patch, "'", `'\''`))
}

func excludeNamespace(in *input, w *snapshot.Webhook, namespace string) string {
	selector := new(metav1.LabelSelector)
	if w.NamespaceSelector != nil {
		selector = w.NamespaceSelector.DeepCopy()
	}
	selector.MatchExpressions = append(selector.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{namespace}})
	return setField(in, w, "exclude "+namespace+" in its namespaceSelector", "namespaceSelector", selector)
}

// some lists a few names, and counts the rest.
func some(names []string) string {
	const few = 3
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
