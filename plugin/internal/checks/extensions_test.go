package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const (
	widgets    = "CustomResourceDefinition widgets.example.com"
	aggregated = "APIService v1.agg.example.com"
	inServiceA = "service: {namespace: a, name: server}"
)

func conversion(versions, clientConfig string) option {
	return object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: widgets.example.com}, spec: {group: example.com, names: {kind: Widget}, versions: [%s],
		conversion: {strategy: Webhook, webhook: {clientConfig: {%s}}}}}`, versions, clientConfig)
}

func apiService(spec, available string) option {
	return object(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.agg.example.com},
		spec: {group: agg.example.com, version: v1, %s},
		status: {conditions: [{type: Available, status: %q, reason: FailedDiscoveryCheck, message: timeout}]}}`,
		spec, available)
}

func terminating(message string) option {
	return edit(func(s *cluster.Snapshot) { s.Terminating["old"] = []string{message} })
}

var (
	widgetConversion = conversion("{name: v1}, {name: v2}", inServiceA)
	heldByAPI        = terminating("unable to retrieve the complete list of server APIs: agg.example.com/v1: stale")
)

func TestExtensions(t *testing.T) {
	const unverified = inServiceA + ", insecureSkipTLSVerify: true"
	byURL := conversion("{name: v1}, {name: v2}", `url: "https://hook.example"`)
	external := service("a", "type: ExternalName")

	checkTable{
		check:          extensionsCheck,
		skippedWithout: []cluster.Source{cluster.SourceAPIServices},
		cases: []checkCase{
			{name: "an available API", given: []option{apiService(unverified, "True")}},
			{
				name:  "a namespace waits for another kind",
				given: []option{byURL, terminating("conversion webhook for example.com/v1, Kind=Gadget failed")},
			},
			{
				name:       "a local API",
				given:      []option{apiService("", "True")},
				noEvidence: "the cluster has none",
			},
			{
				name:  "an API that does not answer",
				given: []option{apiService(unverified, "False"), external, heldByAPI},
				want: []expected{{
					code:     codes.APIUnavailable,
					severity: finding.Error,
					object:   aggregated,
					message:  "the deletion of every namespace; it keeps namespace old in Terminating",
					fix:      "apiservice/v1.agg.example.com",
					affected: []string{aggregated, "Namespace old"},
				}},
			},
			{
				name:  "the root cause stands for the condition",
				given: []option{apiService(unverified, "False")},
				want: []expected{{
					code:     codes.ServiceMissing,
					severity: finding.Error,
					object:   aggregated,
					message:  "the API agg.example.com/v1 is unavailable",
					fix:      "kubectl delete --ignore-not-found apiservice/v1.agg.example.com",
				}},
			},
			{
				name:  "a conversion holds a namespace",
				given: []option{byURL, terminating("conversion webhook for example.com/v1, Kind=Widget failed: EOF")},
				want: []expected{{
					code:     codes.APIUnavailable,
					severity: finding.Error,
					object:   widgets,
					message:  "it keeps namespace old in Terminating",
					fix:      "do not delete a CRD",
				}},
			},
		},
	}.run(t)
}

func TestExtensionsGetTheChecksOfAdmissionWebhooks(t *testing.T) {
	verified := apiService(inServiceA, "True")

	runCases(t, caBundleCheck,
		checkCase{
			name:  "a conversion webhook",
			given: []option{widgetConversion},
			want: []expected{{
				code:     codes.BundleMissing,
				severity: finding.Error,
				object:   widgets,
				message:  "widgets.example.com cannot be used in another version",
				fix:      `{"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":`,
			}},
		},
		checkCase{
			name:  "a CRD with one version",
			given: []option{conversion("{name: v1}", inServiceA)},
			want: []expected{{
				code:     codes.BundleMissing,
				severity: finding.Info,
				object:   widgets,
				message:  "it has no caBundle",
				fix:      "ca.crt",
			}},
		},
		checkCase{
			name:  "an aggregated API",
			given: []option{verified},
			want: []expected{{
				code:     codes.BundleMissing,
				severity: finding.Error,
				object:   aggregated,
				message:  "the API agg.example.com/v1 is unavailable",
				fix:      `patch apiservice v1.agg.example.com --type=merge -p '{"spec":{"caBundle":`,
			}},
		},
		checkCase{
			name:       "an API that skips verification",
			given:      []option{apiService(inServiceA+", insecureSkipTLSVerify: true", "True")},
			noEvidence: "no webhook has a caBundle",
		},
	)
	runCases(t, serviceCheck,
		checkCase{
			name:  "one missing Service for all three kinds",
			given: []option{mutating("a"), widgetConversion, verified, heldByAPI},
			want: []expected{{
				code:     codes.ServiceMissing,
				severity: finding.Error,
				object:   hookA,
				message:  "it keeps namespace old in Terminating",
				fix:      "kubectl delete --ignore-not-found mutatingwebhookconfiguration/a apiservice/v1.agg.example.com",
				affected: []string{aggregated, widgets, hookA, "Namespace old"},
				culprit:  "Service a/server",
			}},
		},
	)
	runCases(t, endpointsCheck,
		checkCase{
			name:  "no replica, in manifests",
			given: []option{widgetConversion, server("a", "Deployment", 0), offline},
			want: []expected{{
				code:     codes.NoReadyEndpoints,
				severity: finding.Error,
				object:   widgets,
				message:  "has no ready endpoint",
				fix:      "start the webhook's server",
			}},
		},
	)
}
