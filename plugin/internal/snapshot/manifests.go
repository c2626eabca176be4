package snapshot

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// FromManifests returns a snapshot of the objects as if they were applied in a namespace.
// It sets that namespace on the objects that name none.
func FromManifests(objects []manifests.Object, namespace string) *Snapshot {
	s := newSnapshot()
	s.addWebhooks(objects)
	s.addExtensions(objects)

	var services []*corev1.Service
	for _, object := range objects {
		if object.GetNamespace() == "" && !isClusterScoped(object) {
			object.SetNamespace(namespace)
		}
		if service := s.decodeService(object); service != nil {
			services = append(services, service)
			s.ServiceNamespaces = append(s.ServiceNamespaces, service.Namespace)
			continue
		}
		s.addManifest(object)
	}
	s.addReferringWorkloads(objects)
	s.linkBackends(services, s.Workloads)

	s.Engine.Runtimes = workloads.RuntimesFrom(s.lastRuntimes(objects))
	s.Engine.Controllers = map[workloads.Key]*metav1.OwnerReference{}
	for _, workload := range s.Workloads {
		s.Engine.Controllers[workload.Key] = metav1.GetControllerOf(workload.Object)
	}
	return s
}

// lastRuntimes keeps the last document of each AgentRuntime, as a cluster does, and reports those that it replaces.
func (s *Snapshot) lastRuntimes(objects []manifests.Object) []manifests.Object {
	var kept []manifests.Object
	indexOf := map[workloads.Key]int{}
	for _, object := range objects {
		if !workloads.IsRuntime(object) {
			continue
		}
		index, isRepeated := indexOf[workloads.KeyOf(object)]
		if !isRepeated {
			indexOf[workloads.KeyOf(object)] = len(kept)
			kept = append(kept, object)
			continue
		}
		earlier := kept[index]
		kept[index] = object
		severity := finding.Warning
		if auth := earlier.Field("spec", "auth"); auth != nil && !reflect.DeepEqual(auth, object.Field("spec", "auth")) {
			severity = finding.Error
		}
		s.LikelyTypos.Add(finding.Finding{
			Code:     codes.DuplicateRuntime,
			Severity: severity,
			Subject:  earlier.Subject(),
			Message:  "a later document has the same name and replaces all of this one, here as in a cluster",
			Fix:      "merge the two, or rename one if they are for different workloads",
		})
	}
	return kept
}

// isClusterScoped knows only the cluster-scoped kinds that a snapshot holds.
func isClusterScoped(object manifests.Object) bool {
	groups := []string{webhooks.Group, webhooks.CRDKind.Group, webhooks.APIServiceKind.Group}
	return object.Is("", "Namespace") || slices.Contains(groups, object.GroupVersionKind().Group)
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
		s.addKeysOnNamespace(object, object.Subject())
	case workloads.IsRuntime(object):
		// The engine ignores a field of the wrong type, but the API server would reject it.
		manifests.Decode(object, new(v1alpha1.AgentRuntimeSpec), &s.Problems, "spec")
		s.LikelyTypos.Add(workloads.RuntimeFieldTypos(object)...)
	case object.GetKind() == workloads.RuntimeKind:
		s.LikelyTypos.Add(workloads.RuntimeGroupTypos(object)...)
	case object.Is("", "ServiceAccount"):
		s.Engine.Accounts[namespacedName(object)] = object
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
		s.Workloads = append(s.Workloads, workloads.AllFrom(object, &s.Problems)...)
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
		s.Problems.Add(finding.Finding{
			Code:     codes.NotChecked,
			Severity: finding.Skipped,
			Subject:  object.Subject("spec", "workloadRef"),
			Message:  "its Pod template is that of " + key.String() + ", which is not in the input",
			Fix:      "add that workload to the input",
		})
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
