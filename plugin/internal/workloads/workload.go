// Package workloads turns workloads into the Pods that they would create, and runs the engine on those Pods.
package workloads

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Key identifies a Pod, or an object that may own Pods.
type Key struct {
	Namespace string
	owner.Link
}

// Subject names the object in a finding.
func (k Key) Subject() finding.Subject {
	return finding.About(k.Kind, k.Namespace, k.Name)
}

// KeyOf returns the Key of an object.
func KeyOf(object manifests.Object) Key {
	link := owner.Link{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Name: object.Name()}
	return Key{Namespace: object.GetNamespace(), Link: link}
}

// LinkTo returns the object that an owner reference names.
func LinkTo(reference *metav1.OwnerReference) owner.Link {
	gvk := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	return owner.Link{Group: gvk.Group, Kind: reference.Kind, Name: reference.Name}
}

// Workload is a Pod, or an object with a Pod template.
type Workload struct {
	Key
	Object manifests.Object
	// Pod is the Pod that the workload's controller would create.
	Pod *corev1.Pod
	// TemplatePath leads from the object to the Pod's metadata and spec. It is empty for a Pod.
	TemplatePath []string

	// templateHolder has the template. It is Object, unless that refers to the template of another.
	templateHolder manifests.Object
}

// templatePaths are the fields in which workloads keep their Pod template.
var templatePaths = [][]string{
	{"spec", "template"},                        // most kinds
	{"spec", "jobTemplate", "spec", "template"}, // CronJob
	{"spec", "podTemplate"},                     // Sandbox
	{"spec", "jobTargetRef", "template"},        // KEDA's ScaledJob
}

// From returns the object as a Workload, or nil if it creates no Pods.
// It also returns nil for a template that cannot be decoded, and adds the cause to problems.
func From(object manifests.Object, problems *finding.List) *Workload {
	path, found := findTemplate(object)
	if !found {
		return nil
	}
	return fromTemplate(object, path, problems)
}

