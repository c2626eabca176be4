package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNeverMatches(t *testing.T) {
	const contradiction = "{matchExpressions: [{key: a, operator: Exists}, {key: a, operator: DoesNotExist}]}"

	checkTable{
		check:          neverMatchesCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{
				name:  "selectors that some labels satisfy",
				given: []option{mutating("a", optIn("objectSelector", "inject"))},
			},
			{
				name:  "no rules",
				given: []option{mutating("a", noRules)},
				want: []expected{{
					code:     codes.NeverMatches,
					severity: finding.Info,
					object:   hookA,
					message:  "it is never called: it has no rules",
					fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				name:  "a contradictory objectSelector",
				given: []option{mutating("a", "objectSelector: "+contradiction)},
				want: []expected{{
					code:     codes.NeverMatches,
					severity: finding.Warning,
					object:   hookA,
					message:  "no labels can satisfy its objectSelector",
					fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				name:  "a contradictory namespaceSelector",
				given: []option{mutating("a", "namespaceSelector: "+contradiction)},
				want: []expected{{
					code:     codes.NeverMatches,
					severity: finding.Warning,
					object:   hookA,
					message:  "no labels can satisfy its namespaceSelector",
					fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				name:  "turned off by Istio",
				given: []option{mutating("a", "objectSelector: {matchLabels: {istio.io/deactivated: never-match}}")},
				want: []expected{{
					code:     codes.NeverMatches,
					severity: finding.Info,
					object:   hookA,
					message:  "Istio turns a webhook off",
					fix:      "unless the webhook is meant to be off",
				}},
			},
			{
				name:  "a condition that is false",
				given: []option{mutating("a", alwaysFalse)},
				want: []expected{{
					code:     codes.NeverMatches,
					severity: finding.Info,
					object:   hookA,
					message:  "one of its matchConditions is false",
					fix:      "unless the webhook is meant to be off",
				}},
			},
		},
	}.run(t)
}

// alwaysFalse is an override for mutating.
const alwaysFalse = `matchConditions: [{name: never, expression: "false"}]`
