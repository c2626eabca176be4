package install

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestOtherInjectors(t *testing.T) {
	const (
		ourName = "name: inject.kagenti.io"
		ourPath = `clientConfig: {url: "https://other.example/mutate-workloads-authbridge"}`
	)

	Table{
		Check:          otherInjectorsCheck,
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "only ours and an unrelated webhook", Given: []Option{Installed(), Mutating("a")}},
			{Name: "another that is never called", Given: []Option{Installed(), Mutating("a", ourName, NoRules)}},
			{
				Name: "another for other namespaces",
				Given: []Option{
					Installed(OptIn("namespaceSelector", "new")),
					Mutating("a", ourName, OptOut("namespaceSelector", "new", `"true"`)),
				},
			},
			{
				Name:  "another, before the install",
				Given: []Option{Mutating("a", ourName)},
				Want: []Expected{{
					Code:     codes.OtherInjector,
					Severity: finding.Warning,
					Object:   "MutatingWebhookConfiguration a/inject.kagenti.io",
					Message:  "would compete with this chart",
					Fix:      "turn it off in the chart",
				}},
			},
			{
				Name:  "another with our name",
				Given: []Option{Installed(), Mutating("a", ourName)},
				Want: []Expected{{
					Code:     codes.OtherInjector,
					Severity: finding.Error,
					Object:   "MutatingWebhookConfiguration a/inject.kagenti.io",
					Message:  "call order decides",
					Fix:      "turn it off in the chart",
				}},
			},
			{
				Name:  "another with our path",
				Given: []Option{Installed(), Mutating("a", ourPath)},
				Want: []Expected{{
					Code:     codes.OtherInjector,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "it also injects AuthBridge",
					Fix:      "turn it off in the chart",
				}},
			},
		},
	}.Run(t)
}
