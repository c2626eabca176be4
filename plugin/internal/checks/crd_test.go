package checks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCRD(t *testing.T) {
	rendered := editInstall(func(install *cluster.Install) { install.RenderedCRD = true })

	checkTable{
		check:          crdCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceCRD},
		cases: []checkCase{
			{name: "the release's CRD, with its annotation", given: []option{rendered, crdWithPolicy("keep")}},
			{name: "someone else's CRD", given: []option{crdWithPolicy("")}},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name: "no CRD",
				want: []expected{{
					code:     codes.CRDMissing,
					severity: finding.Warning,
					object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					message:  "every agent gets the defaults",
					fix:      "set crds.install to true",
				}},
			},
			{
				name:  "the release's CRD, without its annotation",
				given: []option{rendered, crdWithPolicy("")},
				want: []expected{{
					code:     codes.CRDUnprotected,
					severity: finding.Error,
					object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					message:  "Helm may delete it",
					fix:      "kubectl annotate crd agentruntimes.agent.kagenti.dev helm.sh/resource-policy=keep",
				}},
			},
			{
				name:  "only the webhook configuration shows whose CRD it is",
				given: []option{annotated(cluster.RenderedCRDKey, "true"), crdWithPolicy("")},
				want: []expected{{
					code:     codes.CRDUnprotected,
					severity: finding.Error,
					object:   "CustomResourceDefinition agentruntimes.agent.kagenti.dev",
					message:  "Helm may delete it",
					fix:      "kubectl annotate crd agentruntimes.agent.kagenti.dev helm.sh/resource-policy=keep",
				}},
			},
		},
	}.run(t)
}

func crdWithPolicy(policy string) option {
	return edit(func(s *cluster.Snapshot) {
		crd := metav1.ObjectMeta{Name: cluster.CRDName, Annotations: map[string]string{"helm.sh/resource-policy": policy}}
		s.RuntimeCRDs = append(s.RuntimeCRDs, manifests.FromTyped(&metav1.PartialObjectMetadata{ObjectMeta: crd}, webhooks.CRDKind.WithVersion("v1")))
	})
}
