package install

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCRD(t *testing.T) {
	rendered := EditInstall(func(install *cluster.Install) { install.RenderedCRD = true })

	Table{
		Check:          crdCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		Cases: []Case{
			{Name: "the release's CRD, with its annotation", Given: []Option{rendered, crdWithPolicy("keep")}},
			{Name: "someone else's CRD", Given: []Option{crdWithPolicy("")}},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name: "no CRD",
				Want: []Expected{{
					Code:     codes.CRDMissing,
					Severity: finding.Warning,
					Object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					Message:  "every agent gets the defaults",
					Fix:      "set crds.install to true",
				}},
			},
			{
				Name:  "the release's CRD, without its annotation",
				Given: []Option{rendered, crdWithPolicy("")},
				Want: []Expected{{
					Code:     codes.CRDUnprotected,
					Severity: finding.Error,
					Object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					Message:  "Helm may delete it",
					Fix:      "kubectl annotate crd agentruntimes.agent.kagenti.dev helm.sh/resource-policy=keep",
				}},
			},
			{
				Name:  "only the webhook configuration shows whose CRD it is",
				Given: []Option{Annotated(cluster.RenderedCRDKey, "true"), crdWithPolicy("")},
				Want: []Expected{{
					Code:     codes.CRDUnprotected,
					Severity: finding.Error,
					Object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					Message:  "Helm may delete it",
					Fix:      "kubectl annotate crd agentruntimes.agent.kagenti.dev helm.sh/resource-policy=keep",
				}},
			},
		},
	}.Run(t)
}

func crdWithPolicy(policy string) Option {
	return Edit(func(s *cluster.Snapshot) {
		crd := metav1.ObjectMeta{Name: cluster.CRDName, Annotations: map[string]string{"helm.sh/resource-policy": policy}}
		s.RuntimeCRDs = append(s.RuntimeCRDs, manifests.FromTyped(&metav1.PartialObjectMetadata{ObjectMeta: crd}, webhooks.CRDKind.WithVersion("v1")))
	})
}

func TestCRDVersion(t *testing.T) {
	unserved := Edit(func(s *cluster.Snapshot) { s.UnservedCRDs = []string{cluster.CRDName} })

	Table{
		Check:          crdVersionCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		Cases: []Case{
			{Name: "v1alpha1 is served", Given: []Option{crdWithPolicy("keep")}},
			{
				Name:       "no CRD",
				NoEvidence: "there is no CRD",
			},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:  "only another version is served",
				Given: []Option{crdWithPolicy("keep"), unserved},
				Want: []Expected{{
					Code:     codes.CRDVersionNotServed,
					Severity: finding.Error,
					Object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					Message:  "it does not serve v1alpha1",
					Fix:      "served: true",
				}},
			},
		},
	}.Run(t)
}
