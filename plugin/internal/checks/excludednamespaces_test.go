package checks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestExcludedNamespaces(t *testing.T) {
	// The Service of mutating("a") is in namespace a.
	excluding := func(namespaces string) option {
		return mutating("a", optOut("namespaceSelector", corev1.LabelMetadataName, namespaces))
	}
	ours := edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetLabels(map[string]string{
			"app.kubernetes.io/part-of":   "kagenti",
			"app.kubernetes.io/component": "injector",
		})
	})
	moved := expected{
		code:     codes.WrongNamespaceExcluded,
		severity: finding.Error,
		object:   hookA,
		message:  "does not exclude a, where its server runs, and excludes default, so agents in default start unprotected",
		fix:      "set namespace: a in the entry under helmCharts",
	}

	checkTable{
		check:          excludedNamespacesCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "it excludes its own namespace, and another", given: []option{excluding("kube-system, a, default"), ours}},
			{name: "another chart's webhook", given: []option{excluding("default")}, noEvidence: "no webhook of this chart"},
			{name: "moved", given: []option{excluding("kube-system, default, apps"), ours}, want: []expected{moved}},
			{name: "moved, in files", given: []option{offline, excluding("kube-system, default"), ours}, want: []expected{moved}},
			{
				name: "moved to a namespace that is excluded too",
				given: []option{excluding("kube-system, default, a"), ours, edit(func(s *cluster.Snapshot) {
					s.Webhooks[0].Configuration.SetAnnotations(map[string]string{"kagenti.io/ca-from-secret": "default/ca"})
				})},
				want: []expected{{
					code:     codes.WrongNamespaceExcluded,
					severity: finding.Error,
					object:   hookA,
					message:  "was rendered for default, while its server runs in a, and excludes default",
					fix:      "helmCharts",
				}},
			},
			{
				name:  "moved out of kube-system",
				given: []option{excluding("kube-system"), ours},
				want: []expected{{
					code:     codes.WrongNamespaceExcluded,
					severity: finding.Warning,
					object:   hookA,
					message:  "does not exclude a",
					fix:      "namespaceOverride",
				}},
			},
		},
	}.run(t)
}
