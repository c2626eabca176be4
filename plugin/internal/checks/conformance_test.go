package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestConformance(t *testing.T) {
	asV1beta1 := edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetAPIVersion("admissionregistration.k8s.io/v1beta1")
	})

	checkTable{
		check:          conformanceCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "a webhook with a Service", given: []option{mutating("a")}},
			{
				name: "a webhook with a URL",
				given: []option{
					mutating("a", `clientConfig: {url: "https://hook.example"}`, "sideEffects: NoneOnDryRun"),
				},
			},
			{
				name:  "the removed API version",
				given: []option{mutating("a"), asV1beta1},
				want: []expected{{
					code:     codes.RemovedAPI,
					severity: finding.Error,
					object:   "MutatingWebhookConfiguration a",
					message:  "Kubernetes 1.22 removed",
					fix:      "use admissionregistration.k8s.io/v1",
				}},
			},
			{
				name:  "only the deprecated AdmissionReview",
				given: []option{mutating("a", "admissionReviewVersions: [v1beta1]")},
				want: []expected{{
					code:     codes.ReviewVersions,
					severity: finding.Warning,
					object:   hookA,
					message:  "deprecated v1beta1",
					fix:      `"admissionReviewVersions":["v1","v1beta1"]`,
				}},
			},
			{
				name:  "no known AdmissionReview",
				given: []option{mutating("a", "admissionReviewVersions: [v2]")},
				want: []expected{{
					code:     codes.ReviewVersions,
					severity: finding.Error,
					object:   hookA,
					message:  "no version that the API server sends",
					fix:      "once its server supports v1",
				}},
			},
			{
				name:  "no sideEffects",
				given: []option{mutating("a", "sideEffects: null")},
				want: []expected{{
					code:     codes.SideEffects,
					severity: finding.Error,
					object:   hookA,
					message:  "it has no sideEffects",
					fix:      `"sideEffects":"NoneOnDryRun"`,
				}},
			},
			{
				name:  "side effects in a dry run",
				given: []option{mutating("a", "sideEffects: Some")},
				want: []expected{{
					code:     codes.SideEffects,
					severity: finding.Error,
					object:   hookA,
					message:  "with sideEffects Some, every dry run",
					fix:      "None or NoneOnDryRun",
				}},
			},
			{
				name:  "a URL without TLS",
				given: []option{mutating("a", `clientConfig: {url: "http://hook.example"}`)},
				want: []expected{{
					code:     codes.InsecureURL,
					severity: finding.Error,
					object:   hookA,
					message:  "not HTTPS",
					fix:      "https://",
				}},
			},
			{
				name:  "no URL and no Service",
				given: []option{mutating("a", "clientConfig: {}")},
				want: []expected{{
					code:     codes.InvalidWebhook,
					severity: finding.Error,
					object:   hookA,
					message:  "exactly one of url and service",
					fix:      "the API server rejects the configuration",
				}},
			},
			{
				name:  "an unknown failurePolicy",
				given: []option{mutating("a", "failurePolicy: Retry")},
				want: []expected{{
					code:     codes.InvalidWebhook,
					severity: finding.Error,
					object:   hookA,
					message:  "failurePolicy is Retry",
					fix:      "the API server rejects the configuration",
				}},
			},
			{
				name:  "a timeout out of range",
				given: []option{mutating("a", "timeoutSeconds: 31")},
				want: []expected{{
					code:     codes.InvalidWebhook,
					severity: finding.Error,
					object:   hookA,
					message:  "not from 1 to 30",
					fix:      "the API server rejects the configuration",
				}},
			},
			{
				name:  "a malformed selector",
				given: []option{mutating("a", optOut("objectSelector", "app", ""))},
				want: []expected{{
					code:     codes.InvalidWebhook,
					severity: finding.Error,
					object:   hookA,
					message:  "objectSelector: ",
					fix:      "the API server rejects the configuration",
				}},
			},
			{
				name:  "a condition that does not compile",
				given: []option{mutating("a", `matchConditions: [{name: c, expression: "1 +"}]`)},
				want: []expected{{
					code:     codes.InvalidWebhook,
					severity: finding.Error,
					object:   hookA,
					message:  "matchConditions: ",
					fix:      "the API server rejects the configuration",
				}},
			},
		},
	}.run(t)
}
