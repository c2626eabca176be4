package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var registration = Check{
	Title:   "injection is on",
	needs:   needs(snapshot.SourceInstalls, snapshot.SourceConfigurations),
	applies: installed,
	run: func(in *input, found *finding.List) {
		if in.Install.Webhook == nil {
			found.Add(finding.Finding{
				Code:     finding.WebhookMissing,
				Severity: finding.Error,
				Subject:  releaseSubject(in),
				Message:  "it has no MutatingWebhookConfiguration, so agents start without AuthBridge",
				Fix:      "set webhook.enabled to true if it is not, and " + reapply,
			})
		}
		if in.skip(found, snapshot.SourceServerConfig) {
			return
		}
		example := in.newAgent(in.Engine.AdmitPod(in.ExamplePod("default")))
		for _, reason := range example.Reasons {
			if finding.Code(reason.Code) == finding.InjectionDisabled {
				found.Add(finding.Finding{
					Code:     finding.InjectionDisabled,
					Severity: finding.Warning,
					Subject:  releaseSubject(in),
					Message:  reason.Cause,
					Fix:      reason.Fix,
				})
			}
		}
	},
}
