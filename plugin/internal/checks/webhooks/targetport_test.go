package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func sendingTo(namespace, targetPort string) Option {
	return Service(namespace, "selector: {app: server}, ports: [{port: 443, targetPort: "+targetPort+"}]")
}

// ourServer is the chart's Deployment, with those flags for the server.
func ourServer(args string) Option {
	return Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: server, namespace: kagenti}, spec: {
		template: {metadata: {labels: {app: server}}, spec: {containers: [{name: webhook, args: [%s],
		ports: [{name: webhook, containerPort: 9443}, {name: health, containerPort: 8081}]}]}}}}`, args)
}

func TestTheTargetPortOfOurServer(t *testing.T) {
	const chartFlag = `"--webhook-bind-address=:9443"`
	mismatch := func(message string) []Expected {
		return []Expected{{
			Code:     codes.ServicePortMismatch,
			Severity: finding.Error,
			Object:   "MutatingWebhookConfiguration kagenti/" + cluster.InjectorName,
			Message:  message,
			Fix:      "--force-conflicts",
		}}
	}

	Table{
		Check:          serviceCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		Cases: []Case{
			{Name: "its name", Given: []Option{ourServer(chartFlag), sendingTo("kagenti", "webhook")}},
			{Name: "its number", Given: []Option{ourServer(chartFlag), sendingTo("kagenti", "9443")}},
			{
				Name:  "another number",
				Given: []Option{ourServer(chartFlag), sendingTo("kagenti", "8443")},
				Want:  mismatch("sends port 443 to port 8443, but the server listens on port 9443"),
			},
			{
				Name:  "another of its ports",
				Given: []Option{ourServer(chartFlag), sendingTo("kagenti", "health")},
				Want:  mismatch(`sends port 443 to "health", but the server listens on port 9443`),
			},
			{
				Name: "a later flag moves the server",
				Given: []Option{
					ourServer(chartFlag + `, "--webhook-bind-address=[::]:10250"`),
					sendingTo("kagenti", "webhook"),
				},
				Want: mismatch(`sends port 443 to "webhook", but the server listens on port 10250`),
			},
		},
	}.Run(t)
}

func TestTheTargetPortOfAnotherServer(t *testing.T) {
	silent := Edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.NoPodSpeaksTLS = true })

	Table{
		Check:          serviceCheck,
		Base:           []Option{Mutating("a"), Server("a", "Deployment", 2)},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		Cases: []Case{
			{Name: "a number need not be declared", Given: []Option{sendingTo("a", "8443")}},
			{Name: "a declared port that no port-forward reaches", Given: []Option{sendingTo("a", "9443"), silent}},
			{
				Name:  "a number that is neither declared nor answered",
				Given: []Option{sendingTo("a", "8443"), silent},
				Want: []Expected{{
					Code:     codes.ServicePortMismatch,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "sends port 443 to port 8443, which its Pods neither declare nor answer on",
					Fix:      "the Service's targetPort",
				}},
			},
		},
	}.Run(t)
}
