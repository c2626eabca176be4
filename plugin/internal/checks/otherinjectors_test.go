package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestOtherInjectors(t *testing.T) {
	const (
		ourName = "name: inject.kagenti.io"
		ourPath = `clientConfig: {url: "https://other.example/mutate-workloads-authbridge"}`
	)

	checkTable{
		check:          otherInjectorsCheck,
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "only ours and an unrelated webhook", given: []option{installed(), mutating("a")}},
			{name: "another that is never called", given: []option{installed(), mutating("a", ourName, noRules)}},
			{
				name: "another for other namespaces",
				given: []option{
					installed(optIn("namespaceSelector", "new")),
					mutating("a", ourName, optOut("namespaceSelector", "new", `"true"`)),
				},
			},
			{
				name:  "another, before the install",
				given: []option{mutating("a", ourName)},
				want: []expected{{
					code:     codes.OtherInjector,
					severity: finding.Warning,
					object:   "MutatingWebhookConfiguration a/inject.kagenti.io",
					message:  "would compete with this chart",
					fix:      "turn it off in the chart",
				}},
			},
			{
				name:  "another with our name",
				given: []option{installed(), mutating("a", ourName)},
				want: []expected{{
					code:     codes.OtherInjector,
					severity: finding.Error,
					object:   "MutatingWebhookConfiguration a/inject.kagenti.io",
					message:  "call order decides",
					fix:      "turn it off in the chart",
				}},
			},
			{
				name:  "another with our path",
				given: []option{installed(), mutating("a", ourPath)},
				want: []expected{{
					code:     codes.OtherInjector,
					severity: finding.Error,
					object:   hookA,
					message:  "it also injects AuthBridge",
					fix:      "turn it off in the chart",
				}},
			},
		},
	}.run(t)
}
