package cluster

import (
	"cmp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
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

const (
	// InjectorName is the webhook's name in this chart, in the earlier one and in kagenti-operator's.
	InjectorName = "inject.kagenti.io"
	// RossoctlInjectorName is this chart's second webhook, which selects Pods by the rossoctl names.
	RossoctlInjectorName = "rossoctl." + InjectorName
	// MirrorName is this chart's webhook that only rewrites images.
	MirrorName = "images.mirror." + InjectorName

	rossoctlOperatorWebhookName = "inject.rossoctl.io"
	earlierConfigurationSuffix  = "-authbridge-mutating-webhook-configuration"
)

// InjectorNameFor returns the name of the chart's webhook that is meant for a Pod with these labels.
func InjectorNameFor(podLabels map[string]string) string {
	if workloads.NamesOfPod(podLabels) == workloads.RossoctlNames {
		return RossoctlInjectorName
	}
	return InjectorName
}

// InstalledWebhooks returns the install's injection webhooks: none, one, or two with the rossoctl names.
func (s *Snapshot) InstalledWebhooks() []*Webhook {
	first := s.InstalledWebhook()
	if first == nil {
		return nil
	}
	return s.WebhooksOfInjector(first)
}

// InstalledWebhookFor returns the install's webhook that is meant for the Pod. If that one is not
// registered it returns the first, and if none is, nil.
func (s *Snapshot) InstalledWebhookFor(pod *corev1.Pod) *Webhook {
	for _, w := range s.InstalledWebhooks() {
		if w.Name == InjectorNameFor(pod.Labels) {
			return w
		}
	}
	return s.InstalledWebhook()
}

// WebhooksOfInjector returns both injection webhooks of a release of this chart, given either.
// For any other webhook, it returns only that one.
func (s *Snapshot) WebhooksOfInjector(w *Webhook) []*Webhook {
	if w.Name != InjectorName && w.Name != RossoctlInjectorName {
		return []*Webhook{w}
	}
	first := s.inConfigurationOf(w, InjectorName)
	second := s.inConfigurationOf(w, RossoctlInjectorName)
	if first == nil || second == nil {
		return []*Webhook{w}
	}
	return []*Webhook{first, second}
}

// inConfigurationOf returns the webhook with that name in the same configuration as w, or nil.
func (s *Snapshot) inConfigurationOf(w *Webhook, name string) *Webhook {
	for _, other := range s.Webhooks {
		if other.Name == name && other.Configuration.Unstructured == w.Configuration.Unstructured {
			return other
		}
	}
	return nil
}

// InjectorKind says which program is behind a webhook that injects AuthBridge.
type InjectorKind int

// The kinds of injector.
const (
	NotAnInjector InjectorKind = iota
	// UnknownInjector injects AuthBridge, and has no name or label that says more.
	UnknownInjector
	ThisChart
	EarlierWebhook
	KagentiOperator
	RossoctlOperator
)

// InjectorKind goes by the names and labels that each chart gives its objects,
// since they share the webhook's name and its path.
func (w *Webhook) InjectorKind() InjectorKind {
	hasInjectorName := w.Name == InjectorName || w.Name == RossoctlInjectorName || w.Name == rossoctlOperatorWebhookName
	injects := w.Mutating() && (hasInjectorName || w.Path() == names.InjectPath)
	configuration := w.Configuration.GetName()
	application := w.Configuration.GetLabels()["app.kubernetes.io/name"]

	switch {
	case !injects:
		return NotAnInjector
	case w.HasChartLabels():
		return ThisChart
	case strings.HasSuffix(configuration, earlierConfigurationSuffix):
		return EarlierWebhook
	case w.Name == rossoctlOperatorWebhookName:
		return RossoctlOperator
	case strings.Contains(configuration, "operator") || strings.Contains(application, "operator"):
		return KagentiOperator
	default:
		return UnknownInjector
	}
}

// operatorGatesConfigMaps hold each operator's feature gates, in its own namespace.
var operatorGatesConfigMaps = map[InjectorKind]string{
	KagentiOperator:  "kagenti-feature-gates",
	RossoctlOperator: "rossoctl-feature-gates",
}

// readOperatorGates finds the operators whose webhook stays registered, but adds no proxy.
// One whose gates cannot be read is taken to inject.
func (r *reader) readOperatorGates() {
	for _, w := range r.Webhooks {
		kind := w.InjectorKind()
		name, isOperator := operatorGatesConfigMaps[kind]
		service := w.ClientConfig.Service
		if !isOperator || service == nil {
			continue
		}
		configMap, err := r.clientset.CoreV1().ConfigMaps(service.Namespace).Get(r.ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			w.InjectionIsOff = gatesStopInjection(kind, configMap.Data["feature-gates.yaml"])
		case !apierrors.IsNotFound(err):
			r.Unread[SourceOperatorGates] = err
		}
	}
}

func gatesStopInjection(kind InjectorKind, file string) bool {
	var gates struct {
		GlobalEnabled *bool `json:"globalEnabled"`
		EnvoyProxy    *bool `json:"envoyProxy"`
		SpiffeHelper  *bool `json:"spiffeHelper"`
	}
	if err := yaml.Unmarshal([]byte(file), &gates); err != nil {
		return false
	}
	if !ptr.Deref(gates.GlobalEnabled, true) {
		return true
	}
	// Rossoctl's operator adds its proxy whatever these two say.
	return kind == KagentiOperator && !ptr.Deref(gates.EnvoyProxy, true) && !ptr.Deref(gates.SpiffeHelper, true)
}
