package checks

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var wildcards = Check{
	Title: "rules name their resources",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			if hasWildcard(w) && !dormant(w) {
				found.Add(finding.Finding{
					Code:     finding.WildcardRules,
					Severity: warnIf(w.FailsClosed() && !optIn(w)),
					Subject:  w.Subject,
					Message:  "its rules cover every core resource, Events and Secrets included",
					Fix:      "list the resources that it needs",
				})
			}
		}
	},
}

// hasWildcard passes over a wildcard within a project's own API group, which is how operators work.
func hasWildcard(w *snapshot.Webhook) bool {
	return slices.ContainsFunc(w.Rules, func(rule registrationv1.RuleWithOperations) bool {
		return (slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, "")) &&
			slices.ContainsFunc(rule.Resources, func(resource string) bool { return strings.TrimSuffix(resource, "/*") == "*" })
	})
}
