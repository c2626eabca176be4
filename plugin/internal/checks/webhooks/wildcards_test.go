package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestWildcards(t *testing.T) {
	Table{
		Check:          wildcardsCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "a named resource", Given: []Option{Mutating("a")}},
			{
				Name:  "a wildcard in a project's own group",
				Given: []Option{Mutating("a", Rule("example.com", "*"))},
			},
			{
				Name:  "a wildcard that is never called",
				Given: []Option{Mutating("a", Rule("*", "*"), alwaysFalse)},
			},
			{
				Name:  "every group",
				Given: []Option{Mutating("a", Rule("*", "*"))},
				Want: []Expected{{
					Code:     codes.WildcardRules,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "every core resource",
					Fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				Name:  "the core group, with subresources",
				Given: []Option{Mutating("a", Rule("", "*/*"))},
				Want: []Expected{{
					Code:     codes.WildcardRules,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "every core resource",
					Fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				Name:  "failing open",
				Given: []Option{Mutating("a", Rule("*", "*"), FailsOpen)},
				Want: []Expected{{
					Code:     codes.WildcardRules,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "every core resource",
					Fix:      "list only the resources that the webhook needs",
				}},
			},
			{
				Name:  "for namespaces that opt in",
				Given: []Option{Mutating("a", Rule("*", "*"), OptIn("namespaceSelector", "policy"))},
				Want: []Expected{{
					Code:     codes.WildcardRules,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "every core resource",
					Fix:      "list only the resources that the webhook needs",
				}},
			},
		},
	}.Run(t)
}
