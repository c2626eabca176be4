package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRegistration(t *testing.T) {
	checkTable{
		check:          registrationCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "registered and enabled"},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:  "no webhook configuration",
				given: []option{withoutWebhook},
				want: []expected{{
					code:     codes.WebhookMissing,
					severity: finding.Error,
					object:   ourRelease,
					message:  "it has no MutatingWebhookConfiguration",
					fix:      "set webhook.enabled to true",
				}},
			},
			{
				name:  "the feature gate is off",
				given: []option{featureGates("globalEnabled: false")},
				want: []expected{{
					code:     codes.InjectionDisabled,
					severity: finding.Warning,
					object:   ourRelease,
					message:  "off",
					fix:      "globalEnabled",
				}},
			},
			{
				name:  "the configuration is unread",
				given: []option{unread(cluster.SourceServerConfig)},
				want:  []expected{skippedFor(cluster.SourceServerConfig)},
			},
		},
	}.run(t)
}

func TestWithoutTheWebhookTheGuardDecides(t *testing.T) {
	guard := edit(func(s *cluster.Snapshot) { s.DenyingGuard = []string{"prod-proxy"} })

	runCases(t, registrationCheck,
		checkCase{
			name:  "it denies",
			given: []option{installed(), withoutWebhook, guard},
			want: []expected{{
				code:     codes.WebhookMissing,
				severity: finding.Error,
				object:   ourRelease,
				message:  "the guard denies them",
				fix:      "kubectl delete validatingadmissionpolicybindings prod-proxy",
			}},
		},
		checkCase{
			name:  "it is unread",
			given: []option{installed(), withoutWebhook, unread(cluster.SourceGuard)},
			want: []expected{
				{
					code:     codes.WebhookMissing,
					severity: finding.Error,
					object:   ourRelease,
					message:  "or are denied if the guard is on",
					fix:      "webhook.enabled",
				},
				skippedFor(cluster.SourceGuard),
			},
		},
	)
}
