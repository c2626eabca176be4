package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestService(t *testing.T) {
	checkTable{
		check:          serviceCheck,
		base:           []option{mutating("a")},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		cases: []checkCase{
			{name: "the Service leads to a named port", given: []option{server("a", "Deployment", 2)}},
			{
				name:  "the Service leads to a numbered port",
				given: []option{service("a", "ports: [{port: 443, targetPort: 9443}]")},
			},
			{name: "an ExternalName Service", given: []option{service("a", "type: ExternalName")}},
			{
				name:       "a URL",
				given:      []option{mutating("a", `clientConfig: {url: "https://hook.example"}`)},
				noEvidence: "no webhook has a Service",
			},
			{
				name: "no Service in the cluster",
				want: []expected{{
					code:     codes.ServiceMissing,
					severity: finding.Error,
					object:   hookA,
					message:  "Service a/server does not exist",
					fix:      "kubectl delete --ignore-not-found mutatingwebhookconfiguration/a",
				}},
			},
			{
				name: "manifests with another Service in that namespace",
				given: []option{
					offline,
					object("{apiVersion: v1, kind: Service, metadata: {name: other, namespace: a}}"),
				},
				want: []expected{{
					code:     codes.ServiceMissing,
					severity: finding.Warning,
					object:   hookA,
					message:  "other Services of that namespace, but not a/server",
					fix:      "correct clientConfig.service",
				}},
			},
			{
				name:  "manifests with no Services",
				given: []option{offline, mutating("b")},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "Services",
					message:  "the input does not have a/server, b/server",
					fix:      "audit the whole manifest",
				}},
			},
			{
				name:  "the only port is another one",
				given: []option{service("a", "ports: [{port: 8443}]")},
				want: []expected{{
					code:     codes.ServicePortMismatch,
					severity: finding.Error,
					object:   hookA,
					message:  "Service a/server has no TCP port 443",
					fix:      `"clientConfig":{"service":{"port":8443}}`,
				}},
			},
			{
				name:  "the port is UDP",
				given: []option{service("a", "ports: [{port: 443, protocol: UDP}, {port: 80}]")},
				want: []expected{{
					code:     codes.ServicePortMismatch,
					severity: finding.Error,
					object:   hookA,
					message:  "has no TCP port 443",
					fix:      "one of the Service's ports",
				}},
			},
			{
				name: "the Pods lack the named port",
				given: []option{
					server("a", "Deployment", 2),
					service("a", "selector: {app: server}, ports: [{port: 443, targetPort: web}]"),
				},
				want: []expected{{
					code:     codes.ServicePortMismatch,
					severity: finding.Error,
					object:   hookA,
					message:  `sends port 443 to "web", which its Pods do not have`,
					fix:      "the Service's targetPort",
				}},
			},
		},
	}.run(t)
}
