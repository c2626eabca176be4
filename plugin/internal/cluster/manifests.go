package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// FromManifests returns a snapshot of the objects as if they were applied in a namespace.
// It sets that namespace on the objects that name none.
func FromManifests(objects []manifests.Object, namespace string) *Snapshot {
	s := newSnapshot()
	s.ConfigMaps = map[types.NamespacedName]map[string]string{}
	s.addWebhooks(objects)
	s.addExtensions(objects)

	var services []*corev1.Service
	for _, object := range objects {
		object.DefaultNamespace(namespace)
		if service := s.decodeService(object); service != nil {
			services = append(services, service)
			s.ServiceNamespaces = append(s.ServiceNamespaces, service.Namespace)
			continue
		}
		s.addManifest(object)
	}
	s.addReferringWorkloads(objects)
	s.linkBackends(services, s.Workloads)
	s.AgentServices = services

	s.Runtimes = workloads.RuntimesFrom(s.RuntimeObjects)
	for _, workload := range s.Workloads {
		s.Owners[workload.Key] = metav1.GetControllerOf(workload.Object)
	}
	return s
}

// decodeService returns nil if the object is not a well-formed Service.
func (s *Snapshot) decodeService(object manifests.Object) *corev1.Service {
	if !object.Is("", "Service") {
		return nil
	}
	service := new(corev1.Service)
	if ok := manifests.Decode(object, service, &s.Problems); !ok {
		return nil
	}
	return service
}

// addManifest records an object of any kind other than a Service or a webhook configuration.
func (s *Snapshot) addManifest(object manifests.Object) {
	switch {
	case object.Is("", "Namespace"):
		// The API server adds this label to every Namespace.
		nameLabel := labels.Set{corev1.LabelMetadataName: object.GetName()}
		s.Namespaces[object.GetName()] = labels.Merge(object.GetLabels(), nameLabel)
		s.NamespaceObjects = append(s.NamespaceObjects, object)
	case workloads.IsRuntime(object):
		// The engine ignores a field of the wrong type, but the API server would reject it.
		manifests.Decode(object, new(v1alpha1.AgentRuntimeSpec), &s.Problems, "spec")
		s.RuntimeObjects = append(s.RuntimeObjects, object)
	case object.GetKind() == workloads.RuntimeKind:
		s.RuntimeObjects = append(s.RuntimeObjects, object)
	case object.Is("", "ConfigMap") && slices.Contains(sidecarConfigMaps, object.GetName()):
		var configMap corev1.ConfigMap
		if manifests.Decode(object, &configMap, &s.Problems) {
			s.ConfigMaps[namespacedName(object)] = configMap.Data
		}
	case object.Is("", "ServiceAccount"):
		s.Accounts[namespacedName(object)] = object
	case object.Is(networkingv1.GroupName, "NetworkPolicy"):
		policy := new(networkingv1.NetworkPolicy)
		if manifests.Decode(object, policy, &s.Problems) {
			s.NetworkPolicies = append(s.NetworkPolicies, policy)
		}
	case object.Is("", "LimitRange"):
		limitRange := new(corev1.LimitRange)
		if manifests.Decode(object, limitRange, &s.Problems) {
			s.addLimitRange(limitRange)
		}
	case object.Is(policyKind.Group, policyKind.Kind):
		s.addPolicy(object)
	default:
		found := workloads.AllFrom(object, &s.Problems)
		if len(found) > 0 && object.Name() == "" {
			s.Problems.Add(finding.New(codes.UnreadableInput, object.Subject("metadata"), "it has no name").WithFix("set metadata.name"))
			return
		}
		s.Workloads = append(s.Workloads, found...)
	}
}

// addReferringWorkloads adds the objects that use the Pod template of another.
func (s *Snapshot) addReferringWorkloads(objects []manifests.Object) {
	for _, object := range objects {
		key, refers := workloads.Referenced(object)
		if !refers {
			continue
		}
		index := slices.IndexFunc(s.Workloads, func(workload *workloads.Workload) bool { return workload.Key == key })
		if index >= 0 {
			s.Workloads = append(s.Workloads, s.Workloads[index].UsedBy(object))
			continue
		}
		s.Problems.Add(finding.New(codes.NotChecked, object.Subject("spec", "workloadRef"),
			"its Pod template is that of "+key.String()+", which is not in the input").
			WithFix("add that workload to the input"))
	}
}

// AddCalleesOf adds the webhooks and extensions of another snapshot that are written somewhere else, for listing them.
func (s *Snapshot) AddCalleesOf(other *Snapshot) {
	union := func(own, theirs []*Webhook) []*Webhook {
		all := slices.Clone(own)
		for _, w := range theirs {
			if !slices.ContainsFunc(own, func(known *Webhook) bool { return known.Subject == w.Subject }) {
				all = append(all, w)
			}
		}
		return all
	}
	s.Webhooks = union(s.Webhooks, other.Webhooks)
	s.Extensions = union(s.Extensions, other.Extensions)
}

// WithChart returns a copy of a snapshot of files, in which a chart with that configuration and those webhooks is installed.
func (s *Snapshot) WithChart(configuration *config.Config, gates *config.Gates, registered []*webhooks.Webhook) *Snapshot {
	installed := *s
	installed.Platform = Platform{Install: new(Install), Config: configuration, Gates: gates}
	installed.Webhooks = nil
	for _, w := range registered {
		installed.Webhooks = append(installed.Webhooks, &Webhook{Webhook: w})
	}
	if index := slices.IndexFunc(registered, func(w *webhooks.Webhook) bool { return w.Name == InjectorName }); index >= 0 {
		installed.Install.Webhook = installed.Webhooks[index]
	}
	return &installed
}
