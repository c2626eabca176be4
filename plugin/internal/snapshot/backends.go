package snapshot

import (
	"cmp"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

const policyKind = "MutatingAdmissionPolicy"

var serverKinds = []schema.GroupKind{{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}}

// ReadWebhooks reads every webhook, and the Namespaces that their selectors look at.
func (r *Reader) ReadWebhooks() {
	r.progress("reading webhooks")
	r.addWebhooks(slices.Concat(
		r.objects(SourceConfigurations, schema.GroupKind{Group: webhooks.Group, Kind: webhooks.MutatingKind}, everywhere, all),
		r.objects(SourceConfigurations, schema.GroupKind{Group: webhooks.Group, Kind: webhooks.ValidatingKind}, everywhere, all)))
	r.eachObject(SourcePolicies, schema.GroupKind{Group: webhooks.Group, Kind: policyKind}, everywhere, all, r.addPolicy)
	each(r, SourceNamespaces, new(corev1.NamespaceList), everywhere, all, func(namespace *corev1.Namespace) {
		if namespace.DeletionTimestamp == nil {
			r.Namespaces[namespace.Name] = namespace.Labels
		}
	})
}

// ReadBackends reads the Services behind the webhooks, with their workloads and endpoints.
func (r *Reader) ReadBackends() {
	r.progress("reading the webhooks' Services")
	var namespaces []string
	for _, w := range r.Webhooks {
		if service := w.ClientConfig.Service; service != nil {
			namespaces = append(namespaces, service.Namespace)
		}
	}
	namespaces = scope(namespaces)

	// Templates matter more than Pods: in a deadlock there are no Pods.
	var candidates []*workloads.Workload
	for _, kind := range serverKinds {
		r.eachObject(SourceBackends, kind, namespaces, all, func(o manifests.Object) {
			if w := workloads.From(o, &r.Problems); w != nil {
				candidates = append(candidates, w)
			}
		})
	}
	backends := r.linkBackends(list[*corev1.Service](r, SourceServices, new(corev1.ServiceList), namespaces, all), candidates)
	r.readOtherPods(backends)

	each(r, SourceEndpoints, new(discoveryv1.EndpointSliceList), namespaces, all, func(slice *discoveryv1.EndpointSlice) {
		if b := backends[types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}]; b != nil {
			b.addEndpoints(slice)
		}
	})
}

// readOtherPods finds servers that are bare Pods, or that an operator runs.
func (r *Reader) readOtherPods(backends map[types.NamespacedName]*Backend) {
	unexplained := map[string][]*Backend{}
	var namespaces []string
	for name, b := range backends {
		if b.Service != nil && len(b.Service.Spec.Selector) > 0 && len(b.Workloads) == 0 {
			unexplained[name.Namespace], namespaces = append(unexplained[name.Namespace], b), append(namespaces, name.Namespace)
		}
	}
	each(r, SourceBackends, new(corev1.PodList), scope(namespaces), all, func(pod *corev1.Pod) {
		for _, b := range unexplained[pod.Namespace] {
			if b.selects(pod) {
				o := manifests.Object{Unstructured: new(unstructured.Unstructured)}
				o.SetKind("Pod")
				o.SetNamespace(pod.Namespace)
				o.SetName(pod.Name)
				b.Workloads = append(b.Workloads, &workloads.Workload{Key: workloads.KeyOf(o), Object: o, Pod: pod})
			}
		}
	})
}

func (s *Snapshot) linkBackends(services []*corev1.Service, candidates []*workloads.Workload) map[types.NamespacedName]*Backend {
	backends := map[types.NamespacedName]*Backend{}
	for _, w := range s.Webhooks {
		if service := w.ClientConfig.Service; service != nil {
			name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
			backends[name] = cmp.Or(backends[name], new(Backend))
			w.Backend = backends[name]
		}
	}
	byNamespace := map[string][]*workloads.Workload{}
	for _, w := range candidates {
		if metav1.GetControllerOf(w.Object) == nil || w.Kind != "Pod" && w.Kind != "ReplicaSet" {
			byNamespace[w.Namespace] = append(byNamespace[w.Namespace], w)
		}
	}
	for _, service := range services {
		if b := backends[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}]; b != nil {
			b.Service = service
			b.Workloads = slices.DeleteFunc(slices.Clone(byNamespace[service.Namespace]), func(w *workloads.Workload) bool { return !b.selects(w.Pod) })
		}
	}
	return backends
}

func (b *Backend) selects(pod *corev1.Pod) bool {
	return len(b.Service.Spec.Selector) > 0 && labels.ValidatedSetSelector(b.Service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

func (b *Backend) addEndpoints(slice *discoveryv1.EndpointSlice) {
	ports := map[string]int32{}
	for _, port := range slice.Ports {
		if port.Port != nil {
			ports[*cmp.Or(port.Name, new(""))] = *port.Port
		}
	}
	for _, endpoint := range slice.Endpoints {
		pod := ""
		if endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
			pod = endpoint.TargetRef.Name
		}
		// A dual-stack Pod is in two slices.
		repeated := pod != "" && slices.ContainsFunc(b.Ready, func(e Endpoint) bool { return e.Pod == pod })
		if *cmp.Or(endpoint.Conditions.Ready, new(true)) && !repeated {
			b.Ready = append(b.Ready, Endpoint{pod, ports})
		}
	}
}

// ServicePort is the Service's port that the webhook names, or nil.
func (w *Webhook) ServicePort() *corev1.ServicePort {
	if w.Backend == nil || w.Backend.Service == nil {
		return nil
	}
	for _, port := range w.Backend.Service.Spec.Ports {
		if port.Port == *w.ClientConfig.Service.Port && cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			return &port
		}
	}
	return nil
}

func (s *Snapshot) addPolicy(o manifests.Object) {
	var spec struct {
		FailurePolicy      string                        `json:"failurePolicy"`
		ReinvocationPolicy string                        `json:"reinvocationPolicy"`
		MatchConstraints   registrationv1.MatchResources `json:"matchConstraints"`
	}
	if !manifests.Decode(o, &spec, &s.Problems, "spec") {
		return
	}
	var asWebhook webhooks.Webhook
	for _, rule := range spec.MatchConstraints.ResourceRules {
		asWebhook.Rules = append(asWebhook.Rules, rule.RuleWithOperations)
	}
	s.Policies = append(s.Policies, Policy{o.GetName(), asWebhook.RuleTexts(), cmp.Or(spec.FailurePolicy, "Fail"), spec.ReinvocationPolicy})
}
