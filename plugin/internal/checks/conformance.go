package checks

import (
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var apiConformance = Check{
	Title: "each webhook follows the current API",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			checkVersions(in, w, found)
			checkSideEffects(in, w, found)
			checkFields(w, found)
		}
	},
}

func checkVersions(in *input, w *snapshot.Webhook, found *finding.List) {
	if w.Beta() {
		found.Add(finding.Finding{
			Code:     finding.RemovedAPI,
			Severity: finding.Error,
			Subject:  w.Configuration.Subject("apiVersion"),
			Message:  "Kubernetes 1.22 removed admissionregistration.k8s.io/v1beta1",
			Fix:      "use admissionregistration.k8s.io/v1, and set sideEffects, admissionReviewVersions and failurePolicy, whose default differs",
		})
	}
	fix := setField(in, w, "once its server speaks v1, list that first", "admissionReviewVersions", append([]string{"v1"}, w.AdmissionReviewVersions...))
	switch {
	case slices.Contains(w.AdmissionReviewVersions, "v1"):
	case slices.Contains(w.AdmissionReviewVersions, "v1beta1"):
		found.Add(finding.Finding{
			Code:     finding.ReviewVersions,
			Severity: finding.Warning,
			Subject:  w.Subject,
			Message:  "it accepts only the deprecated v1beta1 AdmissionReview",
			Fix:      fix,
		})
	default:
		found.Add(finding.Finding{
			Code:     finding.ReviewVersions,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  "its admissionReviewVersions hold no version that the API server sends",
			Fix:      fix,
		})
	}
}

func checkSideEffects(in *input, w *snapshot.Webhook, found *finding.List) {
	fix := setField(in, w, "if true of its server, set sideEffects to None or NoneOnDryRun", "sideEffects", registrationv1.SideEffectClassNoneOnDryRun)
	switch effects := w.SideEffects; {
	case effects == nil:
		found.Add(finding.Finding{
			Code:     finding.SideEffects,
			Severity: broken(w),
			Subject:  w.Subject,
			Message:  "it has no sideEffects, which the API requires",
			Fix:      fix,
		})
	case *effects != registrationv1.SideEffectClassNone && *effects != registrationv1.SideEffectClassNoneOnDryRun:
		found.Add(finding.Finding{
			Code:     finding.SideEffects,
			Severity: broken(w),
			Subject:  w.Subject,
			Message:  fmt.Sprintf("with sideEffects %s, every dry run that it matches fails, kubectl diff included", *effects),
			Fix:      fix,
		})
	}
}

func checkFields(w *snapshot.Webhook, found *finding.List) {
	invalid := func(cause string) {
		found.Add(finding.Finding{
			Code:     finding.InvalidWebhook,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  cause,
			Fix:      "correct it; the API server rejects the configuration",
		})
	}
	switch url := w.ClientConfig.URL; {
	case (url == nil) == (w.ClientConfig.Service == nil):
		invalid("clientConfig needs exactly one of url and service")
	case url != nil && w.URL().Scheme != "https":
		found.Add(finding.Finding{
			Code:     finding.InsecureURL,
			Severity: finding.Error,
			Subject:  w.Subject,
			Message:  "its URL is not HTTPS, which the API server requires",
			Fix:      "serve it over TLS, and use an https:// URL",
		})
	}
	if policy := *w.FailurePolicy; policy != registrationv1.Fail && policy != registrationv1.Ignore {
		invalid("failurePolicy is " + string(policy) + ", not Fail or Ignore")
	}
	if *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30 {
		invalid("timeoutSeconds is not from 1 to 30")
	}
	for _, cause := range w.Invalid {
		invalid(cause)
	}
	for _, err := range w.ConditionErrors() {
		invalid("matchConditions: " + err.Error())
	}
}
