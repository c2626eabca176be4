package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var registrationCheck = Check{
	Title:   "injection is on",
	needs:   []snapshot.Source{snapshot.SourceInstalls, snapshot.SourceConfigurations},
	applies: mayBeInstalled,
	run:     checkRegistration,
}

// checkRegistration finds an install that injects nothing, because it has no webhook or its feature gate is off.
func checkRegistration(in *input) finding.List {
	var found finding.List
	if in.Install.Webhook == nil {
		found.Add(finding.Finding{
			Code:     finding.WebhookMissing,
			Severity: finding.Error,
			Subject:  releaseSubject(in),
			Message:  "it has no MutatingWebhookConfiguration, so agents start without AuthBridge",
			Fix:      "set webhook.enabled to true if it is not, and " + reapplyChart,
		})
	}

	if in.isUnread(snapshot.SourceServerConfig) {
		found.Add(in.Skipped(snapshot.SourceServerConfig))
		return found
	}
	if in.Engine.ReadsRossoctlNames() && len(in.InstalledWebhooks()) == 1 {
		found.Add(finding.Finding{
			Code:     finding.WebhookMissing,
			Severity: finding.Error,
			Subject:  releaseSubject(in),
			Message: "rossoctl.enabled is true and the webhook " + snapshot.RossoctlInjectorName +
				" is not registered, so agents with those names start without AuthBridge",
			Fix: reapplyChart,
		})
	}
	for _, reason := range in.exampleAgent().Reasons {
		if reason.Code == finding.InjectionDisabled {
			found.Add(finding.Finding{
				Code:     finding.InjectionDisabled,
				Severity: finding.Warning,
				Subject:  releaseSubject(in),
				Message:  reason.Cause,
				Fix:      reason.Fix,
			})
		}
	}
	return found
}
