// Package workloads turns workloads into the Pods they would make, and runs the engine on those.
package workloads

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Key identifies an object that Pods may belong to.
type Key struct {
	Namespace string
	inject.Link
}

// Subject names the object in a finding.
func (k Key) Subject() finding.Subject { return finding.About(k.Kind, k.Namespace, k.Name) }

// KeyOf is an object's Key.
func KeyOf(o manifests.Object) Key {
	return Key{o.GetNamespace(), inject.Link{Group: o.GroupVersionKind().Group, Kind: o.GetKind(), Name: o.GetName()}}
}

// LinkTo is the object that an owner reference names.
func LinkTo(owner *metav1.OwnerReference) inject.Link {
	return inject.Link{Group: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Name: owner.Name}
}

// Workload is a Pod, or an object with a Pod template.
type Workload struct {
	Key
	Object manifests.Object
	// Pod is what its controller would submit.
	Pod *corev1.Pod
	// TemplatePath leads from the object to the Pod's metadata and spec.
	TemplatePath []string
}

// templatePaths are where kinds keep a Pod template: a Pod itself, most workloads,
// CronJob, Sandbox, and KEDA's ScaledJob.
var templatePaths = [][]string{
	{}, {"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}, {"spec", "podTemplate"}, {"spec", "jobTargetRef", "template"},
}

// From returns nil for an object that makes no Pods, or whose template is broken.
func From(o manifests.Object, problems *finding.List) *Workload {
	at := slices.IndexFunc(templatePaths, func(path []string) bool {
		containers, _, _ := unstructured.NestedFieldNoCopy(o.Object, append(slices.Clip(path), "spec", "containers")...)
		return containers != nil && (len(path) == 0) == o.Is("", "Pod")
	})
	if at < 0 {
		return nil
	}
	w := &Workload{Key: KeyOf(o), Object: o, TemplatePath: templatePaths[at]}
	var template corev1.PodTemplateSpec
	if !manifests.Decode(o, &template, problems, w.TemplatePath...) {
		return nil
	}
	w.Pod = &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	w.Pod.Namespace = w.Namespace
	return w
}

// Replicas is how many Pods it asks for. A DaemonSet has no such number.
func (w *Workload) Replicas() (count int, fixed bool) {
	replicas, found, _ := unstructured.NestedInt64(w.Object.Object, "spec", "replicas")
	if !found {
		replicas = 1
	}
	return int(replicas), w.Kind != "DaemonSet"
}

// Chain is the workload's Pod with its controllers, as far as the object shows them.
func (w *Workload) Chain() inject.Workload {
	if owner := metav1.GetControllerOf(w.Object); owner != nil {
		return inject.Workload{Chain: []inject.Link{LinkTo(owner), w.Link}, Controller: owner}
	}
	return inject.Workload{Chain: []inject.Link{w.Link}, Controller: metav1.NewControllerRef(w.Object, w.Object.GroupVersionKind())}
}
