package validate

import "testing"

func TestKeysWithNoEffect(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "mirror in an excluded namespace",
			faulty:   "{defaults: {mirror: {namespaces: [a]}}, webhook: {excludeNamespaces: [a]}}",
			fixed:    "defaults: {mirror: {namespaces: [a]}}",
			want:     "warning no-effect defaults.mirror.namespaces",
			wantText: "the webhook is never called for namespace a",
		},
		{
			name:     "enforcement without the guard",
			faulty:   "defaults: {mirror: {enforce: true}}",
			fixed:    "{defaults: {mirror: {enforce: true}}, guard: {enabled: true}}",
			want:     "warning no-effect defaults.mirror.enforce",
			wantText: "set guard.enabled",
		},
		{
			name:     "issuer without cert-manager",
			faulty:   "certManager: {issuer: {name: mine}}",
			fixed:    "certManager: {issuer: {name: mine}, enabled: true}",
			want:     "info no-effect certManager.issuer.name",
			wantText: "certManager.enabled is false",
		},
		{
			name:     "kind of the chart's own issuer",
			faulty:   "certManager: {enabled: true, issuer: {kind: ClusterIssuer}}",
			fixed:    "certManager: {enabled: true, issuer: {kind: Issuer}}",
			want:     "info no-effect certManager.issuer.kind",
			wantText: "certManager.issuer.create is true",
		},
		{
			name:     "overlap with cert-manager",
			faulty:   "{certManager: {enabled: true}, tls: {caOverlap: 5m}}",
			fixed:    "certManager: {enabled: true}",
			want:     "info no-effect tls.caOverlap",
			wantText: "cert-manager rotates",
		},
		{
			name:     "lifetime of your own certificate",
			faulty:   "{tls: {existingSecret: mine, leafLifetime: 1s}, webhook: {annotations: {inject: ca}}}",
			fixed:    "{tls: {existingSecret: mine}, webhook: {annotations: {inject: ca}}}",
			want:     "info no-effect tls.leafLifetime",
			wantText: "the certificate comes from tls.existingSecret",
		},
		{
			name:     "dashboard without metrics",
			faulty:   "metrics: {enabled: false, dashboard: {enabled: true}}",
			fixed:    "metrics: {enabled: false}",
			want:     "info no-effect metrics.dashboard.enabled",
			wantText: "metrics.enabled is false",
		},
		{
			name:     "alerts with nothing to scrape",
			faulty:   "metrics: {enabled: false, prometheusRule: {enabled: true}}",
			fixed:    "metrics: {enabled: false, prometheusRule: {enabled: true}, podMonitor: {enabled: true}}",
			want:     "info no-effect metrics.prometheusRule.enabled",
			wantText: "metrics.podMonitor.enabled",
		},
		{
			name:     "PodMonitor for upstream's proxy",
			faulty:   withProxySidecar("") + "metrics: {podMonitor: {enabled: true}}",
			fixed:    soundValues + "metrics: {podMonitor: {enabled: true}}",
			want:     "info no-effect metrics.podMonitor.enabled",
			wantText: "only the builtin profile",
		},
		{
			name:   "upstream's image under builtin",
			faulty: withIssuer(goodIssuer, "", "images: {authbridgeProxy: 'a:1.2.3'}"),
			fixed: withIssuer(goodIssuer, "",
				"images: {authbridgeProxy: 'a:1.2.3'}, overrides: [{name: a, namespaces: [a], profile: proxy-sidecar}]"),
			want:     "info no-effect defaults.images.authbridgeProxy",
			wantText: "only the proxy-sidecar profile",
		},
		{
			name:     "upstream's image in an override under builtin",
			faulty:   withOverride("auth: {issuer: '" + goodIssuer + "'}, images: {authbridgeProxy: 'a:1.2.3'}"),
			fixed:    withOverride("auth: {issuer: '" + goodIssuer + "'}, images: {authbridgeProxy: 'a:1.2.3'}, profile: proxy-sidecar"),
			want:     "info no-effect defaults.overrides.0.images.authbridgeProxy",
			wantText: "only the proxy-sidecar profile",
		},
		{
			name:     "client names without a client CA",
			faulty:   "tls: {clientNames: [a]}",
			fixed:    "tls: {clientNames: []}",
			want:     "info no-effect tls.clientNames",
			wantText: "tls.clientCA is empty",
		},
		{
			name:     "NetworkPolicy on the host's network",
			faulty:   "{hostNetwork: true, networkPolicy: {enabled: true}}",
			fixed:    "hostNetwork: true",
			want:     "info no-effect networkPolicy.enabled",
			wantText: "does not apply",
		},
		{
			name:     "action without the guard",
			faulty:   "guard: {action: warn}",
			fixed:    "guard: {action: warn, enabled: true}",
			want:     "info no-effect guard.action",
			wantText: "guard.enabled is false",
		},
		{
			name:     "tag beside a digest",
			faulty:   "image: {tag: latest, digest: '" + digest + "'}",
			fixed:    "image: {digest: '" + digest + "'}",
			want:     "info no-effect image.tag",
			wantText: "image.digest is used instead",
		},
		{
			name:     "both limits of the budget",
			faulty:   "podDisruptionBudget: {minAvailable: 1, maxUnavailable: 2}",
			fixed:    "podDisruptionBudget: {minAvailable: 1}",
			want:     "info no-effect podDisruptionBudget.maxUnavailable",
			wantText: "minAvailable replaces it",
		},
		{
			name:     "replicas beside a URL",
			faulty:   "{replicaCount: 3, webhook: {url: 'https://127.0.0.1:9443'}}",
			fixed:    "{replicaCount: 0, webhook: {url: 'https://127.0.0.1:9443'}}",
			want:     "info no-effect replicaCount",
			wantText: "the API server calls webhook.url",
		},
	})
}
