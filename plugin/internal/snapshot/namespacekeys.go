package snapshot

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

// addKeysOnNamespace reports the Pod settings on a Namespace, where Istio and Linkerd would read them and we do not.
// A label by which some webhook selects namespaces has an effect after all. Read the webhooks first.
func (s *Snapshot) addKeysOnNamespace(namespace metav1.Object, subject finding.Subject) {
	var keys []string
	for key := range namespace.GetLabels() {
		selectsByIt := func(w *Webhook) bool { return w.Namespaces.HasKey(key) }
		if settings.IsKey(key) && !slices.ContainsFunc(s.Webhooks, selectsByIt) {
			keys = append(keys, key)
		}
	}
	for key := range namespace.GetAnnotations() {
		if settings.IsKey(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)

	for _, key := range slices.Compact(keys) {
		s.LikelyTypos.Add(finding.Finding{
			Code:     codes.NoEffect,
			Severity: finding.Warning,
			Subject:  subject,
			Message:  key + " has no effect on a Namespace, because the webhook reads it only from Pods",
			Fix: "move it to the Pod templates; to configure a whole namespace, add an entry to defaults.overrides, " +
				"or list it in webhook.excludeNamespaces",
		})
	}
}
