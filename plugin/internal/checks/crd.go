package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var crd = Check{
	Title:   "the AgentRuntime CRD is there, and safe from Helm",
	needs:   needs(snapshot.SourceInstalls, snapshot.SourceCRD),
	applies: installed,
	run: func(in *input, found *finding.List) {
		about := finding.About("CustomResourceDefinition", "", snapshot.CRDName)
		rendered := in.Install.RenderedCRD || in.Install.Webhook != nil && in.Install.Webhook.Configuration.GetAnnotations()[snapshot.RenderedCRDKey] != ""
		switch {
		case in.CRD == nil:
			found.Add(finding.Finding{
				Code:     finding.CRDMissing,
				Severity: finding.Warning,
				Subject:  about,
				Message:  "it does not exist, so every agent gets the defaults",
				Fix:      "install kagenti-operator, or set crds.install to true and " + reapply,
			})
		case rendered && in.CRD.Annotations["helm.sh/resource-policy"] != "keep":
			found.Add(finding.Finding{
				Code:     finding.CRDUnprotected,
				Severity: finding.Error,
				Subject:  about,
				Message:  "it has lost its keep annotation, so Helm may delete it with every AgentRuntime",
				Fix:      "restore the annotation: kubectl annotate crd " + snapshot.CRDName + " helm.sh/resource-policy=keep --overwrite",
			})
		}
	},
}
