package webhooks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var neverMatchesCheck = checks.Check{
	Name:          "never-matches",
	Title:         "Selectors and rules",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkNeverMatches),
}

// checkNeverMatches finds the webhooks whose rules, selectors or conditions match no request.
func checkNeverMatches(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		cause, deliberate := checks.WhyNeverCalled(w)
		if cause == "" {
			continue
		}
		found.Add(checks.Fault{
			Code:     codes.NeverMatches,
			Severity: checks.WarningIf(!deliberate),
			Webhook:  w,
			Cause:    "it is never called: " + cause,
			Fix:      checks.Advise("correct that, unless the webhook is meant to be off"),
		})
	}
	return found
}
