package workloads

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresource "k8s.io/component-helpers/resource"
)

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
	if limits, _, _ := unstructured.NestedMap(spec, "resources", "limits"); len(limits) > 0 {
		defaultPodRequests(spec)
	}
}

// defaultPodRequests gives a Pod with limits of its own the sum of its containers' requests.
func defaultPodRequests(spec map[string]any) {
	var pod corev1.Pod
	encoded, _ := json.Marshal(spec) // it was decoded from JSON, and into this type too
	_ = json.Unmarshal(encoded, &pod.Spec)
	requests, _, _ := unstructured.NestedMap(spec, "resources", "requests")
	if requests == nil {
		requests = map[string]any{}
	}
	for name, sum := range podresource.AggregateContainerRequests(&pod, podresource.PodResourcesOptions{}) {
		if requests[string(name)] == nil && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
			requests[string(name)] = sum.String()
			spec["resources"].(map[string]any)["requests"] = requests
		}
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
