package cluster

import (
	"cmp"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var (
	mutatingKind   = schema.GroupKind{Group: webhooks.Group, Kind: webhooks.MutatingKind}
	validatingKind = schema.GroupKind{Group: webhooks.Group, Kind: webhooks.ValidatingKind}
	policyKind     = schema.GroupKind{Group: webhooks.Group, Kind: "MutatingAdmissionPolicy"}
)

// Webhook is an admission webhook, a conversion webhook or an aggregated API, with what is known of its server.
type Webhook struct {
	*webhooks.Webhook
	// Backend is nil when the webhook has a URL, or calls the API server.
	// Webhooks that name the same Service share one.
	Backend      *Backend
	Certificates ServedCertificates
	// InjectionIsOff is true for the injector of an operator whose feature gates are known to stop it.
	InjectionIsOff bool
}

// Policy is a MutatingAdmissionPolicy, which runs before every webhook.
type Policy struct {
	Name               string   `json:"name"`
	Rules              []string `json:"rules"`
	FailurePolicy      string   `json:"failurePolicy"`
	ReinvocationPolicy string   `json:"reinvocationPolicy"`
	CoversPods         bool     `json:"-"`
}

// readWebhooks reads every webhook and mutating policy.
func (r *reader) readWebhooks() {
	r.progress("reading webhooks")
	mutating := r.listKind(mutatingKind, clusterWide(SourceConfigurations))
	validating := r.listKind(validatingKind, clusterWide(SourceConfigurations))
	r.addWebhooks(slices.Concat(mutating, validating))

	r.forEachOfKind(policyKind, clusterWide(SourcePolicies), r.addPolicy)
}

// Callees returns everything that the API server calls on another server: the admission webhooks,
// and then the extensions.
func (s *Snapshot) Callees() []*Webhook {
	return slices.DeleteFunc(slices.Concat(s.Webhooks, s.Extensions), (*Webhook).CallsAPIServer)
}

// addWebhooks records the webhooks of the configurations among the objects.
func (s *Snapshot) addWebhooks(objects []manifests.Object) {
	for _, w := range webhooks.From(objects, &s.Problems) {
		s.Webhooks = append(s.Webhooks, &Webhook{Webhook: w})
	}
}

// policySpec is the part of a MutatingAdmissionPolicy that is the same in all of its API versions.
type policySpec struct {
	FailurePolicy      string                        `json:"failurePolicy"`
	ReinvocationPolicy string                        `json:"reinvocationPolicy"`
	MatchConstraints   registrationv1.MatchResources `json:"matchConstraints"`
}

func (s *Snapshot) addPolicy(object manifests.Object) {
	var spec policySpec
	if ok := manifests.Decode(object, &spec, &s.Problems, "spec"); !ok {
		return
	}
	// A policy's rules are printed like a webhook's.
	var asWebhook webhooks.Webhook
	for _, rule := range spec.MatchConstraints.ResourceRules {
		asWebhook.Rules = append(asWebhook.Rules, rule.RuleWithOperations)
	}
	s.Policies = append(s.Policies, Policy{
		Name:               object.GetName(),
		Rules:              asWebhook.RuleTexts(),
		FailurePolicy:      cmp.Or(spec.FailurePolicy, string(registrationv1.Fail)),
		ReinvocationPolicy: spec.ReinvocationPolicy,
		CoversPods:         asWebhook.CoversPods(),
	})
}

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
