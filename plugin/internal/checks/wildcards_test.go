package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestWildcards(t *testing.T) {
	checkTable{
		check:          wildcardsCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "a named resource", given: []option{mutating("a")}},
			{
				name:  "a wildcard in a project's own group",
				given: []option{mutating("a", rule("example.com", "*"))},
			},
			{
				name:  "a wildcard that is never called",
				given: []option{mutating("a", rule("*", "*"), alwaysFalse)},
			},
			{
				name:  "every group",
				given: []option{mutating("a", rule("*", "*"))},
				want: []expected{{
					code:     codes.WildcardRules,
					severity: finding.Warning,
					object:   hookA,
					message:  "every core resource",
					fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				name:  "the core group, with subresources",
				given: []option{mutating("a", rule("", "*/*"))},
				want: []expected{{
					code:     codes.WildcardRules,
					severity: finding.Warning,
					object:   hookA,
					message:  "every core resource",
					fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				name:  "failing open",
				given: []option{mutating("a", rule("*", "*"), failsOpen)},
				want: []expected{{
					code:     codes.WildcardRules,
					severity: finding.Info,
					object:   hookA,
					message:  "every core resource",
					fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				name:  "for namespaces that opt in",
				given: []option{mutating("a", rule("*", "*"), optIn("namespaceSelector", "policy"))},
				want: []expected{{
					code:     codes.WildcardRules,
					severity: finding.Info,
					object:   hookA,
					message:  "every core resource",
					fix:      "list only the resources that the webhook needs",
				}},
			},
		},
	}.run(t)
}
