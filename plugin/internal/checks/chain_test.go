package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestChain(t *testing.T) {
	several := func(kind string, count int, overrides ...string) option {
		return func(f *fixture) {
			for i := range count {
				configuration(kind, string(rune('a'+i)), overrides...)(f)
			}
		}
	}
	const (
		mutators   = webhooks.MutatingKind
		validators = webhooks.ValidatingKind
	)
	apart := func(f *fixture) {
		several(mutators, 3, optOut("namespaceSelector", "kubernetes.io/metadata.name", "team1"))(f)
		mutating("z", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team1}}")(f)
	}

	checkTable{
		check:          chainCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		cases: []checkCase{
			{name: "three fit", given: []option{several(mutators, 3)}},
			{name: "validating webhooks run in parallel", given: []option{several(validators, 9)}},
			{name: "no Pod reaches all four", given: []option{apart}},
			{
				name:       "no webhook for Pods",
				given:      []option{mutating("a", rule("", "secrets"))},
				noEvidence: "no webhook is called for Pods",
			},
			{
				name:  "four that fail open",
				given: []option{several(mutators, 4, failsOpen)},
				want: []expected{{
					code:     codes.SlowChain,
					severity: finding.Warning,
					object:   hookA,
					message:  "one Pod can wait 40 s",
					fix:      `{"name":"hook","timeoutSeconds":7}`,
				}},
			},
			{
				name:  "four that fail open, in manifests",
				given: []option{several(mutators, 4, failsOpen, optIn("namespaceSelector", "x")), offline},
				want: []expected{{
					code:     codes.SlowChain,
					severity: finding.Warning,
					object:   hookA,
					message:  "after 34 s",
					fix:      "to 30 s in total",
				}},
			},
			{
				name:  "the slowest validating webhook counts too",
				given: []option{several(mutators, 3), several(validators, 2)},
				want: []expected{{
					code:     codes.SlowChain,
					severity: finding.Info,
					object:   hookA,
					message:  "one Pod can wait 40 s",
					fix:      `"timeoutSeconds":7`,
				}},
			},
		},
	}.run(t)

	// Either fix may be run last.
	runCases(t, timeoutCheck,
		checkCase{
			name:  "a long timeout gets the value that the chain needs",
			given: []option{several(mutators, 4), mutating("a", "timeoutSeconds: 30")},
			want: []expected{{
				code:     codes.LongTimeout,
				severity: finding.Warning,
				object:   hookA,
				message:  "waits 30 s",
				fix:      `"timeoutSeconds":7`,
			}},
		},
	)
}
