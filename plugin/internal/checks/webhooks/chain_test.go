package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestChain(t *testing.T) {
	several := func(kind string, count int, overrides ...string) Option {
		return func(f *Fixture) {
			for i := range count {
				Configuration(kind, string(rune('a'+i)), overrides...)(f)
			}
		}
	}
	const (
		mutators   = webhooks.MutatingKind
		validators = webhooks.ValidatingKind
	)
	apart := func(f *Fixture) {
		several(mutators, 3, OptOut("namespaceSelector", "kubernetes.io/metadata.name", "team1"))(f)
		Mutating("z", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team1}}")(f)
	}

	Table{
		Check:          chainCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		Cases: []Case{
			{Name: "three fit", Given: []Option{several(mutators, 3)}},
			{Name: "validating webhooks run in parallel", Given: []Option{several(validators, 9)}},
			{Name: "no Pod reaches all four", Given: []Option{apart}},
			{
				Name:       "no webhook for Pods",
				Given:      []Option{Mutating("a", Rule("", "secrets"))},
				NoEvidence: "no webhook is called for Pods",
			},
			{
				Name:  "four that fail open",
				Given: []Option{several(mutators, 4, FailsOpen)},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "one Pod can wait 40 s",
					Fix:      `{"name":"hook","timeoutSeconds":7}`,
				}},
			},
			{
				Name:  "four that fail open, in manifests",
				Given: []Option{several(mutators, 4, FailsOpen, OptIn("namespaceSelector", "x")), Offline},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "after 34 s",
					Fix:      "to 30 s in total",
				}},
			},
			{
				Name:  "the slowest validating webhook counts too",
				Given: []Option{several(mutators, 3), several(validators, 2)},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "one Pod can wait 40 s",
					Fix:      `"timeoutSeconds":7`,
				}},
			},
		},
	}.Run(t)

	// Either fix may be run last.
	RunCases(t, timeoutCheck,
		Case{
			Name:  "a long timeout gets the value that the chain needs",
			Given: []Option{several(mutators, 4), Mutating("a", "timeoutSeconds: 30")},
			Want: []Expected{{
				Code:     codes.LongTimeout,
				Severity: finding.Warning,
				Object:   HookA,
				Message:  "waits 30 s",
				Fix:      `"timeoutSeconds":7`,
			}},
		},
	)
}
