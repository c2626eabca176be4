package webhooks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/certs"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	widgets    = "CustomResourceDefinition widgets.example.com"
	aggregated = "APIService v1.agg.example.com"
	inServiceA = "service: {namespace: a, name: server}"
)

func conversion(versions, clientConfig string) Option {
	return Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: widgets.example.com}, spec: {group: example.com, names: {kind: Widget}, versions: [%s],
		conversion: {strategy: Webhook, webhook: {clientConfig: {%s}}}}}`, versions, clientConfig)
}

func apiService(spec, available string) Option {
	return Object(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.agg.example.com},
		spec: {group: agg.example.com, version: v1, %s},
		status: {conditions: [{type: Available, status: %q, reason: FailedDiscoveryCheck, message: timeout}]}}`,
		spec, available)
}

func terminating(message string) Option {
	return Edit(func(s *cluster.Snapshot) { s.Terminating["old"] = []string{message} })
}

var (
	widgetConversion = conversion("{name: v1}, {name: v2}", inServiceA)
	heldByAPI        = terminating("unable to retrieve the complete list of server APIs: agg.example.com/v1: stale")
)

func TestExtensions(t *testing.T) {
	const unverified = inServiceA + ", insecureSkipTLSVerify: true"
	byURL := conversion("{name: v1}, {name: v2}", `url: "https://hook.example"`)
	external := Service("a", "type: ExternalName")

	Table{
		Check:          extensionsCheck,
		SkippedWithout: []cluster.Source{cluster.SourceAPIServices},
		Cases: []Case{
			{Name: "an available API", Given: []Option{apiService(unverified, "True")}},
			{
				Name:  "a namespace waits for another kind",
				Given: []Option{byURL, terminating("conversion webhook for example.com/v1, Kind=Gadget failed")},
			},
			{
				Name:       "a local API",
				Given:      []Option{apiService("", "True")},
				NoEvidence: "the cluster has none",
			},
			{
				Name:  "an API that does not answer",
				Given: []Option{apiService(unverified, "False"), external, heldByAPI},
				Want: []Expected{{
					Code:     codes.APIUnavailable,
					Severity: finding.Error,
					Object:   aggregated,
					Message:  "the deletion of every namespace; it keeps namespace old in Terminating",
					Fix:      "apiservice/v1.agg.example.com",
					Affected: []string{aggregated, "Namespace old"},
				}},
			},
			{
				Name:  "the root cause stands for the condition",
				Given: []Option{apiService(unverified, "False")},
				Want: []Expected{{
					Code:     codes.ServiceMissing,
					Severity: finding.Error,
					Object:   aggregated,
					Message:  "the API agg.example.com/v1 is unavailable",
					Fix:      "kubectl delete --ignore-not-found apiservice/v1.agg.example.com",
				}},
			},
			{
				Name:  "a conversion holds a namespace",
				Given: []Option{byURL, terminating("conversion webhook for example.com/v1, Kind=Widget failed: EOF")},
				Want: []Expected{{
					Code:     codes.APIUnavailable,
					Severity: finding.Error,
					Object:   widgets,
					Message:  "it keeps namespace old in Terminating",
					Fix:      "do not delete a CRD",
				}},
			},
		},
	}.Run(t)
}

func TestExtensionsGetTheChecksOfAdmissionWebhooks(t *testing.T) {
	verified := apiService(inServiceA, "True")

	RunCases(t, certs.All.Checks[0],
		Case{
			Name:  "a conversion webhook",
			Given: []Option{widgetConversion},
			Want: []Expected{{
				Code:     codes.BundleMissing,
				Severity: finding.Error,
				Object:   widgets,
				Message:  "widgets.example.com cannot be used in another version",
				Fix:      `{"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":`,
			}},
		},
		Case{
			Name:  "a CRD with one version",
			Given: []Option{conversion("{name: v1}", inServiceA)},
			Want: []Expected{{
				Code:     codes.BundleMissing,
				Severity: finding.Info,
				Object:   widgets,
				Message:  "it has no caBundle",
				Fix:      "ca.crt",
			}},
		},
		Case{
			Name:  "an aggregated API",
			Given: []Option{verified},
			Want: []Expected{{
				Code:     codes.BundleMissing,
				Severity: finding.Error,
				Object:   aggregated,
				Message:  "the API agg.example.com/v1 is unavailable",
				Fix:      `patch apiservice v1.agg.example.com --type=merge -p '{"spec":{"caBundle":`,
			}},
		},
		Case{
			Name:       "an API that skips verification",
			Given:      []Option{apiService(inServiceA+", insecureSkipTLSVerify: true", "True")},
			NoEvidence: "no webhook has a caBundle",
		},
	)
	RunCases(t, serviceCheck,
		Case{
			Name:  "one missing Service for all three kinds",
			Given: []Option{Mutating("a"), widgetConversion, verified, heldByAPI},
			Want: []Expected{{
				Code:     codes.ServiceMissing,
				Severity: finding.Error,
				Object:   HookA,
				Message:  "it keeps namespace old in Terminating",
				Fix:      "kubectl delete --ignore-not-found mutatingwebhookconfiguration/a apiservice/v1.agg.example.com",
				Affected: []string{aggregated, widgets, HookA, "Namespace old"},
				Culprit:  "Service a/server",
			}},
		},
	)
	RunCases(t, endpointsCheck,
		Case{
			Name:  "no replica, in manifests",
			Given: []Option{widgetConversion, Server("a", "Deployment", 0), Offline},
			Want: []Expected{{
				Code:     codes.NoReadyEndpoints,
				Severity: finding.Error,
				Object:   widgets,
				Message:  "has no ready endpoint",
				Fix:      "start the webhook's server",
			}},
		},
	)
}
