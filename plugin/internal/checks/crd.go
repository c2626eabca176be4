package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var crdCheck = Check{
	Name:    "crd",
	Title:   "AgentRuntime CRD",
	needs:   []snapshot.Source{snapshot.SourceInstalls, snapshot.SourceCRD},
	applies: mayBeInstalled,
	run:     checkCRD,
}

// checkCRD finds an AgentRuntime CRD that is missing, or that Helm could delete with the release.
func checkCRD(in *input) finding.List {
	subject := finding.About("CustomResourceDefinition", "", snapshot.CRDName)
	if in.CRD == nil && in.HasRossoctlCRD {
		return nil
	}
	if in.CRD == nil {
		return finding.List{{
			Code:     codes.CRDMissing,
			Severity: finding.Warning,
			Subject:  subject,
			Message:  "it does not exist, so no AgentRuntime can be created and every agent gets the defaults",
			Fix:      "install kagenti-operator, or set crds.install to true and " + snapshot.ReapplyChart,
		}}
	}
	if releaseOwnsCRD(in.Install) && in.CRD.Annotations["helm.sh/resource-policy"] != "keep" {
		f := finding.Finding{
			Code:     codes.CRDUnprotected,
			Severity: finding.Error,
			Subject:  subject,
			Message:  "it has lost its helm.sh/resource-policy annotation, so Helm may delete it and all AgentRuntimes",
		}
		return finding.List{f.WithRemedy(finding.Remedy{
			Advice:  "restore the annotation",
			Command: finding.Kubectl("", "annotate", "crd", snapshot.CRDName, "helm.sh/resource-policy=keep", "--overwrite"),
		})}
	}
	return nil
}

// releaseOwnsCRD looks at the webhook configuration too, because the ConfigMaps may be missing or unread.
func releaseOwnsCRD(install *snapshot.Install) bool {
	if install.RenderedCRD {
		return true
	}
	return install.Webhook != nil && install.Webhook.Configuration.GetAnnotations()[snapshot.RenderedCRDKey] != ""
}
