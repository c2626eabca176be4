package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCRDVersion(t *testing.T) {
	unserved := edit(func(s *snapshot.Snapshot) { s.UnservedCRDs = []string{snapshot.CRDName} })

	checkTable{
		check:          crdVersionCheck,
		base:           []option{installed()},
		skippedWithout: []snapshot.Source{snapshot.SourceInstalls, snapshot.SourceCRD},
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
