package checks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var conformanceCheck = Check{
	Title: "each webhook follows the current API",
	needs: []snapshot.Source{snapshot.SourceConfigurations},
	run:   checkConformance,
}

// checkConformance finds the fields of a webhook that the API server rejects, or that are deprecated.
func checkConformance(in *input) finding.List {
	var found finding.List
	for _, w := range in.Webhooks {
		found.Add(apiVersionFindings(w)...)
		found.Add(reviewVersionFindings(in, w)...)
		found.Add(sideEffectFindings(in, w)...)
		found.Add(clientConfigFindings(w)...)
		found.Add(invalidFieldFindings(w)...)
	}
	return found
}

func apiVersionFindings(w *snapshot.Webhook) finding.List {
	if !w.Beta() {
		return nil
	}
	return finding.List{{
		Code:     finding.RemovedAPI,
		Severity: finding.Error,
		Subject:  w.Configuration.Subject("apiVersion"),
		Message:  "Kubernetes 1.22 removed admissionregistration.k8s.io/v1beta1",
		Fix: "use admissionregistration.k8s.io/v1, " +
			"and set sideEffects, admissionReviewVersions and failurePolicy, whose default differs",
	}}
}

func reviewVersionFindings(in *input, w *snapshot.Webhook) finding.List {
	if slices.Contains(w.AdmissionReviewVersions, "v1") {
		return nil
	}
	severity := finding.Error
	message := "its admissionReviewVersions hold no version that the API server sends"
	if slices.Contains(w.AdmissionReviewVersions, "v1beta1") {
		severity = finding.Warning
		message = "it accepts only the deprecated v1beta1 AdmissionReview"
	}
	return finding.List{{
		Code:     finding.ReviewVersions,
		Severity: severity,
		Subject:  w.Subject,
		Message:  message,
		Fix: patchFix(in, w, fieldChange{
			advice: "once its server speaks v1, list that first",
			field:  "admissionReviewVersions",
			value:  append([]string{"v1"}, w.AdmissionReviewVersions...),
		}),
	}}
}

func sideEffectFindings(in *input, w *snapshot.Webhook) finding.List {
	message := "it has no sideEffects, which the API requires"
	if w.SideEffects != nil {
		class := *w.SideEffects
		if class == registrationv1.SideEffectClassNone || class == registrationv1.SideEffectClassNoneOnDryRun {
			return nil
		}
		message = fmt.Sprintf("with sideEffects %s, every dry run that it matches fails, kubectl diff included", class)
	}
	return finding.List{{
		Code:     finding.SideEffects,
		Severity: severityIfBroken(w),
		Subject:  w.Subject,
		Message:  message,
		Fix: patchFix(in, w, fieldChange{
			advice: "if true of its server, set sideEffects to None or NoneOnDryRun",
			field:  "sideEffects",
			value:  registrationv1.SideEffectClassNoneOnDryRun,
		}),
	}}
}

func clientConfigFindings(w *snapshot.Webhook) finding.List {
	hasURL := w.ClientConfig.URL != nil
	hasService := w.ClientConfig.Service != nil
	if hasURL == hasService {
		return finding.List{invalidWebhook(w, "clientConfig needs exactly one of url and service")}
	}
	if hasURL && w.URL().Scheme != "https" {
		return finding.List{{
			Code:     finding.InsecureURL,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  "its URL is not HTTPS, which the API server requires",
			Fix:      "serve it over TLS, and use an https:// URL",
		}}
	}
	return nil
}

func invalidFieldFindings(w *snapshot.Webhook) finding.List {
	var found finding.List
	policy := *w.FailurePolicy
	if policy != registrationv1.Fail && policy != registrationv1.Ignore {
		found.Add(invalidWebhook(w, "failurePolicy is "+string(policy)+", not Fail or Ignore"))
	}
	if *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30 {
		found.Add(invalidWebhook(w, "timeoutSeconds is not from 1 to 30"))
	}
	for _, cause := range w.Invalid {
		found.Add(invalidWebhook(w, cause))
	}
	for _, err := range w.ConditionErrors() {
		found.Add(invalidWebhook(w, "matchConditions: "+err.Error()))
	}
	return found
}

func invalidWebhook(w *snapshot.Webhook, cause string) finding.Finding {
	return finding.Finding{
		Code:     finding.InvalidWebhook,
		Severity: finding.Error,
		Subject:  w.Subject,
		Message:  cause,
		Fix:      "correct it; the API server rejects the configuration",
	}
}
