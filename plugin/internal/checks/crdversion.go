package checks

import (
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var crdVersionCheck = Check{
	Name:          "crd-version",
	Title:         "AgentRuntime CRD version",
	needs:         []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	applies:       (*cluster.Snapshot).MayBeInstalled,
	whyNoEvidence: noCRD,
	run:           checkCRDVersion,
}

func noCRD(in *input) string {
	return unlessFound(len(in.RuntimeCRDs) > 0, "there is no CRD")
}

// checkCRDVersion finds the AgentRuntime CRDs whose objects the server cannot read.
func checkCRDVersion(in *input) finding.List {
	version := v1alpha1.GroupVersion.Version
	var found finding.List
	for _, name := range in.UnservedCRDs {
		found = append(found, finding.Finding{
			Code:     codes.CRDVersionNotServed,
			Severity: finding.Error,
			Subject:  finding.About("CustomResourceDefinition", "", name),
			Message:  "it does not serve " + version + ", so the server cannot read its AgentRuntimes, and refuses new agents' Pods",
			Fix: "list " + version + " in its spec.versions with served: true, " +
				"or install a version of the operator whose CRD does",
		})
	}
	return found
}
