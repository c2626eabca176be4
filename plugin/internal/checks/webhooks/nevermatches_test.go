package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNeverMatches(t *testing.T) {
	const contradiction = "{matchExpressions: [{key: a, operator: Exists}, {key: a, operator: DoesNotExist}]}"

	Table{
		Check:          neverMatchesCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{
				Name:  "selectors that some labels satisfy",
				Given: []Option{Mutating("a", OptIn("objectSelector", "inject"))},
			},
			{
				Name:  "no rules",
				Given: []Option{Mutating("a", NoRules)},
				Want: []Expected{{
					Code:     codes.NeverMatches,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "it is never called: it has no rules",
					Fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				Name:  "a contradictory objectSelector",
				Given: []Option{Mutating("a", "objectSelector: "+contradiction)},
				Want: []Expected{{
					Code:     codes.NeverMatches,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "no labels can satisfy its objectSelector",
					Fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				Name:  "a contradictory namespaceSelector",
				Given: []Option{Mutating("a", "namespaceSelector: "+contradiction)},
				Want: []Expected{{
					Code:     codes.NeverMatches,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "no labels can satisfy its namespaceSelector",
					Fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				Name:  "turned off by Istio",
				Given: []Option{Mutating("a", "objectSelector: {matchLabels: {istio.io/deactivated: never-match}}")},
				Want: []Expected{{
					Code:     codes.NeverMatches,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "Istio turns a webhook off",
					Fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				Name:  "a condition that is false",
				Given: []Option{Mutating("a", alwaysFalse)},
				Want: []Expected{{
					Code:     codes.NeverMatches,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "one of its matchConditions is false",
					Fix:      "unless the webhook is meant to be off",
				}},
			},
		},
	}.Run(t)
}

// alwaysFalse is an override for mutating.
const alwaysFalse = `matchConditions: [{name: never, expression: "false"}]`
