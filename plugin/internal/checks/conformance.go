package checks

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var apiConformance = Check{
	Title: "each webhook follows the current API",
	needs: needs(snapshot.Configurations),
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
		found.Add(finding.RemovedAPI, finding.Error, w.Configuration.Subject("apiVersion"),
			"use admissionregistration.k8s.io/v1, and set sideEffects, admissionReviewVersions and failurePolicy, whose default differs",
			"Kubernetes 1.22 removed admissionregistration.k8s.io/v1beta1")
	}
	fix := setField(in, w, "once its server speaks v1, list that first", "admissionReviewVersions", append([]string{"v1"}, w.AdmissionReviewVersions...))
	switch {
	case slices.Contains(w.AdmissionReviewVersions, "v1"):
	case slices.Contains(w.AdmissionReviewVersions, "v1beta1"):
		found.Add(finding.ReviewVersions, finding.Warning, w.Subject, fix, "it accepts only the deprecated v1beta1 AdmissionReview")
	default:
		found.Add(finding.ReviewVersions, finding.Error, w.Subject, fix, "its admissionReviewVersions hold no version that the API server sends")
	}
}

func checkSideEffects(in *input, w *snapshot.Webhook, found *finding.List) {
	fix := setField(in, w, "if true of its server, set sideEffects to None or NoneOnDryRun", "sideEffects", registrationv1.SideEffectClassNoneOnDryRun)
	switch effects := w.SideEffects; {
	case effects == nil:
		found.Add(finding.SideEffects, broken(w), w.Subject, fix, "it has no sideEffects, which the API requires")
	case *effects != registrationv1.SideEffectClassNone && *effects != registrationv1.SideEffectClassNoneOnDryRun:
		found.Add(finding.SideEffects, broken(w), w.Subject, fix, "with sideEffects %s, every dry run that it matches fails, kubectl diff included", *effects)
	}
}

func checkFields(w *snapshot.Webhook, found *finding.List) {
	invalid := func(cause string) {
		found.Add(finding.InvalidWebhook, finding.Error, w.Subject, "correct it; the API server rejects the configuration", "%s", cause)
	}
	switch url := w.ClientConfig.URL; {
	case (url == nil) == (w.ClientConfig.Service == nil):
		invalid("clientConfig needs exactly one of url and service")
	case url != nil && w.URL().Scheme != "https":
		found.Add(finding.InsecureURL, finding.Error, w.Subject, "serve it over TLS, and use an https:// URL", "its URL is not HTTPS, which the API server requires")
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
