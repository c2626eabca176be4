package install

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var crdCheck = checks.Check{
	Name:    "crd",
	Title:   "AgentRuntime CRD",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	Applies: (*cluster.Snapshot).MayBeInstalled,
	Run:     checkCRD,
}

// checkCRD finds an AgentRuntime CRD that is missing, or that Helm could delete with the release.
func checkCRD(in *checks.Input) finding.List {
	subject := finding.About("CustomResourceDefinition", "", cluster.CRDName)
	if len(in.RuntimeCRDs) == 0 {
		return finding.List{finding.New(codes.CRDMissing, subject,
			"it does not exist, so no AgentRuntime can be created and every agent gets the defaults").
			WithFix("install kagenti-operator, or set crds.install to true and " + finding.ReapplyChart)}
	}
	isUnprotected := func(crd manifests.Object) bool {
		return crd.GetName() == cluster.CRDName && crd.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	}
	if releaseOwnsCRD(in.Install) && slices.ContainsFunc(in.RuntimeCRDs, isUnprotected) {
		f := finding.New(codes.CRDUnprotected, subject,
			"it has lost its helm.sh/resource-policy annotation, so Helm may delete it and all AgentRuntimes")
		return finding.List{f.WithRemedy(finding.Remedy{
			Advice:  "restore the annotation",
			Command: finding.Kubectl("", "annotate", "crd", cluster.CRDName, "helm.sh/resource-policy=keep", "--overwrite"),
		})}
	}
	return nil
}

// releaseOwnsCRD looks at the webhook configuration too, because the ConfigMaps may be missing or unread.
func releaseOwnsCRD(install *cluster.Install) bool {
	if install.RenderedCRD {
		return true
	}
	return install.Webhook != nil && install.Webhook.Configuration.GetAnnotations()[cluster.RenderedCRDKey] != ""
}

var crdVersionCheck = checks.Check{
	Name:          "crd-version",
	Title:         "AgentRuntime CRD version",
	Needs:         []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	Applies:       (*cluster.Snapshot).MayBeInstalled,
	WhyNoEvidence: noCRD,
	Run:           checkCRDVersion,
}

func noCRD(in *checks.Input) string {
	return checks.UnlessFound(len(in.RuntimeCRDs) > 0, "there is no CRD")
}

// checkCRDVersion finds the AgentRuntime CRDs whose objects the server cannot read.
func checkCRDVersion(in *checks.Input) finding.List {
	version := v1alpha1.GroupVersion.Version
	var found finding.List
	for _, name := range in.UnservedCRDs {
		found = append(found, finding.New(codes.CRDVersionNotServed, finding.About("CustomResourceDefinition", "", name),
			"it does not serve "+version+", so the server cannot read its AgentRuntimes, and refuses new agents' Pods").
			WithFix("list "+version+" in its spec.versions with served: true, "+
				"or install a version of the operator whose CRD does"))
	}
	return found
}
