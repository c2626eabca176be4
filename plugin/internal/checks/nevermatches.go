package checks

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var neverMatchesCheck = Check{
	Name:          "never-matches",
	Title:         "Selectors and rules",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	whyNoEvidence: noWebhooks,
	run:           byCause(checkNeverMatches),
}

// checkNeverMatches finds the webhooks whose rules, selectors or conditions match no request.
func checkNeverMatches(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		cause, deliberate := whyNeverCalled(w)
		if cause == "" {
			continue
		}
		found.add(webhookFault{
			code:     codes.NeverMatches,
			severity: warningIf(!deliberate),
			webhook:  w,
			cause:    "it is never called: " + cause,
			fix:      advise("correct that, unless the webhook is meant to be off"),
		})
	}
	return found
}

// isNeverCalled reports whether no request can match the webhook, so that its other faults do no harm.
func isNeverCalled(w *cluster.Webhook) bool {
	cause, _ := whyNeverCalled(w)
	return cause != ""
}

// whyNeverCalled returns "" if some request can match the webhook. Otherwise it returns the cause,
// and whether that is a usual way to turn a webhook off.
func whyNeverCalled(w *cluster.Webhook) (cause string, deliberate bool) {
	switch {
	case w.IsConversion() && w.HasOneVersion():
		return "its CRD has only one version", true
	case !w.IsAdmission():
		return "", false
	case len(w.Rules) == 0:
		// A policy engine adds its rules with the first policy.
		return "it has no rules", true
	case !w.Objects.Satisfiable():
		return "no labels can satisfy its objectSelector " + w.Objects.String(), false
	case !w.Namespaces.Satisfiable():
		return "no labels can satisfy its namespaceSelector " + w.Namespaces.String(), false
	case isIstioOffSwitch(w.Objects) || isIstioOffSwitch(w.Namespaces):
		return "its selector is the one by which Istio turns a webhook off", true
	case slices.ContainsFunc(w.MatchConditions, isAlwaysFalse):
		return "one of its matchConditions is false", true
	default:
		return "", false
	}
}

func isIstioOffSwitch(selector webhooks.Selector) bool {
	return strings.Contains(selector.String(), "=never-match")
}

func isAlwaysFalse(condition registrationv1.MatchCondition) bool {
	return strings.TrimSpace(condition.Expression) == "false"
}
