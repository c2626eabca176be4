package install

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRegistration(t *testing.T) {
	Table{
		Check:          registrationCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "registered and enabled"},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:  "no webhook configuration",
				Given: []Option{WithoutWebhook},
				Want: []Expected{{
					Code:     codes.WebhookMissing,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "it has no MutatingWebhookConfiguration",
					Fix:      "set webhook.enabled to true",
				}},
			},
			{
				Name:  "the feature gate is off",
				Given: []Option{FeatureGates("globalEnabled: false")},
				Want: []Expected{{
					Code:     codes.InjectionDisabled,
					Severity: finding.Warning,
					Object:   OurRelease,
					Message:  "off",
					Fix:      "globalEnabled",
				}},
			},
			{
				Name:  "the configuration is unread",
				Given: []Option{Unread(cluster.SourceServerConfig)},
				Want:  []Expected{SkippedFor(cluster.SourceServerConfig)},
			},
		},
	}.Run(t)
}

func TestWithoutTheWebhookTheGuardDecides(t *testing.T) {
	guard := Edit(func(s *cluster.Snapshot) { s.DenyingGuard = []string{"prod-proxy"} })

	RunCases(t, registrationCheck,
		Case{
			Name:  "it denies",
			Given: []Option{Installed(), WithoutWebhook, guard},
			Want: []Expected{{
				Code:     codes.WebhookMissing,
				Severity: finding.Error,
				Object:   OurRelease,
				Message:  "the guard denies them",
				Fix:      "kubectl delete validatingadmissionpolicybindings prod-proxy",
			}},
		},
		Case{
			Name:  "it is unread",
			Given: []Option{Installed(), WithoutWebhook, Unread(cluster.SourceGuard)},
			Want: []Expected{
				{
					Code:     codes.WebhookMissing,
					Severity: finding.Error,
					Object:   OurRelease,
					Message:  "or are denied if the guard is on",
					Fix:      "webhook.enabled",
				},
				SkippedFor(cluster.SourceGuard),
			},
		},
	)
}
