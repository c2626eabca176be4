package cluster

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

const (
	// notLocalAPIs leaves out the APIService that the API server makes for each of its own groups and CRDs.
	notLocalAPIs = "kube-aggregator.kubernetes.io/automanaged notin (true,onstart)"
	// crdPageSize is small, because the schemas of one CRD can take a megabyte.
	crdPageSize = 100
)

// readExtensions reads the aggregated APIs and the conversion webhooks.
func (r *reader) readExtensions() {
	r.progress("reading CRDs and APIServices")
	apiServices := query{source: SourceAPIServices, namespaces: allNamespaces, labelSelector: notLocalAPIs}
	objects := r.listKind(webhooks.APIServiceKind, apiServices)

	crds := query{source: SourceConversions, namespaces: allNamespaces, pageSize: crdPageSize}
	emptyList := new(apiextensionsv1.CustomResourceDefinitionList)
	forEach(r, emptyList, crds, func(crd *apiextensionsv1.CustomResourceDefinition) {
		conversion := crd.Spec.Conversion
		if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter {
			return
		}
		for i := range crd.Spec.Versions {
			crd.Spec.Versions[i].Schema = nil
		}
		objects = append(objects, manifests.FromTyped(crd, crdKind))
	})
	r.addExtensions(objects)
}

func (s *Snapshot) addExtensions(objects []manifests.Object) {
	for _, w := range webhooks.ExtensionsFrom(objects, &s.Problems) {
		s.Extensions = append(s.Extensions, &Webhook{Webhook: w})
	}
}
