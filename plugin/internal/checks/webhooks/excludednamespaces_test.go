package webhooks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestExcludedNamespaces(t *testing.T) {
	// The Service of mutating("a") is in namespace a.
	excluding := func(namespaces string) Option {
		return Mutating("a", OptOut("namespaceSelector", corev1.LabelMetadataName, namespaces))
	}
	ours := Edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Configuration.SetLabels(map[string]string{
			"app.kubernetes.io/part-of":   "kagenti",
			"app.kubernetes.io/component": "injector",
		})
	})
	moved := Expected{
		Code:     codes.WrongNamespaceExcluded,
		Severity: finding.Error,
		Object:   HookA,
		Message:  "does not exclude a, where its server runs, and excludes default, so agents in default start unprotected",
		Fix:      "set namespace: a in the entry under helmCharts",
	}

	Table{
		Check:          excludedNamespacesCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "it excludes its own namespace, and another", Given: []Option{excluding("kube-system, a, default"), ours}},
			{Name: "another chart's webhook", Given: []Option{excluding("default")}, NoEvidence: "no webhook of this chart"},
			{Name: "moved", Given: []Option{excluding("kube-system, default, apps"), ours}, Want: []Expected{moved}},
			{Name: "moved, in files", Given: []Option{Offline, excluding("kube-system, default"), ours}, Want: []Expected{moved}},
			{
				Name: "moved to a namespace that is excluded too",
				Given: []Option{excluding("kube-system, default, a"), ours, Edit(func(s *cluster.Snapshot) {
					s.Webhooks[0].Configuration.SetAnnotations(map[string]string{"kagenti.io/ca-from-secret": "default/ca"})
				})},
				Want: []Expected{{
					Code:     codes.WrongNamespaceExcluded,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "was rendered for default, while its server runs in a, and excludes default",
					Fix:      "helmCharts",
				}},
			},
			{
				Name:  "moved out of kube-system",
				Given: []Option{excluding("kube-system"), ours},
				Want: []Expected{{
					Code:     codes.WrongNamespaceExcluded,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "does not exclude a",
					Fix:      "namespaceOverride",
				}},
			},
		},
	}.Run(t)
}
