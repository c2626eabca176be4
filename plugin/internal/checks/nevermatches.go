package checks

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var neverMatches = Check{
	Title: "each webhook can match something",
	needs: needs(snapshot.SourceConfigurations),
	run: func(in *input, found *finding.List) {
		for _, w := range in.Webhooks {
			if why, deliberate := whyDormant(w); why != "" {
				found.Add(finding.Finding{
					Code:     finding.NeverMatches,
					Severity: warnIf(!deliberate),
					Subject:  w.Subject,
					Message:  fmt.Sprintf("it is never called: %s", why),
					Fix:      "correct that, unless it is meant to be off",
				})
			}
		}
	},
}

func dormant(w *snapshot.Webhook) bool {
	why, _ := whyDormant(w)
	return why != ""
}

func whyDormant(w *snapshot.Webhook) (why string, deliberate bool) {
	switch {
	case len(w.Rules) == 0:
		return "it has no rules", true // policy engines add them with the first policy
	case !w.Objects.Satisfiable():
		return "no labels can satisfy its objectSelector " + w.Objects.String(), false
	case !w.Namespaces.Satisfiable():
		return "no labels can satisfy its namespaceSelector " + w.Namespaces.String(), false
	case strings.Contains(w.Objects.String()+w.Namespaces.String(), "=never-match"):
		return "its selector is the one by which Istio turns a webhook off", true
	case slices.ContainsFunc(w.MatchConditions, func(c registrationv1.MatchCondition) bool { return strings.TrimSpace(c.Expression) == "false" }):
		return "one of its matchConditions is false", true
	}
	return "", false
}
