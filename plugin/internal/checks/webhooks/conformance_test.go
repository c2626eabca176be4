package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestConformance(t *testing.T) {
	asV1beta1 := Edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetAPIVersion("admissionregistration.k8s.io/v1beta1")
	})

	Table{
		Check:          conformanceCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "a webhook with a Service", Given: []Option{Mutating("a")}},
			{
				Name: "a webhook with a URL",
				Given: []Option{
					Mutating("a", `clientConfig: {url: "https://hook.example"}`, "sideEffects: NoneOnDryRun"),
				},
			},
			{
				Name:  "the removed API version",
				Given: []Option{Mutating("a"), asV1beta1},
				Want: []Expected{{
					Code:     codes.RemovedAPI,
					Severity: finding.Error,
					Object:   "MutatingWebhookConfiguration a",
					Message:  "Kubernetes 1.22 removed",
					Fix:      "use admissionregistration.k8s.io/v1",
				}},
			},
			{
				Name:  "only the deprecated AdmissionReview",
				Given: []Option{Mutating("a", "admissionReviewVersions: [v1beta1]")},
				Want: []Expected{{
					Code:     codes.ReviewVersions,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "deprecated v1beta1",
					Fix:      `"admissionReviewVersions":["v1","v1beta1"]`,
				}},
			},
			{
				Name:  "no known AdmissionReview",
				Given: []Option{Mutating("a", "admissionReviewVersions: [v2]")},
				Want: []Expected{{
					Code:     codes.ReviewVersions,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "no version that the API server sends",
					Fix:      "once its server supports v1",
				}},
			},
			{
				Name:  "no sideEffects",
				Given: []Option{Mutating("a", "sideEffects: null")},
				Want: []Expected{{
					Code:     codes.SideEffects,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "it has no sideEffects",
					Fix:      `"sideEffects":"NoneOnDryRun"`,
				}},
			},
			{
				Name:  "side effects in a dry run",
				Given: []Option{Mutating("a", "sideEffects: Some")},
				Want: []Expected{{
					Code:     codes.SideEffects,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "with sideEffects Some, every dry run",
					Fix:      "None or NoneOnDryRun",
				}},
			},
			{
				Name:  "a URL without TLS",
				Given: []Option{Mutating("a", `clientConfig: {url: "http://hook.example"}`)},
				Want: []Expected{{
					Code:     codes.InsecureURL,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "not HTTPS",
					Fix:      "https://",
				}},
			},
			{
				Name:  "no URL and no Service",
				Given: []Option{Mutating("a", "clientConfig: {}")},
				Want: []Expected{{
					Code:     codes.InvalidWebhook,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "exactly one of url and service",
					Fix:      "the API server rejects the configuration",
				}},
			},
			{
				Name:  "an unknown failurePolicy",
				Given: []Option{Mutating("a", "failurePolicy: Retry")},
				Want: []Expected{{
					Code:     codes.InvalidWebhook,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "failurePolicy is Retry",
					Fix:      "the API server rejects the configuration",
				}},
			},
			{
				Name:  "a timeout out of range",
				Given: []Option{Mutating("a", "timeoutSeconds: 31")},
				Want: []Expected{{
					Code:     codes.InvalidWebhook,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "not from 1 to 30",
					Fix:      "the API server rejects the configuration",
				}},
			},
			{
				Name:  "a malformed selector",
				Given: []Option{Mutating("a", OptOut("objectSelector", "app", ""))},
				Want: []Expected{{
					Code:     codes.InvalidWebhook,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "objectSelector: ",
					Fix:      "the API server rejects the configuration",
				}},
			},
			{
				Name:  "a condition that does not compile",
				Given: []Option{Mutating("a", `matchConditions: [{name: c, expression: "1 +"}]`)},
				Want: []Expected{{
					Code:     codes.InvalidWebhook,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "matchConditions: ",
					Fix:      "the API server rejects the configuration",
				}},
			},
		},
	}.Run(t)
}
