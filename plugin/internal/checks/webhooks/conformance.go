package webhooks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var conformanceCheck = checks.Check{
	Name:          "webhook-api",
	Title:         "Use of the admission API",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	AlsoReads:     checks.ExtensionSources,
	WhyNoEvidence: noCallees,
	Run:           checks.ByCause(checkConformance),
}

// checkConformance finds the fields of a webhook that the API server rejects, or that are deprecated.
func checkConformance(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		found.Add(apiVersionFaults(w)...)
		found.Add(reviewVersionFaults(in, w)...)
		found.Add(sideEffectFaults(in, w)...)
		found.Add(clientConfigFaults(w)...)
		found.Add(invalidFieldFaults(w)...)
	}
	for _, w := range in.Extensions {
		found.Add(clientConfigFaults(w)...)
	}
	return found
}

func apiVersionFaults(w *cluster.Webhook) checks.Faults {
	if !w.Beta() {
		return nil
	}
	return checks.Faults{{
		Code:     codes.RemovedAPI,
		Severity: finding.Error,
		Webhook:  w,
		Subject:  w.Configuration.Subject("apiVersion"),
		Cause:    "Kubernetes 1.22 removed admissionregistration.k8s.io/v1beta1",
		Fix: checks.Advise("use admissionregistration.k8s.io/v1, " +
			"and set sideEffects, admissionReviewVersions and failurePolicy, whose default differs"),
	}}
}

func reviewVersionFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	if slices.Contains(w.AdmissionReviewVersions, "v1") {
		return nil
	}
	severity := finding.Error
	message := "its admissionReviewVersions hold no version that the API server sends"
	if slices.Contains(w.AdmissionReviewVersions, "v1beta1") {
		severity = finding.Warning
		message = "it accepts only the deprecated v1beta1 AdmissionReview"
	}
	return checks.Faults{{
		Code:     codes.ReviewVersions,
		Severity: severity,
		Webhook:  w,
		Cause:    message,
		Fix: checks.PatchFix(in, checks.FieldChange{
			Advice: "once its server supports v1, list v1 first in admissionReviewVersions",
			Field:  "admissionReviewVersions",
			Value:  func(each *cluster.Webhook) any { return append([]string{"v1"}, each.AdmissionReviewVersions...) },
		}),
	}}
}

func sideEffectFaults(in *checks.Input, w *cluster.Webhook) checks.Faults {
	message := "it has no sideEffects, which the API requires"
	if w.SideEffects != nil {
		class := *w.SideEffects
		if class == registrationv1.SideEffectClassNone || class == registrationv1.SideEffectClassNoneOnDryRun {
			return nil
		}
		message = fmt.Sprintf("with sideEffects %s, every dry run that it matches fails, kubectl diff included", class)
	}
	return checks.Faults{{
		Code:     codes.SideEffects,
		Severity: checks.SeverityIfBroken(w),
		Webhook:  w,
		Cause:    message,
		Fix: checks.PatchFix(in, checks.FieldChange{
			Advice: "if its server has no side effects in a dry run, set sideEffects to None or NoneOnDryRun",
			Field:  "sideEffects",
			Value:  checks.Always(registrationv1.SideEffectClassNoneOnDryRun),
		}),
	}}
}

func clientConfigFaults(w *cluster.Webhook) checks.Faults {
	hasURL := w.ClientConfig.URL != nil
	hasService := w.ClientConfig.Service != nil
	if hasURL == hasService {
		return checks.Faults{invalidWebhook(w, "clientConfig needs exactly one of url and service")}
	}
	if hasURL && w.URL().Scheme != "https" {
		return checks.Faults{{
			Code:     codes.InsecureURL,
			Severity: finding.Error,
			Webhook:  w,
			Cause:    "its URL is not HTTPS, which the API server requires",
			Fix:      checks.Advise("serve it over TLS, and use an https:// URL"),
		}}
	}
	return nil
}

func invalidFieldFaults(w *cluster.Webhook) checks.Faults {
	var found checks.Faults
	policy := *w.FailurePolicy
	if policy != registrationv1.Fail && policy != registrationv1.Ignore {
		found.Add(invalidWebhook(w, "failurePolicy is "+string(policy)+", not Fail or Ignore"))
	}
	if *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30 {
		found.Add(invalidWebhook(w, "timeoutSeconds is not from 1 to 30"))
	}
	if w.Configuration.GetName() == "" && w.Configuration.GetGenerateName() == "" {
		found.Add(invalidWebhook(w, "its configuration has no name"))
	}
	for _, cause := range w.Invalid {
		found.Add(invalidWebhook(w, cause))
	}
	for _, err := range w.ConditionErrors() {
		found.Add(invalidWebhook(w, "matchConditions: "+err.Error()))
	}
	return found
}

func invalidWebhook(w *cluster.Webhook, cause string) checks.Fault {
	return checks.Fault{
		Code:     codes.InvalidWebhook,
		Severity: finding.Error,
		Webhook:  w,
		Cause:    cause,
		Fix:      checks.Advise("correct it; the API server rejects the configuration"),
	}
}
