package workloads

import (
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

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
