package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestReinvocation(t *testing.T) {
	Table{
		Check:          reinvocationCheck,
		Base:           []Option{Mutating("a")},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		Cases: []Case{
			{Name: "the only mutator"},
			{
				Name:  "it is reinvoked",
				Given: []Option{Mutating("a", "reinvocationPolicy: IfNeeded"), Mutating("b")},
			},
			{
				Name:  "the later webhook only validates",
				Given: []Option{Configuration(webhooks.ValidatingKind, "b")},
			},
			{
				Name: "the later webhook is in the same configuration",
				Given: []Option{
					Mutating("b"),
					Edit(func(s *cluster.Snapshot) { s.Webhooks[1].Configuration = s.Webhooks[0].Configuration }),
				},
			},
			{
				Name:  "a later mutator for the same Pods",
				Given: []Option{Mutating("b")},
				Want: []Expected{{
					Code:     codes.ReinvocationNever,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "it is called once, before b/hook",
					Fix:      `"reinvocationPolicy":"IfNeeded"`,
				}},
			},
			{
				Name: "a Pod must ask for both",
				Given: []Option{
					Mutating("a", OptIn("objectSelector", "a")),
					Mutating("b", OptIn("objectSelector", "b")),
				},
				Want: []Expected{{
					Code:     codes.ReinvocationNever,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "before b/hook",
					Fix:      "set reinvocationPolicy to IfNeeded",
				}},
			},
		},
	}.Run(t)
}
