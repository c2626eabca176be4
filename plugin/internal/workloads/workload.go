// Package workloads turns workloads into the Pods they would make, and runs the engine on those.
package workloads

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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

// Submitted is the Pod as the API server would hand it to a webhook. It is cut from
// the template itself, so that fields newer than our Go types are kept.
func (w *Workload) Submitted() []byte {
	found, _, _ := unstructured.NestedFieldNoCopy(w.Object.Object, w.TemplatePath...)
	template := runtime.DeepCopyJSONValue(found).(map[string]any) // From saw that it is one
	pod := unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}}
	pod.SetNamespace(w.Namespace)
	pod.SetLabels(w.Pod.Labels)
	pod.SetAnnotations(w.Pod.Annotations)
	if len(w.TemplatePath) == 0 {
		pod.SetName(w.Name)
		pod.SetGenerateName(w.Pod.GenerateName)
		pod.SetOwnerReferences(w.Pod.OwnerReferences)
	} else {
		pod.SetGenerateName(w.Name + "-")
	}
	spec := template["spec"].(map[string]any)
	w.addClaims(spec)
	applyDefaults(spec)
	encoded, _ := json.Marshal(pod.Object) // it was decoded from JSON
	return encoded
}

// addClaims adds the volumes that a StatefulSet's controller does, since one may have a name that the sidecars want.
func (w *Workload) addClaims(spec map[string]any) {
	claims, _, _ := unstructured.NestedFieldNoCopy(w.Object.Object, "spec", "volumeClaimTemplates")
	for _, claim := range slices.Backward(mappings(claims)) {
		name, _, _ := unstructured.NestedString(claim, "metadata", "name")
		volumes := []any{map[string]any{"name": name, "persistentVolumeClaim": map[string]any{"claimName": name + "-" + w.Name + "-0"}}}
		for _, volume := range mappings(spec["volumes"]) {
			if volume["name"] != name {
				volumes = append(volumes, volume)
			}
		}
		spec["volumes"] = volumes
	}
}

// applyDefaults fills in those of the API server's defaults that change what the engine does.
func applyDefaults(spec map[string]any) {
	if account, set := spec["serviceAccount"]; set && spec["serviceAccountName"] == nil {
		spec["serviceAccountName"] = account
	}
	for _, volume := range mappings(spec["volumes"]) {
		sources := 0
		for key, source := range volume {
			if key != "name" && source != nil {
				sources++
			}
		}
		if sources == 0 {
			volume["emptyDir"] = map[string]any{}
		}
	}
	for _, container := range slices.Concat(mappings(spec["initContainers"]), mappings(spec["containers"])) {
		limits, _, _ := unstructured.NestedMap(container, "resources", "limits")
		if len(limits) == 0 {
			continue
		}
		requests, _, _ := unstructured.NestedMap(container, "resources", "requests")
		for name, request := range requests {
			limits[name] = request
		}
		container["resources"].(map[string]any)["requests"] = limits
	}
}

func mappings(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if mapping, ok := item.(map[string]any); ok {
			found = append(found, mapping)
		}
	}
	return found
}
