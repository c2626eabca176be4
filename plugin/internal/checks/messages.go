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
)

// reapplyChart is the fix for one of the chart's objects that was changed or deleted by hand.
const reapplyChart = "sync the chart again, or run helm upgrade with the same values, and on Helm 4 --force-conflicts"

// releaseSubject names the install in a finding.
func releaseSubject(in *input) finding.Subject {
	return finding.About("release", in.Install.Namespace, in.Install.Name)
}

// effectOfFailure says what happens to a request when the call to the webhook fails.
func effectOfFailure(w *snapshot.Webhook) string {
	if w.FailsClosed() {
		return "every request that it matches is rejected"
	}
	return "it is passed over in silence"
}

// summarize sorts the names, drops repeats, lists the first few and counts the rest.
func summarize(names []string) string {
	const maxListed = 3
	unique := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(unique) <= maxListed {
		return strings.Join(unique, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(unique[:maxListed], ", "), len(unique)-maxListed)
}

// fieldChange is a change to one field of a webhook.
type fieldChange struct {
	// advice describes the change in words.
	advice string
	field  string
	value  any
}

// patchFix returns the fix that makes a change to a webhook. For a cluster it ends with the kubectl command.
func patchFix(in *input, w *snapshot.Webhook, change fieldChange) string {
	if !in.Live {
		return change.advice
	}
	value, _ := json.Marshal(change.value) // Only API types are passed, which always encode.

	// The two injection webhooks of this chart differ only in their selectors, so one command repairs both.
	patched := in.WebhooksOfInjector(w)
	if strings.HasSuffix(change.field, "Selector") {
		patched = []*snapshot.Webhook{w}
	}
	var entries []string
	for _, each := range patched {
		entries = append(entries, fmt.Sprintf(`{"name":%q,%q:%s}`, each.Name, change.field, value))
	}
	patch := `{"webhooks":[` + strings.Join(entries, ",") + `]}`
	shellEscaped := strings.ReplaceAll(patch, "'", `'\''`)
	return fmt.Sprintf("%s, in its chart or manifest. For now: kubectl patch %s %s -p '%s'",
		change.advice, strings.ToLower(w.Configuration.GetKind()), w.Configuration.GetName(), shellEscaped)
}

// excludeNamespaceFix returns the fix that adds an exclusion to the webhook's namespaceSelector.
func excludeNamespaceFix(in *input, w *snapshot.Webhook, namespace string) string {
	selector := new(metav1.LabelSelector)
	if w.NamespaceSelector != nil {
		selector = w.NamespaceSelector.DeepCopy()
	}
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key:      corev1.LabelMetadataName,
		Operator: metav1.LabelSelectorOpNotIn,
		Values:   []string{namespace},
	})
	return patchFix(in, w, fieldChange{
		advice: "exclude " + namespace + " in its namespaceSelector",
		field:  "namespaceSelector",
		value:  selector,
	})
}

// deleteConfigurationCommand returns the command that deletes the webhook's whole configuration.
func deleteConfigurationCommand(w *snapshot.Webhook) string {
	return fmt.Sprintf("kubectl delete %s %s", w.Configuration.GetKind(), w.Configuration.GetName())
}
