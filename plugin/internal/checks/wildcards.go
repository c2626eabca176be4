package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var wildcardsCheck = Check{
	Name:          "wildcards",
	Title:         "Wildcards in rules",
	needs:         []cluster.Source{cluster.SourceConfigurations},
	whyNoEvidence: noWebhooks,
	run:           byCause(checkWildcards),
}

// checkWildcards finds the webhooks whose rules cover every resource of the core API group.
func checkWildcards(in *input) webhookFaults {
	var found webhookFaults
	for _, w := range in.Webhooks {
		if !hasWildcard(w) || isNeverCalled(w) {
			continue
		}
		isOptIn := w.Namespaces.OptIn() || w.Objects.OptIn()
		found.add(webhookFault{
			code:     codes.WildcardRules,
			severity: warningIf(w.FailsClosed() && !isOptIn),
			webhook:  w,
			cause:    "its rules cover every core resource, Events and Secrets included",
			fix:      advise("list only the resources that the webhook needs"),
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
