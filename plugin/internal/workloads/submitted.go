package workloads

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Submitted returns the workload's Pod as the API server would send it to a webhook, in JSON.
// The spec is copied from the unstructured template, so that fields newer than our Go types are kept.
func (w *Workload) Submitted() []byte {
	encoded, _ := json.Marshal(w.submittedPod().Object) // It holds only JSON values.
	return encoded
}

// DryRunPod returns a Pod that can be created beside those that exist, in JSON. It has the workload as its
// owner, so that the webhook finds the same AgentRuntime as for a Pod of the controller's.
func (w *Workload) DryRunPod() []byte {
	pod := w.submittedPod()
	pod.SetName("")
	pod.SetGenerateName(w.Name + "-")
	unstructured.RemoveNestedField(pod.Object, "spec", "ephemeralContainers")

	owners := pod.GetOwnerReferences()
	if w.IsPod() {
		// An AgentRuntime knows a Pod by its name without the generated suffix.
		pod.SetGenerateName(owner.Bare(&w.Pod.ObjectMeta).Top().Name + "-")
	} else {
		owners = []metav1.OwnerReference{*metav1.NewControllerRef(w.Object, w.Object.GroupVersionKind())}
	}
	for i := range owners {
		// Some clusters demand a further right of whoever sets this.
		owners[i].BlockOwnerDeletion = nil
	}
	pod.SetOwnerReferences(owners)

	encoded, _ := json.Marshal(pod.Object) // It holds only JSON values.
	return encoded
}

func (w *Workload) submittedPod() *unstructured.Unstructured {
	specPath := slices.Concat(w.TemplatePath, []string{"spec"})
	templateSpec := w.templateHolder.Field(specPath...)
	spec := runtime.DeepCopyJSONValue(templateSpec).(map[string]any) // From found containers in it.
	w.addClaimVolumes(spec)
	applyDefaults(spec)

	pod := unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": spec}}
	pod.SetNamespace(w.Namespace)
	pod.SetLabels(w.Pod.Labels)
	pod.SetAnnotations(w.Pod.Annotations)
	if w.IsPod() {
		pod.SetName(w.Object.GetName())
		pod.SetGenerateName(w.Pod.GenerateName)
		pod.SetOwnerReferences(w.Pod.OwnerReferences)
	} else {
		pod.SetGenerateName(strings.TrimSuffix(w.Name, "-") + "-")
	}
	return &pod
}

// addClaimVolumes adds a volume for each volumeClaimTemplate, as the StatefulSet controller does:
// ahead of the other volumes, and in place of any with the same name.
// They matter because one may have a name that the sidecars need.
func (w *Workload) addClaimVolumes(spec map[string]any) {
	claims := nestedMaps(w.Object.Object, "spec", "volumeClaimTemplates")
	for _, claim := range slices.Backward(claims) {
		name, _, _ := unstructured.NestedString(claim, "metadata", "name")
		claimVolume := map[string]any{
			"name":                  name,
			"persistentVolumeClaim": map[string]any{"claimName": name + "-" + w.Name + "-0"},
		}
		volumes := []any{claimVolume}
		for _, volume := range nestedMaps(spec, "volumes") {
			if volume["name"] != name {
				volumes = append(volumes, volume)
			}
		}
		spec["volumes"] = volumes
	}
}

// applyDefaults fills in those of the API server's defaults that change what the engine does.
func applyDefaults(spec map[string]any) {
	deprecatedAccount, isSet := spec["serviceAccount"]
	if isSet && spec["serviceAccountName"] == nil {
		spec["serviceAccountName"] = deprecatedAccount
	}
	for _, volume := range nestedMaps(spec, "volumes") {
		if !hasVolumeSource(volume) {
			volume["emptyDir"] = map[string]any{}
		}
	}
	containers := slices.Concat(nestedMaps(spec, "initContainers"), nestedMaps(spec, "containers"))
	for _, container := range containers {
		defaultContainerRequests(container)
	}
	defaultPodRequests(spec)
}

func hasVolumeSource(volume map[string]any) bool {
	for field, value := range volume {
		if field != "name" && value != nil {
			return true
		}
	}
	return false
}

// defaultContainerRequests sets each request that is missing to the container's limit.
func defaultContainerRequests(container map[string]any) {
	resources, _ := container["resources"].(map[string]any)
	limits, _ := resources["limits"].(map[string]any)
	if len(limits) == 0 {
		return
	}
	explicit, _ := resources["requests"].(map[string]any)
	requests := maps.Clone(limits)
	maps.Copy(requests, explicit)
	resources["requests"] = requests
}

// defaultPodRequests sets the missing CPU and memory requests of a Pod that has
// Pod-level limits to the sum of its containers' requests or, if they request none, to the limit.
func defaultPodRequests(spec map[string]any) {
	resources, _ := spec["resources"].(map[string]any)
	limits, _ := resources["limits"].(map[string]any)
	if len(limits) == 0 {
		return
	}

	// Neither step can fail, because From has decoded this spec into the same type.
	var pod corev1.Pod
	encoded, _ := json.Marshal(spec)
	_ = json.Unmarshal(encoded, &pod.Spec)
	sums := podresource.AggregateContainerRequests(&pod, podresource.PodResourcesOptions{})

	requests, _ := resources["requests"].(map[string]any)
	if requests == nil {
		requests = map[string]any{}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		request, found := sums[name]
		if !found {
			request, found = pod.Spec.Resources.Limits[name]
		}
		if found && requests[string(name)] == nil {
			requests[string(name)] = request.String()
			resources["requests"] = requests
		}
	}
}
