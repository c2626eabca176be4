package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Agents is the agents and what they depend on.
type Agents struct {
	// Engine has no Injector while the server's configuration is unread.
	Engine workloads.Engine
	// Workloads are, in a cluster, those labelled as agents or tools; in manifests, all.
	Workloads []*workloads.Workload
	// Pods are the labelled Pods that have not ended.
	Pods []*corev1.Pod
	// Targets has each object that an AgentRuntime names, if it exists. It is nil where no Pod template was found.
	Targets map[workloads.Key]*workloads.Workload

	// LikelyTypos are near misses in workloads' labels and in AgentRuntimes.
	LikelyTypos finding.List

	// ConfigMaps are those that the sidecars read.
	ConfigMaps map[types.NamespacedName]map[string]string
	// SecretKeys holds the names of each Secret's keys, and no value.
	SecretKeys map[types.NamespacedName]sets.Set[string]
	Drivers    sets.Set[string]
}

// SidecarConfigMaps are the ConfigMaps that the sidecars cannot start without.
var SidecarConfigMaps = []string{"authbridge-config", "envoy-config", "spiffe-helper-config"}

// EnabledLabel marks a namespace as meant for agents.
const EnabledLabel = "kagenti-enabled"

// ReadAgents reads the agents of one namespace, or of all for "".
func (r *Reader) ReadAgents(namespace string) {
	r.progress("reading agents")
	where := []string{namespace}
	runtimes := r.objects(SourceRuntimes, schema.GroupKind{Group: v1alpha1.AgentRuntimes.Group, Kind: "AgentRuntime"}, where, all)
	for _, o := range runtimes {
		r.LikelyTypos = append(r.LikelyTypos, workloads.MisspeltFields(o)...)
	}
	r.Engine.Runtimes = workloads.RuntimesFrom(runtimes)
	r.Engine.Controllers = map[workloads.Key]*metav1.OwnerReference{}
	r.Targets = map[workloads.Key]*workloads.Workload{}

	var withPods []string
	if namespace != metav1.NamespaceAll {
		withPods = where
	}
	each(r, SourceAgents, new(corev1.PodList), where, metav1.ListOptions{LabelSelector: workloads.TypeLabel + " in (agent,tool)"}, func(pod *corev1.Pod) {
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			pod.Status = corev1.PodStatus{}
			r.Pods, withPods = append(r.Pods, pod), append(withPods, pod.Namespace)
		}
	})
	for _, owner := range []schema.GroupVersionKind{{Group: "apps", Version: "v1", Kind: "ReplicaSet"}, {Group: "batch", Version: "v1", Kind: "Job"}} {
		each(r, SourceAgents, metadataOf(owner.GroupVersion().String(), owner.Kind), scope(withPods), all, func(o *metav1.PartialObjectMetadata) {
			key := workloads.Key{Namespace: o.Namespace, Link: inject.Link{Group: owner.Group, Kind: owner.Kind, Name: o.Name}}
			r.Engine.Controllers[key] = metav1.GetControllerOf(o)
		})
	}

	// Workloads are read too, because one whose Pods are all refused has none to find.
	otherKinds := map[schema.GroupKind][]string{}
	for target := range r.Engine.Runtimes {
		kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
		otherKinds[kind] = append(otherKinds[kind], target.Namespace)
	}
	for _, kind := range append(slices.Clip(serverKinds), schema.GroupKind{Group: "batch", Kind: "CronJob"}, schema.GroupKind{Group: "batch", Kind: "Job"}) {
		r.eachObject(SourceAgents, kind, where, all, r.addWorkload)
		delete(otherKinds, kind)
	}
	for kind, namespaces := range otherKinds {
		r.eachObject(SourceTargets, kind, scope(namespaces), all, func(o manifests.Object) {
			if key := workloads.KeyOf(o); r.Engine.Runtimes[key] != nil {
				r.addWorkload(o)
			}
		})
	}
	if r.Install != nil && r.Install.MakesAccounts() {
		each(r, SourceAgents, metadataOf("v1", "ServiceAccount"), scope(r.AgentNamespaces()), all, func(o *metav1.PartialObjectMetadata) { r.addAccount(o) })
	}
}

func (s *Snapshot) addAccount(account metav1.Object) {
	s.Engine.Accounts[types.NamespacedName{Namespace: account.GetNamespace(), Name: account.GetName()}] = account
}

func (r *Reader) addWorkload(o manifests.Object) {
	w := workloads.From(o, &r.Problems)
	if key := workloads.KeyOf(o); r.Engine.Runtimes[key] != nil {
		r.Targets[key] = w
	} else if w != nil && metav1.GetControllerOf(o) == nil {
		r.LikelyTypos = append(r.LikelyTypos, w.Mislabelled()...)
	}
	// A Pod is in Pods already. A Job that is over or suspended, or that has a CronJob, says nothing new.
	_, idle, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	if w != nil && workloads.Labelled(w.Pod.Labels) && w.Kind != "Pod" && (w.Kind != "Job" || !idle && metav1.GetControllerOf(o) == nil) {
		r.Workloads = append(r.Workloads, w)
	}
}

// AgentNamespaces have agents or AgentRuntimes, or are labelled for them.
func (s *Snapshot) AgentNamespaces() []string {
	names := sets.New[string]()
	for _, pod := range s.Pods {
		names.Insert(pod.Namespace)
	}
	for _, w := range s.Workloads {
		names.Insert(w.Namespace)
	}
	for target := range s.Engine.Runtimes {
		names.Insert(target.Namespace)
	}
	for name, labels := range s.Namespaces {
		if labels[EnabledLabel] == "true" {
			names.Insert(name)
		}
	}
	return sets.List(names)
}

// ReadSidecarNeeds needs ReadAgents.
func (r *Reader) ReadSidecarNeeds() {
	r.progress("reading the agents' namespaces")
	namespaces := scope(r.AgentNamespaces())
	r.ConfigMaps, r.SecretKeys, r.Drivers = map[types.NamespacedName]map[string]string{}, map[types.NamespacedName]sets.Set[string]{}, sets.New[string]()
	for _, name := range SidecarConfigMaps {
		each(r, SourceConfigMaps, new(corev1.ConfigMapList), namespaces, named(name), func(c *corev1.ConfigMap) {
			r.ConfigMaps[types.NamespacedName{Namespace: c.Namespace, Name: c.Name}] = c.Data
		})
	}
	each(r, SourceSecrets, new(corev1.SecretList), namespaces, notHelms, func(secret *corev1.Secret) {
		r.SecretKeys[types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name}] = sets.KeySet(secret.Data)
	})
	each(r, SourceDrivers, new(storagev1.CSIDriverList), everywhere, all, func(driver *storagev1.CSIDriver) { r.Drivers.Insert(driver.Name) })
}
