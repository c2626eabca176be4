package checks

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var crdCheck = Check{
	Name:    "crd",
	Title:   "AgentRuntime CRD",
	needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
	applies: (*cluster.Snapshot).MayBeInstalled,
	run:     checkCRD,
}

// checkCRD finds an AgentRuntime CRD that is missing, or that Helm could delete with the release.
func checkCRD(in *input) finding.List {
	subject := finding.About("CustomResourceDefinition", "", cluster.CRDName)
	if len(in.RuntimeCRDs) == 0 {
		return finding.List{{
			Code:     codes.CRDMissing,
			Severity: finding.Warning,
			Subject:  subject,
			Message:  "it does not exist, so no AgentRuntime can be created and every agent gets the defaults",
			Fix:      "install kagenti-operator, or set crds.install to true and " + finding.ReapplyChart,
		}}
	}
	isUnprotected := func(crd manifests.Object) bool {
		return crd.GetName() == cluster.CRDName && crd.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	}
	if releaseOwnsCRD(in.Install) && slices.ContainsFunc(in.RuntimeCRDs, isUnprotected) {
		f := finding.Finding{
			Code:     codes.CRDUnprotected,
			Severity: finding.Error,
			Subject:  subject,
			Message:  "it has lost its helm.sh/resource-policy annotation, so Helm may delete it and all AgentRuntimes",
		}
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
