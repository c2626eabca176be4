package checks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var registrationCheck = Check{
	Name:    "registration",
	Title:   "Webhook registration",
	needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
	applies: checksTheInstall,
	run:     checkRegistration,
}

// checkRegistration finds an install that injects nothing, because it has no webhook or its feature gate is off.
func checkRegistration(in *input) finding.List {
	var found finding.List
	if in.Install.Webhook == nil {
		found.Add(webhookMissingFinding(in))
		found.Add(in.SkippedAmong(cluster.SourceGuard)...)
	}

	if in.isUnread(cluster.SourceServerConfig) {
		found.Add(in.Skipped(cluster.SourceServerConfig))
		return found
	}
	if in.ReadsRossoctlNames() && len(in.InstalledWebhooks()) == 1 {
		found.Add(finding.Finding{
			Code:     codes.WebhookMissing,
			Severity: finding.Error,
			Subject:  releaseSubject(in),
			Message: "rossoctl.enabled is true and the webhook " + cluster.RossoctlInjectorName +
				" is not registered, so agents labelled " + workloads.RossoctlNames.TypeLabel + " start without the proxy",
			Fix: finding.ReapplyChart,
		})
	}
	for _, reason := range in.Example(metav1.NamespaceDefault).Reasons {
		if reason.Code == codes.InjectionDisabled {
			found.Add(finding.Finding{
				Code:     codes.InjectionDisabled,
				Severity: finding.Warning,
				Subject:  releaseSubject(in),
				Message:  reason.Cause,
				Fix:      reason.Fix,
			})
		}
	}
	return found
}

// webhookMissingFinding says what becomes of agent Pods, which depends on the guard.
func webhookMissingFinding(in *input) finding.Finding {
	const missing = "it has no MutatingWebhookConfiguration, so "
	const register = "set webhook.enabled to true if it is not, and " + finding.ReapplyChart
	f := finding.Finding{Code: codes.WebhookMissing, Severity: finding.Error, Subject: releaseSubject(in), Fix: register}

	switch {
	case len(in.DenyingGuard) > 0:
		f.Message = missing + "agent Pods get no sidecars, and the guard denies them"
		liftGuard := finding.Kubectl("", append([]string{"delete", "validatingadmissionpolicybindings"}, in.DenyingGuard...)...)
		return f.WithRemedy(finding.Remedy{
			Advice:  register + ". To let agents start meanwhile, without the proxy, turn the guard off",
			Command: liftGuard,
		})
	case in.isUnread(cluster.SourceGuard):
		f.Message = missing + "agents start without the proxy, or are denied if the guard is on"
	default:
		f.Message = missing + "agents start without the proxy"
	}
	return f
}
