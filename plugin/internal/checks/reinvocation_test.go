package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestReinvocation(t *testing.T) {
	checkTable{
		check:          reinvocationCheck,
		base:           []option{mutating("a")},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		cases: []checkCase{
			{name: "the only mutator"},
			{
				name:  "it is reinvoked",
				given: []option{mutating("a", "reinvocationPolicy: IfNeeded"), mutating("b")},
			},
			{
				name:  "the later webhook only validates",
				given: []option{configuration(webhooks.ValidatingKind, "b")},
			},
			{
				name: "the later webhook is in the same configuration",
				given: []option{
					mutating("b"),
					edit(func(s *cluster.Snapshot) { s.Webhooks[1].Configuration = s.Webhooks[0].Configuration }),
				},
			},
			{
				name:  "a later mutator for the same Pods",
				given: []option{mutating("b")},
				want: []expected{{
					code:     codes.ReinvocationNever,
					severity: finding.Warning,
					object:   hookA,
					message:  "it is called once, before b/hook",
					fix:      `"reinvocationPolicy":"IfNeeded"`,
				}},
			},
			{
				name: "a Pod must ask for both",
				given: []option{
					mutating("a", optIn("objectSelector", "a")),
					mutating("b", optIn("objectSelector", "b")),
				},
				want: []expected{{
					code:     codes.ReinvocationNever,
					severity: finding.Info,
					object:   hookA,
					message:  "before b/hook",
					fix:      "set reinvocationPolicy to IfNeeded",
				}},
			},
		},
	}.run(t)
}