func fromTemplate(object manifests.Object, path []string, problems *finding.List) *Workload {
	var template corev1.PodTemplateSpec
	if !manifests.Decode(object, &template, problems, path...) {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = object.GetNamespace()
	return &Workload{Key: KeyOf(object), Object: object, Pod: pod, TemplatePath: path, templateHolder: object}
}

// findTemplate returns the path of the object's Pod template. A Pod is its own template.
func findTemplate(object manifests.Object) (path []string, found bool) {
	if object.Is("", "Pod") {
		return nil, hasContainers(object, nil)
	}
	for _, candidate := range templatePaths {
		if hasContainers(object, candidate) {
			return candidate, true
		}
	}
	return nil, false
}

func hasContainers(object manifests.Object, templatePath []string) bool {
	return object.Field(slices.Concat(templatePath, []string{"spec", "containers"})...) != nil
}

// IsPod reports whether the workload is a Pod itself.
func (w *Workload) IsPod() bool {
	return len(w.TemplatePath) == 0
}

// Replicas returns how many Pods the workload asks for. A DaemonSet has no fixed number.
func (w *Workload) Replicas() (count int, fixed bool) {
	// A kind with several templates has the count beside each.
	replicas, found := w.Object.Field("spec", "replicas").(int64)
	if !found && !w.IsPod() {
		parent := slices.Clip(w.TemplatePath[:len(w.TemplatePath)-1])
		replicas, found = w.Object.Field(append(parent, "replicas")...).(int64)
	}
	if !found {
		replicas = 1
	}
	return int(replicas), w.Kind != "DaemonSet"
}

// Chain returns the controllers of the workload's Pods, as far as the object itself shows them.
func (w *Workload) Chain() owner.Workload {
	// The server looks past only these kinds. A Deployment that an operator owns is still its own workload.
	isIntermediate := w.IsPod() || w.Object.Is("apps", "ReplicaSet") || w.Object.Is("batch", "Job")
	if controller := metav1.GetControllerOf(w.Object); controller != nil && isIntermediate {
		return owner.Workload{Chain: []owner.Link{LinkTo(controller), w.Link}, Controller: controller}
	}
	self := metav1.NewControllerRef(w.Object, w.Object.GroupVersionKind())
	return owner.Workload{Chain: []owner.Link{w.Link}, Controller: self}
}

// nestedMaps returns the items of the list at a path that are maps. They are not copies.
func nestedMaps(object map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	items, _ := value.([]any)
	var found []map[string]any
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

// Top returns the highest owner that the object itself shows, which is what a finding is about.
func (w *Workload) Top() Key {
	return Key{Namespace: w.Namespace, Link: w.Chain().Top()}
}

// IsOwnedByPod reports whether the object's controller is a Pod.
func IsOwnedByPod(object metav1.Object) bool {
	controller := metav1.GetControllerOfNoCopy(object)
	return controller != nil && controller.APIVersion == "v1" && controller.Kind == "Pod"
}

// IsReady reports whether the Pod gets the requests of its Services.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// OfPod returns a Pod as a Workload of its own. It has the Pod's identity and decoded form, and cannot be submitted.
func OfPod(pod *corev1.Pod) *Workload {
	object := manifests.Object{Unstructured: new(unstructured.Unstructured)}
	object.SetAPIVersion("v1")
	object.SetKind("Pod")
	object.SetNamespace(pod.Namespace)
	object.SetName(pod.Name)
	return &Workload{Key: KeyOf(object), Object: object, Pod: pod}
}

// AllFrom returns a Workload for each Pod template of the object, wherever a custom kind keeps those.
func AllFrom(object manifests.Object, problems *finding.List) []*Workload {
	var paths [][]string
	if usual, found := findTemplate(object); found {
		paths = append(paths, usual)
	}
	if mayHaveOtherTemplates(object) {
		for _, path := range templatesUnder(object, []string{"spec"}) {
			if len(paths) == 0 || !slices.Equal(path, paths[0]) {
				paths = append(paths, path)
			}
		}
	}

	var all []*Workload
	for _, path := range paths {
		if workload := fromTemplate(object, path, problems); workload != nil {
			all = append(all, workload)
		}
	}
	return all
}

// groupsWithoutOtherTemplates are Kubernetes' own, and those whose objects quote templates and create no Pods.
var groupsWithoutOtherTemplates = []string{
	"", "apps", "batch", "apiextensions.k8s.io",
	"helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "kyverno.io", "apiextensions.crossplane.io",
}

func mayHaveOtherTemplates(object manifests.Object) bool {
	isApplication := object.Is("argoproj.io", "Application") || object.Is("argoproj.io", "ApplicationSet")
	return !isApplication && !slices.Contains(groupsWithoutOtherTemplates, object.GroupVersionKind().Group)
}

// templatesUnder returns the paths of the Pod templates below a field, in a stable order.
func templatesUnder(object manifests.Object, path []string) [][]string {
	var steps []string
	switch value := object.Field(path...).(type) {
	case map[string]any:
		steps = slices.Sorted(maps.Keys(value))
	case []any:
		for i, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				steps = append(steps, strconv.Itoa(i))
			}
		}
	}

	var found [][]string
	for _, step := range steps {
		child := append(slices.Clip(path), step)
		if _, isTemplate := object.Field(append(slices.Clip(child), "spec", "containers", "0", "name")...).(string); isTemplate {
			found = append(found, child)
		} else {
			found = append(found, templatesUnder(object, child)...)
		}
	}
	return found
}

// Referenced returns the workload whose template an Argo Rollout uses in place of its own, if it does.
func Referenced(object manifests.Object) (key Key, refers bool) {
	if !object.Is("argoproj.io", "Rollout") || object.Field("spec", "workloadRef") == nil {
		return Key{}, false
	}
	reference := &metav1.OwnerReference{
		APIVersion: object.Text("spec", "workloadRef", "apiVersion"),
		Kind:       object.Text("spec", "workloadRef", "kind"),
		Name:       object.Text("spec", "workloadRef", "name"),
	}
	return Key{Namespace: object.GetNamespace(), Link: LinkTo(reference)}, true
}

// UsedBy returns the Workload of an object that makes its Pods from this one's template.
func (w *Workload) UsedBy(object manifests.Object) *Workload {
	return &Workload{
		Key:            KeyOf(object),
		Object:         object,
		Pod:            w.Pod.DeepCopy(),
		TemplatePath:   w.TemplatePath,
		templateHolder: w.templateHolder,
	}
}

// HasUsualTemplate is false for a template that a custom kind keeps in a place of its own.
func (w *Workload) HasUsualTemplate() bool {
	return w.IsPod() || slices.ContainsFunc(templatePaths, func(usual []string) bool { return slices.Equal(usual, w.TemplatePath) })
}
