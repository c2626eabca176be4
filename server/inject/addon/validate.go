package addon

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// writtenByWebhook are the annotations whose value the webhook would replace.
var writtenByWebhook = []string{names.StatusAnnotation, names.OriginalImagesAnnotation, names.ProxyConfigAnnotation}

// Validate reports the usual mistakes, so that they fail the install and not every Pod.
// It also prepares each add-on for use.
func Validate(addons []Addon, at problem.Path) {
	for i := range addons {
		addon := &addons[i]
		addon.validate(at.Index(i))
		addon.encode()

		name := at.Index(i).Child("name")
		for j := range addons[:i] {
			earlier := &addons[j]
			if addon.Name == earlier.Name {
				name.Reportf("two add-ons are named %q", addon.Name)
			}
			reportConflicts(earlier, addon, name)
		}
	}
}

func (a *Addon) validate(at problem.Path) {
	at.Child("name").Validate(a.Name, validation.IsDNS1123Label)
	a.parseSelector(at.Child("selector"))
	for _, namespace := range a.Namespaces {
		at.Child("namespaces").Validate(namespace, validation.IsDNS1123Label)
	}
	for _, key := range slices.Sorted(maps.Keys(a.Annotations)) {
		at.Child("annotations").Validate(strings.ToLower(key), validation.IsQualifiedName)
		if slices.Contains(writtenByWebhook, key) {
			at.Child("annotations").Reportf("%s is written by the webhook", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.NodeSelector)) {
		at.Child("nodeSelector").Validate(key, validation.IsQualifiedName)
		at.Child("nodeSelector").Validate(a.NodeSelector[key], validation.IsValidLabelValue)
	}
	for i, toleration := range a.Tolerations {
		validateToleration(toleration, at.Child("tolerations").Index(i))
	}
	a.validateVolumes(at.Child("volumes"))
	a.validateContainers(at)
	for i, container := range a.Containers {
		if slices.Contains(names.Containers, container) {
			at.Child("containers").Index(i).Reportf("%s belongs to the proxy, and add-ons do not change it; "+
				"remove it, and set its image or resources in the defaults or an override", container)
		}
	}
	validateEnv(a.Env, at.Child("env"))
	a.validateMounts(a.VolumeMounts, at.Child("volumeMounts"))
	validateResources(a.DefaultResources, at.Child("defaultResources"))
}

func (a *Addon) parseSelector(at problem.Path) {
	a.selector = labels.Nothing()
	if a.Selector == nil {
		at.Reportf("is missing; write {} for every agent and tool")
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(a.Selector)
	if err != nil {
		at.Reportf("%v", err)
		return
	}
	a.selector = selector
}

var taintEffects = []corev1.TaintEffect{
	corev1.TaintEffectNoSchedule,
	corev1.TaintEffectPreferNoSchedule,
	corev1.TaintEffectNoExecute,
}

func validateToleration(toleration corev1.Toleration, at problem.Path) {
	exists := toleration.Operator == corev1.TolerationOpExists
	equal := toleration.Operator == corev1.TolerationOpEqual || toleration.Operator == ""
	compares := toleration.Operator == corev1.TolerationOpGt || toleration.Operator == corev1.TolerationOpLt
	_, notAnInteger := strconv.ParseInt(toleration.Value, 10, 64)
	switch {
	case !exists && !equal && !compares:
		at.Child("operator").Reportf("%q is not Equal, Exists, Gt or Lt", toleration.Operator)
	case compares && (toleration.Key == "" || notAnInteger != nil):
		at.Child("operator").Reportf("Gt and Lt need a key, and a whole number as the value")
	case exists && toleration.Value != "", equal && toleration.Key == "":
		at.Child("operator").Reportf("Exists takes no value, and Equal needs a key")
	case toleration.Effect != "" && !slices.Contains(taintEffects, toleration.Effect):
		at.Child("effect").Reportf("%q is not NoSchedule, PreferNoSchedule or NoExecute", toleration.Effect)
	case toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute:
		at.Child("effect").Reportf("tolerationSeconds needs NoExecute")
	}
}

func (a *Addon) validateVolumes(at problem.Path) {
	seen := map[string]bool{}
	for i, volume := range a.Volumes {
		name := at.Index(i).Child("name")
		name.Validate(volume.Name, validation.IsDNS1123Label)

		switch {
		case countSources(volume) != 1:
			name.Reportf("volume %s needs exactly one source, such as emptyDir: {}", volume.Name)
		case slices.Contains(names.Volumes, volume.Name):
			name.Reportf("%s belongs to the proxy; give the volume another name", volume.Name)
		case seen[volume.Name]:
			name.Reportf("two volumes are named %s", volume.Name)
		}
		seen[volume.Name] = true
	}
}

// countSources uses reflection, since Kubernetes has some thirty kinds of source and adds more.
func countSources(volume corev1.Volume) int {
	count := 0
	for _, source := range reflect.ValueOf(volume.VolumeSource).Fields() {
		if !source.IsNil() {
			count++
		}
	}
	return count
}
