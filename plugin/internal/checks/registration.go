package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var registration = Check{
	Title:   "injection is on",
	needs:   needs(snapshot.Installs, snapshot.Configurations),
	applies: installed,
	run: func(in *input, found *finding.List) {
		if in.Install.Webhook == nil {
			found.Add(finding.WebhookMissing, finding.Error, releaseSubject(in), "set webhook.enabled to true if it is not, and "+reapply,
				"it has no MutatingWebhookConfiguration, so agents start without AuthBridge")
		}
		if in.skip(found, snapshot.ServerConfig) {
			return
		}
		example := in.newAgent(in.Engine.AdmitPod(in.ExamplePod("default")))
		for _, reason := range example.Reasons {
			if finding.Code(reason.Code) == finding.InjectionDisabled {
				found.Add(finding.InjectionDisabled, finding.Warning, releaseSubject(in), reason.Fix, "%s", reason.Cause)
			}
		}
	},
}
