package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func sendingTo(namespace, targetPort string) option {
	return service(namespace, "selector: {app: server}, ports: [{port: 443, targetPort: "+targetPort+"}]")
}

// ourServer is the chart's Deployment, with those flags for the server.
func ourServer(args string) option {
	return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: server, namespace: kagenti}, spec: {
		template: {metadata: {labels: {app: server}}, spec: {containers: [{name: webhook, args: [%s],
		ports: [{name: webhook, containerPort: 9443}, {name: health, containerPort: 8081}]}]}}}}`, args)
}

func TestTheTargetPortOfOurServer(t *testing.T) {
	const chartFlag = `"--webhook-bind-address=:9443"`
	mismatch := func(message string) []expected {
		return []expected{{
			code:     codes.ServicePortMismatch,
			severity: finding.Error,
			object:   "MutatingWebhookConfiguration kagenti/" + cluster.InjectorName,
			message:  message,
			fix:      "--force-conflicts",
		}}
	}

	checkTable{
		check:          serviceCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		cases: []checkCase{
			{name: "its name", given: []option{ourServer(chartFlag), sendingTo("kagenti", "webhook")}},
			{name: "its number", given: []option{ourServer(chartFlag), sendingTo("kagenti", "9443")}},
			{
				name:  "another number",
				given: []option{ourServer(chartFlag), sendingTo("kagenti", "8443")},
				want:  mismatch("sends port 443 to port 8443, but the server listens on port 9443"),
			},
			{
				name:  "another of its ports",
				given: []option{ourServer(chartFlag), sendingTo("kagenti", "health")},
				want:  mismatch(`sends port 443 to "health", but the server listens on port 9443`),
			},
			{
				name: "a later flag moves the server",
				given: []option{
					ourServer(chartFlag + `, "--webhook-bind-address=[::]:10250"`),
					sendingTo("kagenti", "webhook"),
				},
				want: mismatch(`sends port 443 to "webhook", but the server listens on port 10250`),
			},
		},
	}.run(t)
}

func TestTheTargetPortOfAnotherServer(t *testing.T) {
	silent := edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.NoPodSpeaksTLS = true })

	checkTable{
		check:          serviceCheck,
		base:           []option{mutating("a"), server("a", "Deployment", 2)},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		cases: []checkCase{
			{name: "a number need not be declared", given: []option{sendingTo("a", "8443")}},
			{name: "a declared port that no port-forward reaches", given: []option{sendingTo("a", "9443"), silent}},
			{
				name:  "a number that is neither declared nor answered",
				given: []option{sendingTo("a", "8443"), silent},
				want: []expected{{
					code:     codes.ServicePortMismatch,
					severity: finding.Warning,
					object:   hookA,
					message:  "sends port 443 to port 8443, which its Pods neither declare nor answer on",
					fix:      "the Service's targetPort",
				}},
			},
		},
	}.run(t)
}
