package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestService(t *testing.T) {
	Table{
		Check:          serviceCheck,
		Base:           []Option{Mutating("a")},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		Cases: []Case{
			{Name: "the Service leads to a named port", Given: []Option{Server("a", "Deployment", 2)}},
			{
				Name:  "the Service leads to a numbered port",
				Given: []Option{Service("a", "ports: [{port: 443, targetPort: 9443}]")},
			},
			{Name: "an ExternalName Service", Given: []Option{Service("a", "type: ExternalName")}},
			{
				Name:       "a URL",
				Given:      []Option{Mutating("a", `clientConfig: {url: "https://hook.example"}`)},
				NoEvidence: "no webhook has a Service",
			},
			{
				Name: "no Service in the cluster",
				Want: []Expected{{
					Code:     codes.ServiceMissing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "Service a/server does not exist",
					Fix:      "kubectl delete --ignore-not-found mutatingwebhookconfiguration/a",
				}},
			},
			{
				Name: "manifests with another Service in that namespace",
				Given: []Option{
					Offline,
					Object("{apiVersion: v1, kind: Service, metadata: {name: other, namespace: a}}"),
				},
				Want: []Expected{{
					Code:     codes.ServiceMissing,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "other Services of that namespace, but not a/server",
					Fix:      "correct clientConfig.service",
				}},
			},
			{
				Name:  "manifests with no Services",
				Given: []Option{Offline, Mutating("b")},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "Services",
					Message:  "the input does not have a/server, b/server",
					Fix:      "audit the whole manifest",
				}},
			},
			{
				Name:  "the only port is another one",
				Given: []Option{Service("a", "ports: [{port: 8443}]")},
				Want: []Expected{{
					Code:     codes.ServicePortMismatch,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "Service a/server has no TCP port 443",
					Fix:      `"clientConfig":{"service":{"port":8443}}`,
				}},
			},
			{
				Name:  "the port is UDP",
				Given: []Option{Service("a", "ports: [{port: 443, protocol: UDP}, {port: 80}]")},
				Want: []Expected{{
					Code:     codes.ServicePortMismatch,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "has no TCP port 443",
					Fix:      "one of the Service's ports",
				}},
			},
			{
				Name: "the Pods lack the named port",
				Given: []Option{
					Server("a", "Deployment", 2),
					Service("a", "selector: {app: server}, ports: [{port: 443, targetPort: web}]"),
				},
				Want: []Expected{{
					Code:     codes.ServicePortMismatch,
					Severity: finding.Error,
					Object:   HookA,
					Message:  `sends port 443 to "web", which its Pods do not have`,
					Fix:      "the Service's targetPort",
				}},
			},
		},
	}.Run(t)
}
