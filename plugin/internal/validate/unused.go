package validate

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// checkUnused finds keys that the user changed and that another value cancels.
func (c *checker) checkUnused() {
	excluded := append([]string{"kube-system", "kube-public", "kube-node-lease", values.DefaultNamespace}, c.Webhook.ExcludeNamespaces...)
	for _, namespace := range c.Defaults.Mirror.Namespaces {
		if slices.Contains(excluded, namespace) {
			c.add(finding.NoEffect, finding.Warning, "defaults.mirror.namespaces", "name the mirror in the manifests of that namespace", "the webhook never sees %s", namespace)
		}
	}
	if c.Defaults.Mirror.Enforce && !c.Guard.Enabled {
		c.add(finding.NoEffect, finding.Warning, "defaults.mirror.enforce", "set guard.enabled", "nothing enforces the mirror without the guard")
	}
	for _, rule := range []struct {
		applies bool
		keys    string
		reason  string
	}{
		{!c.CertManager.Enabled, "certManager.issuer.create certManager.issuer.name certManager.issuer.kind", "certManager.enabled is false"},
		{c.CertManager.Enabled && c.CertManager.Issuer.Create, "certManager.issuer.kind", "certManager.issuer.create is true"},
		{c.CertManager.Enabled, "tls.caOverlap", "cert-manager rotates the certificate"},
		{c.TLS.ExistingSecret != "", "tls.caLifetime tls.leafLifetime tls.caOverlap", "the certificate is your own"},
		{!c.Metrics.Enabled, "metrics.port metrics.secure metrics.serviceMonitor.enabled metrics.prometheusRule.enabled metrics.dashboard.enabled", "metrics.enabled is false"},
		{c.TLS.ClientCA == "", "tls.clientNames", "tls.clientCA is empty"},
		{c.HostNetwork, "networkPolicy.enabled", "a NetworkPolicy does not apply on the host's network"},
		{!c.Guard.Enabled, "guard.action", "guard.enabled is false"},
		{c.Image.Digest != "", "image.tag", "image.digest wins"},
		{c.PodDisruptionBudget.MinAvailable != nil, "podDisruptionBudget.maxUnavailable", "minAvailable replaces it"},
		{c.Webhook.URL != "" && c.ReplicaCount > 0, "replicaCount", "the API server calls webhook.url, not these servers"},
	} {
		for key := range strings.FieldsSeq(rule.keys) {
			path := strings.Split(key, ".")
			value, set := values.Get(c.User, path)
			if standard, _ := values.Get(c.Chart.Values, path); rule.applies && set && !reflect.DeepEqual(value, standard) {
				c.add(finding.NoEffect, finding.Info, key, "remove it", "it has no effect: %s", rule.reason)
			}
		}
	}
}
