package install

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var registrationCheck = checks.Check{
	Name:    "registration",
	Title:   "Webhook registration",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
	Applies: checks.CoversInstall,
	Run:     checkRegistration,
}

// checkRegistration finds an install that injects nothing, because it has no webhook or its feature gate is off.
func checkRegistration(in *checks.Input) finding.List {
	var found finding.List
	if in.Install.Webhook == nil {
		found.Add(webhookMissingFinding(in))
		found.Add(in.SkippedAmong(cluster.SourceGuard)...)
	}

	if in.IsUnread(cluster.SourceServerConfig) {
		found.Add(in.Skipped(cluster.SourceServerConfig))
		return found
	}
	if in.ReadsRossoctlNames() && len(in.InstalledWebhooks()) == 1 {
		found.Add(finding.New(codes.WebhookMissing, checks.ReleaseSubject(in),
			"rossoctl.enabled is true and the webhook "+cluster.RossoctlInjectorName+
				" is not registered, so agents labelled "+workloads.RossoctlNames.TypeLabel+" start without the proxy").
			WithFix(finding.ReapplyChart))
	}
	for _, reason := range in.Example(metav1.NamespaceDefault).Reasons {
		if reason.Code == codes.InjectionDisabled {
			found.Add(finding.New(codes.InjectionDisabled, checks.ReleaseSubject(in), reason.Cause).WithFix(reason.Fix))
		}
	}
	return found
}

// webhookMissingFinding says what becomes of agent Pods, which depends on the guard.
func webhookMissingFinding(in *checks.Input) finding.Finding {
	const missing = "it has no MutatingWebhookConfiguration, so "
	const register = "set webhook.enabled to true if it is not, and " + finding.ReapplyChart
	f := finding.Finding{Code: codes.WebhookMissing, Severity: finding.Error, Subject: checks.ReleaseSubject(in), Fix: register}

	switch {
	case len(in.DenyingGuard) > 0:
		f.Message = missing + "agent Pods get no sidecars, and the guard denies them"
		liftGuard := finding.Kubectl("", append([]string{"delete", "validatingadmissionpolicybindings"}, in.DenyingGuard...)...)
		return f.WithRemedy(finding.Remedy{
			Advice:  register + ". To let agents start meanwhile, without the proxy, turn the guard off",
			Command: liftGuard,
		})
	case in.IsUnread(cluster.SourceGuard):
		f.Message = missing + "agents start without the proxy, or are denied if the guard is on"
	default:
		f.Message = missing + "agents start without the proxy"
	}
	return f
}
