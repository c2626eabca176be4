package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var crd = Check{
	Title:   "the AgentRuntime CRD is there, and safe from Helm",
	needs:   needs(snapshot.Installs, snapshot.CRD),
	applies: installed,
	run: func(in *input, found *finding.List) {
		about := finding.About("CustomResourceDefinition", "", snapshot.CRDName)
		rendered := in.Install.RenderedCRD || in.Install.Webhook != nil && in.Install.Webhook.Configuration.GetAnnotations()[snapshot.RenderedCRDKey] != ""
		switch {
		case in.CRD == nil:
			found.Add(finding.CRDMissing, finding.Warning, about, "install kagenti-operator, or set crds.install to true and "+reapply,
				"it does not exist, so every agent gets the defaults")
		case rendered && in.CRD.Annotations["helm.sh/resource-policy"] != "keep":
			found.Add(finding.CRDUnprotected, finding.Error, about,
				"restore the annotation: kubectl annotate crd "+snapshot.CRDName+" helm.sh/resource-policy=keep --overwrite",
				"it has lost its keep annotation, so Helm may delete it with every AgentRuntime")
		}
	},
}
