package checks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var conformanceCheck = Check{
	Name:          "webhook-api",
	Title:         "Use of the admission API",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	alsoReads:     extensionSources,
	whyNoEvidence: noCallees,
	run:           byCause(checkConformance),
}

// checkConformance finds the fields of a webhook that the API server rejects, or that are deprecated.
func checkConformance(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		found.add(apiVersionFaults(w)...)
		found.add(reviewVersionFaults(in, w)...)
		found.add(sideEffectFaults(in, w)...)
		found.add(clientConfigFaults(w)...)
		found.add(invalidFieldFaults(w)...)
	}
	for _, w := range in.Extensions {
		found.add(clientConfigFaults(w)...)
	}
	return found
}

func apiVersionFaults(w *cluster.Webhook) webhookFaults {
	if !w.Beta() {
		return nil
	}
	return webhookFaults{{
		code:     codes.RemovedAPI,
		severity: finding.Error,
		webhook:  w,
		subject:  w.Configuration.Subject("apiVersion"),
		cause:    "Kubernetes 1.22 removed admissionregistration.k8s.io/v1beta1",
		fix: advise("use admissionregistration.k8s.io/v1, " +
			"and set sideEffects, admissionReviewVersions and failurePolicy, whose default differs"),
	}}
}

func reviewVersionFaults(in *input, w *cluster.Webhook) webhookFaults {
	if slices.Contains(w.AdmissionReviewVersions, "v1") {
		return nil
	}
	severity := finding.Error
	message := "its admissionReviewVersions hold no version that the API server sends"
	if slices.Contains(w.AdmissionReviewVersions, "v1beta1") {
		severity = finding.Warning
		message = "it accepts only the deprecated v1beta1 AdmissionReview"
	}
	return webhookFaults{{
		code:     codes.ReviewVersions,
		severity: severity,
		webhook:  w,
		cause:    message,
		fix: patchFix(in, fieldChange{
			advice: "once its server supports v1, list v1 first in admissionReviewVersions",
			field:  "admissionReviewVersions",
			value:  func(each *cluster.Webhook) any { return append([]string{"v1"}, each.AdmissionReviewVersions...) },
		}),
	}}
}

func sideEffectFaults(in *input, w *cluster.Webhook) webhookFaults {
	message := "it has no sideEffects, which the API requires"
	if w.SideEffects != nil {
		class := *w.SideEffects
		if class == registrationv1.SideEffectClassNone || class == registrationv1.SideEffectClassNoneOnDryRun {
			return nil
		}
		message = fmt.Sprintf("with sideEffects %s, every dry run that it matches fails, kubectl diff included", class)
	}
	return webhookFaults{{
		code:     codes.SideEffects,
		severity: severityIfBroken(w),
		webhook:  w,
		cause:    message,
		fix: patchFix(in, fieldChange{
			advice: "if its server has no side effects in a dry run, set sideEffects to None or NoneOnDryRun",
			field:  "sideEffects",
			value:  always(registrationv1.SideEffectClassNoneOnDryRun),
		}),
	}}
}

func clientConfigFaults(w *cluster.Webhook) webhookFaults {
	hasURL := w.ClientConfig.URL != nil
	hasService := w.ClientConfig.Service != nil
	if hasURL == hasService {
		return webhookFaults{invalidWebhook(w, "clientConfig needs exactly one of url and service")}
	}
	if hasURL && w.URL().Scheme != "https" {
		return webhookFaults{{
			code:     codes.InsecureURL,
			severity: finding.Error,
			webhook:  w,
			cause:    "its URL is not HTTPS, which the API server requires",
			fix:      advise("serve it over TLS, and use an https:// URL"),
		}}
	}
	return nil
}

func invalidFieldFaults(w *cluster.Webhook) webhookFaults {
	var found webhookFaults
	policy := *w.FailurePolicy
	if policy != registrationv1.Fail && policy != registrationv1.Ignore {
		found.add(invalidWebhook(w, "failurePolicy is "+string(policy)+", not Fail or Ignore"))
	}
	if *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30 {
		found.add(invalidWebhook(w, "timeoutSeconds is not from 1 to 30"))
	}
	if w.Configuration.GetName() == "" && w.Configuration.GetGenerateName() == "" {
		found.add(invalidWebhook(w, "its configuration has no name"))
	}
	for _, cause := range w.Invalid {
		found.add(invalidWebhook(w, cause))
	}
	for _, err := range w.ConditionErrors() {
		found.add(invalidWebhook(w, "matchConditions: "+err.Error()))
	}
	return found
}

func invalidWebhook(w *cluster.Webhook, cause string) webhookFault {
	return webhookFault{
		code:     codes.InvalidWebhook,
		severity: finding.Error,
		webhook:  w,
		cause:    cause,
		fix:      advise("correct it; the API server rejects the configuration"),
	}
}
