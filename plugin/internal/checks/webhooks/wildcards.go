package webhooks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var wildcardsCheck = checks.Check{
	Name:          "wildcards",
	Title:         "Wildcards in rules",
	Needs:         []cluster.Source{cluster.SourceConfigurations},
	WhyNoEvidence: noWebhooks,
	Run:           checks.ByCause(checkWildcards),
}

// checkWildcards finds the webhooks whose rules cover every resource of the core API group.
func checkWildcards(in *checks.Input) checks.Faults {
	var found checks.Faults
	for _, w := range in.Webhooks {
		if !hasWildcard(w) || checks.IsNeverCalled(w) {
			continue
		}
		isOptIn := w.Namespaces.OptIn() || w.Objects.OptIn()
		found.Add(checks.Fault{
			Code:     codes.WildcardRules,
			Severity: checks.WarningIf(w.FailsClosed() && !isOptIn),
			Webhook:  w,
			Cause:    "its rules cover every core resource, Events and Secrets included",
			Fix:      checks.Advise("list only the resources that the webhook needs"),
		})
	}
	return found
}

// hasWildcard reports whether a rule covers every core resource. A wildcard within a project's own API group
// does not count, because that is how operators work.
func hasWildcard(w *cluster.Webhook) bool {
	for _, rule := range w.Rules {
		coreGroup := slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, "")
		allResources := slices.Contains(rule.Resources, "*") || slices.Contains(rule.Resources, "*/*")
		if coreGroup && allResources {
			return true
		}
	}
	return false
}
