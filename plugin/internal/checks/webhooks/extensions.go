package webhooks

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var extensionsCheck = checks.Check{
	Name:          "extensions",
	Title:         "Aggregated APIs and conversion webhooks",
	Needs:         []cluster.Source{cluster.SourceAPIServices},
	AlsoReads:     []cluster.Source{cluster.SourceConversions, cluster.SourceNamespaces},
	Applies:       checks.IsLive,
	WhyNoEvidence: noExtensions,
	Run:           checkExtensions,
}

// noExtensions also covers a conversion webhook that is seen to fail, which Kubernetes itself seldom reports.
func noExtensions(in *checks.Input) string {
	for _, w := range in.Extensions {
		if w.IsConversion() && (RefusesHandshake(w) || len(OutagesOf(in, w)) > 0) {
			return "Kubernetes reports nothing, but the server of " + w.Name + " gives no answer"
		}
	}
	return checks.UnlessFound(len(in.Extensions) > 0, "the cluster has none")
}

// checkExtensions reads what Kubernetes itself reports: the condition of each APIService,
// and the conditions of the namespaces that it cannot delete.
func checkExtensions(in *checks.Input) finding.List {
	var found finding.List
	var faults checks.Faults
	for _, w := range in.Extensions {
		report := reportedFailure(in, w)
		if report == "" {
			continue
		}
		if causes := OutagesOf(in, w); len(causes) > 0 {
			found.Add(causes...)
			continue
		}
		faults.Add(checks.Fault{
			Code:       codes.APIUnavailable,
			Severity:   finding.Error,
			Webhook:    w,
			Cause:      report,
			FailsCalls: true,
			Fix:        FailedCallFix(w, report),
		})
	}
	found.Add(in.MergeByCause(faults)...)
	return found
}

// reportedFailure returns "" if Kubernetes reports nothing against the extension.
func reportedFailure(in *checks.Input, w *cluster.Webhook) string {
	if w.IsAPIService() {
		// Its own condition is more recent than that of a Namespace.
		for _, condition := range w.Configuration.Conditions() {
			if condition.Type == "Available" && condition.Status != string(corev1.ConditionTrue) {
				return fmt.Sprintf("the API server reports %s: %s", condition.Reason, condition.Message)
			}
		}
		return ""
	}

	for _, namespace := range in.HeldInTerminating(w) {
		for _, message := range in.Terminating[namespace] {
			if w.IsBlamedIn(message) {
				return "the namespace controller reports: " + message
			}
		}
	}
	return ""
}
