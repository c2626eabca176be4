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
	timedOut := cluster.CallCounts{Total: 1, Failed: 1}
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
				Name:  "ours comes first, and is left alone",
				Given: []Option{Installed(), Mutating("u"), Mutating("v"), Mutating("w"), Mutating("x")},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Info,
					Object:   mutators + " u/hook",
					Message:  "the slow ones are u/hook, v/hook, w/hook and 1 more",
					Fix:      `For now: kubectl patch mutatingwebhookconfiguration u -p '{"webhooks":[{"name":"hook","timeoutSeconds":5}`,
					Affected: []string{mutators + " u/hook", mutators + " v/hook", mutators + " w/hook", mutators + " x/hook"},
				}},
			},
			{
				Name:  "ours is the slow one",
				Given: []Option{Mutating("a"), Installed("timeoutSeconds: 30")},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Info,
					Object:   mutators + " kagenti/" + cluster.InjectorName,
					Message:  "the slow ones are kagenti/",
					Fix:      `"timeoutSeconds":10`,
				}},
			},
			{
				Name:  "a quick one comes first",
				Given: []Option{several(mutators, 5), Mutating("a", "timeoutSeconds: 1")},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Info,
					Object:   HookB,
					Message:  "the slow ones are b/hook",
					Fix:      "For now: kubectl patch mutatingwebhookconfiguration b ",
				}},
			},
			{
				Name:  "of equal timeouts, the one whose calls have failed",
				Given: []Option{several(mutators, 4), Mutating("a", "name: healthy"), Counted(timedOut, timedOut)},
				Want: []Expected{{
					Code:     codes.SlowChain,
					Severity: finding.Info,
					Object:   HookB,
					Message:  "one Pod can wait 40 s",
					Fix:      `"timeoutSeconds":7`,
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
