package validate

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkUnused finds keys that the user changed, and that have no effect because of another value.
func (c *checker) checkUnused() {
	c.checkUnusedMirror()
	c.checkUnusedByProfile()

	for _, rule := range unusedKeyRules(&c.settings) {
		if !rule.applies {
			continue
		}
		for _, key := range rule.keys {
			if c.changedByUser(key) {
				c.reportUnused(key, rule.reason)
			}
		}
	}
}

// checkUnusedByProfile runs for the defaults, and for each override. The server refuses the keys whose absence would do harm.
func (c *checker) checkUnusedByProfile() {
	_, isInOverride := c.keyInOverride(authBridgeImageKey)
	isSet := isInOverride || c.override == "" && c.changedByUser(authBridgeImageKey)
	if isSet && !c.settings.mayUseProxySidecar() {
		c.reportUnused(authBridgeImageKey, "only the proxy-sidecar profile uses it")
	}
}

func (c *checker) reportUnused(key, reason string) {
	c.findings.Add(finding.New(codes.NoEffect, c.subject(key), "it has no effect: "+reason).WithSeverity(finding.Info).
		WithFix("remove it"))
}

// alwaysExcludedNamespaces are left out by the chart's namespaceSelector, whatever the values say.
var alwaysExcludedNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", values.DefaultNamespace}

// checkUnusedMirror gives warnings, not information, because the user relies on these keys to control images.
func (c *checker) checkUnusedMirror() {
	mirror := c.settings.Defaults.Mirror
	c.checkNamespacesAreSeen("defaults.mirror.namespaces", mirror.Namespaces,
		"name the mirror in the manifests of that namespace")
	if mirror.Enforce && !c.settings.Guard.Enabled {
		c.findings.Add(finding.New(codes.NoEffect, c.subject("defaults.mirror.enforce"),
			"nothing enforces the mirror without the guard").
			WithFix("set guard.enabled to true"))
	}
}

// checkNamespacesAreSeen finds the namespaces in a list that the webhook's selector leaves out.
func (c *checker) checkNamespacesAreSeen(key string, namespaces []string, fix string) {
	excluded := slices.Concat(alwaysExcludedNamespaces, c.settings.Webhook.ExcludeNamespaces)
	for _, namespace := range namespaces {
		if slices.Contains(excluded, namespace) {
			c.findings.Add(finding.New(codes.NoEffect, c.subject(key), "the webhook is never called for namespace "+namespace).
				WithFix(fix))
		}
	}
}

// unusedKeyRule says that, when it applies, some keys have no effect.
type unusedKeyRule struct {
	applies bool
	keys    []string
	reason  string
}

func unusedKeyRules(s *settings) []unusedKeyRule {
	return []unusedKeyRule{
		{
			applies: !s.CertManager.Enabled,
			keys: []string{
				"certManager.issuer.create",
				"certManager.issuer.name",
				"certManager.issuer.kind",
				"certManager.issuer.group",
			},
			reason: "certManager.enabled is false",
		},
		{
			applies: s.CertManager.Enabled && s.CertManager.Issuer.Create,
			keys:    []string{"certManager.issuer.kind", "certManager.issuer.group"},
			reason:  "certManager.issuer.create is true",
		},
		{
			applies: s.CertManager.Enabled && !s.CertManager.Issuer.Create,
			keys:    []string{"tls.caLifetime"},
			reason:  "your issuer has its own CA",
		},
		{
			applies: !s.RBAC.Create,
			keys:    []string{"rbac.doctorRole.create"},
			reason:  "rbac.create is false",
		},
		{
			applies: s.CertManager.Enabled,
			keys:    []string{"tls.caOverlap"},
			reason:  "cert-manager rotates the certificate",
		},
		{
			applies: s.TLS.ExistingSecret != "",
			keys:    []string{"tls.caLifetime", "tls.leafLifetime", "tls.caOverlap"},
			reason:  "the certificate comes from tls.existingSecret",
		},
		{
			applies: !s.Metrics.Enabled,
			keys:    []string{"metrics.port", "metrics.secure", "metrics.serviceMonitor.enabled"},
			reason:  "metrics.enabled is false",
		},
		{
			applies: !s.Metrics.Enabled && !s.Metrics.PodMonitor.Enabled,
			keys:    []string{"metrics.prometheusRule.enabled", "metrics.dashboard.enabled"},
			reason:  "metrics.enabled is false, and so is metrics.podMonitor.enabled",
		},
		{
			applies: s.Defaults.isProxySidecar() && len(s.Defaults.Overrides) == 0,
			keys:    []string{"metrics.podMonitor.enabled"},
			reason:  "only the builtin profile has metrics",
		},
		{
			applies: s.TLS.ClientCA == "",
			keys:    []string{"tls.clientNames"},
			reason:  "tls.clientCA is empty",
		},
		{
			applies: s.HostNetwork,
			keys:    []string{"networkPolicy.enabled"},
			reason:  "a NetworkPolicy does not apply on the host's network",
		},
		{
			applies: !s.Guard.Enabled,
			keys:    []string{"guard.action"},
			reason:  "guard.enabled is false",
		},
		{
			applies: s.Image.Digest != "",
			keys:    []string{"image.tag"},
			reason:  "image.digest is used instead",
		},
		{
			applies: s.PodDisruptionBudget.MinAvailable != nil,
			keys:    []string{"podDisruptionBudget.maxUnavailable"},
			reason:  "minAvailable replaces it",
		},
		{
			applies: s.Webhook.URL != "" && s.ReplicaCount > 0,
			keys:    []string{"replicaCount"},
			reason:  "the API server calls webhook.url, not these servers",
		},
	}
}

// changedByUser reports whether the user set a dotted key to something other than the chart's default.
func (c *checker) changedByUser(key string) bool {
	path := strings.Split(key, ".")
	value, isSet := values.Get(c.values.User, path)
	defaultValue, _ := values.Get(c.values.Chart.Values, path)
	// As JSON, a number is the same whether it came from a file or from --set. Both values can be encoded.
	encoded, _ := json.Marshal(value)
	encodedDefault, _ := json.Marshal(defaultValue)
	return isSet && !bytes.Equal(encoded, encodedDefault)
}
