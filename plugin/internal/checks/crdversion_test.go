package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCRDVersion(t *testing.T) {
	unserved := edit(func(s *cluster.Snapshot) { s.UnservedCRDs = []string{cluster.CRDName} })

	checkTable{
		check:          crdVersionCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		cases: []checkCase{
			{name: "v1alpha1 is served", given: []option{crdWithPolicy("keep")}},
			{
				name:       "no CRD",
				noEvidence: "there is no CRD",
			},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:  "only another version is served",
				given: []option{crdWithPolicy("keep"), unserved},
				want: []expected{{
					code:     codes.CRDVersionNotServed,
					severity: finding.Error,
					object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					message:  "it does not serve v1alpha1",
					fix:      "served: true",
				}},
			},
		},
	}.run(t)
}
