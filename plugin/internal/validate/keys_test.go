package validate

import "testing"

func TestUnknownAndRemovedKeys(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{
		{
			name:     "typo",
			faulty:   "logLevl: info",
			fixed:    "logLevel: info",
			want:     "error unknown-value logLevl",
			wantText: "did you mean logLevel?",
		},
		{
			name:     "label outside matchLabels",
			faulty:   "defaults: {addons: [{name: a, selector: {app: b}}]}",
			fixed:    "defaults: {addons: [{name: a, selector: {matchLabels: {app: b}}}]}",
			want:     "error unknown-value defaults.addons.0.selector.app",
			wantText: "put it under matchLabels",
		},
		{
			name:     "key under the wrong parent",
			faulty:   "securityContext: {fsGroup: 1}",
			fixed:    "podSecurityContext: {fsGroup: 1}",
			want:     "error unknown-value securityContext.fsGroup",
			wantText: "podSecurityContext.fsGroup",
		},
		{
			name:     "umbrella chart's values",
			faulty:   "my-kagenti-webhook: {logLevel: info}",
			fixed:    "logLevel: info",
			want:     "error unknown-value my-kagenti-webhook",
			wantText: "add --values-key my-kagenti-webhook",
		},
		{
			name:     "dotted key",
			faulty:   "tls.caOverlap: 5m",
			fixed:    "tls: {caOverlap: 5m}",
			want:     "error unknown-value tls.caOverlap",
			wantText: "nest the keys",
		},
		{
			name:     "key like no other",
			faulty:   "guard: {zebra: 1}",
			fixed:    "guard: {}",
			want:     "error unknown-value guard.zebra",
			wantText: "remove it; the keys here are action, enabled",
		},
		{
			name:     "removed key",
			faulty:   "featureGates: {envoyProxy: true}",
			fixed:    "featureGates: {}",
			want:     "error unknown-value featureGates.envoyProxy",
			wantText: "changelog.md#upgrade-from-classic",
			fullRun:  true,
		},
		{
			name:     "removed key in an override",
			faulty:   withOverride("images: {envoyProxy: 'a:1.2.3'}"),
			fixed:    withOverride(""),
			want:     "error unknown-value defaults.overrides.0.images.envoyProxy",
			wantText: "changelog.md#upgrade-from-classic",
			fullRun:  true,
		},
		{
			name:     "removed image of the redirect",
			faulty:   "defaults: {images: {redirectInit: 'a:1.2.3'}}",
			fixed:    "defaults: {images: {proxy: 'a:1.2.3'}}",
			want:     "error unknown-value defaults.images.redirectInit",
			wantText: "the chart no longer has this key",
		},
		{
			name:     "removed iptables command",
			faulty:   "defaults: {proxy: {iptablesCmd: iptables-nft}}",
			fixed:    "defaults: {proxy: {}}",
			want:     "error unknown-value defaults.proxy.iptablesCmd",
			wantText: "the chart no longer has this key",
		},
		{
			name:     "removed profile",
			faulty:   "defaults: {profile: classic}",
			fixed:    "defaults: {profile: builtin}",
			want:     "error invalid-value defaults.profile",
			wantText: "changelog.md#upgrade-from-classic",
			fullRun:  true,
		},
		{
			name:     "removed profile in an override",
			faulty:   withOverride("profile: classic"),
			fixed:    withOverride(""),
			want:     "error invalid-value defaults.overrides.0.profile",
			wantText: "changelog.md#upgrade-from-classic",
			fullRun:  true,
		},
		{
			name:     "misspelt profile",
			faulty:   "defaults: {profile: proxy-sidcar}",
			fixed:    "defaults: {profile: ''}",
			want:     "error invalid-value defaults.profile",
			wantText: "did you mean proxy-sidecar?",
			fullRun:  true,
		},
	})
}
