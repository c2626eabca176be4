package addon

import (
	"bytes"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	"github.com/kagenti/kagenti-webhook/server/inject/selectors"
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

func (a *Addon) validateContainers(at problem.Path) {
	takenNames := sets.New(names.Containers...)
	for i, container := range a.InitContainers {
		at := at.Child("initContainers").Index(i)
		a.validateContainer(container, takenNames, at)

		hasProbe := container.StartupProbe != nil || container.ReadinessProbe != nil || container.LivenessProbe != nil
		if hasProbe || container.Lifecycle != nil {
			at.Child("name").Reportf("an init container has no probes or lifecycle; list it under sidecars")
		}
	}
	for i, container := range a.Sidecars {
		a.validateContainer(container, takenNames, at.Child("sidecars").Index(i))
	}
}

// validateContainer also adds the container's name to takenNames.
func (a *Addon) validateContainer(container corev1.Container, takenNames sets.Set[string], at problem.Path) {
	at.Child("name").Validate(container.Name, validation.IsDNS1123Label)
	if takenNames.Has(container.Name) {
		at.Child("name").Reportf("%s is taken, by the proxy or by this add-on", container.Name)
	}
	takenNames.Insert(container.Name)

	at.Child("image").ReportError(parse.CheckImage(container.Image))
	if container.ImagePullPolicy != "" {
		at.Child("imagePullPolicy").ReportError(parse.CheckPullPolicy(container.ImagePullPolicy))
	}
	if container.RestartPolicy != nil {
		at.Child("restartPolicy").Reportf("leave it out; a container under sidecars gets it as needed")
	}
	for i, port := range container.Ports {
		validatePort(port, at.Child("ports").Index(i))
	}
	validateEnv(container.Env, at.Child("env"))
	a.validateMounts(container.VolumeMounts, at.Child("volumeMounts"))
	validateResources(container.Resources, at.Child("resources"))
}

func validatePort(port corev1.ContainerPort, at problem.Path) {
	if len(validation.IsValidPortNum(int(port.ContainerPort))) > 0 {
		at.Child("containerPort").Reportf("%d is not a port from 1 to 65535", port.ContainerPort)
	}
	if port.Name != "" {
		at.Child("name").Validate(port.Name, validation.IsValidPortName)
	}
}

func validateEnv(env []corev1.EnvVar, at problem.Path) {
	for i, variable := range env {
		at.Index(i).Child("name").Validate(variable.Name, validation.IsEnvVarName)
		if variable.Value != "" && variable.ValueFrom != nil {
			at.Index(i).Child("valueFrom").Reportf("use value or valueFrom, not both")
		}
	}
}

func (a *Addon) validateMounts(mounts []corev1.VolumeMount, at problem.Path) {
	usedPaths := sets.New[string]()
	for i, mount := range mounts {
		switch {
		case !a.declaresVolume(mount.Name):
			at.Index(i).Child("name").Reportf(
				"this add-on has no volume %q; declare it, and a Pod's own of that name still wins", mount.Name)
		case !path.IsAbs(mount.MountPath) || usedPaths.Has(mount.MountPath):
			at.Index(i).Child("mountPath").Reportf("%q must be an absolute path that is used once", mount.MountPath)
		}
		usedPaths.Insert(mount.MountPath)
	}
}

func validateResources(resources corev1.ResourceRequirements, at problem.Path) {
	for _, name := range parse.RequestsAboveLimits(resources) {
		at.Child("requests").Child(string(name)).Reportf("is above the limit; lower it or raise the limit")
	}
	for _, name := range resourceNames(resources) {
		request, requested := resources.Requests[name]
		limit := resources.Limits[name]
		countsBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage

		switch {
		case request.Sign() < 0 || limit.Sign() < 0:
			at.Reportf("%s is negative", name)
		case countsBytes && (underAKilobyte(request) || underAKilobyte(limit)):
			at.Reportf("%s is under a kilobyte; write megabytes as M or Mi, since m means thousandths", name)
		case overcommittable(name):
			// The remaining rules are for devices and huge pages.
		case !isExtendedResource(name):
			at.Reportf("%q is not cpu, memory, ephemeral-storage or a name such as nvidia.com/gpu", name)
		case requested && request.Cmp(limit) != 0, limit.MilliValue()%1000 != 0:
			at.Reportf("%s needs a whole number as its limit, and the same request or none", name)
		}
	}
}

// underAKilobyte reports an amount of bytes that nobody means, such as 512m.
func underAKilobyte(quantity resource.Quantity) bool {
	return quantity.Sign() > 0 && quantity.CmpInt64(1<<10) < 0
}

// isExtendedResource reports whether the name is that of a device, or of huge pages.
func isExtendedResource(name corev1.ResourceName) bool {
	if len(validation.IsQualifiedName(string(name))) > 0 {
		return false
	}
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// reportConflicts finds what two add-ons would set differently on one Pod.
func reportConflicts(earlier, later *Addon, at problem.Path) {
	if !canSelectOnePod(earlier, later) {
		return
	}
	first := earlier.podValues()
	second := later.podValues()
	if overlap(earlier.Containers, later.Containers) {
		maps.Copy(first, earlier.containerValues())
		maps.Copy(second, later.containerValues())
	}

	for _, what := range slices.Sorted(maps.Keys(second)) {
		firstValue, bothSetIt := first[what]
		if bothSetIt && !bytes.Equal(firstValue, second[what]) {
			at.Reportf("add-ons %s and %s can select the same Pod, and differ on %s; "+
				"make them agree, or their selectors exclude each other", earlier.Name, later.Name, what)
		}
	}
}

func canSelectOnePod(a, b *Addon) bool {
	return overlap(a.Namespaces, b.Namespaces) && selectors.CanOverlap(a.selector, b.selector)
}

// overlap treats an empty list as everything.
func overlap(a, b []string) bool {
	return len(a) == 0 || len(b) == 0 || sets.New(a...).HasAny(b...)
}

// podValues maps each thing that the add-on sets on the Pod, as a message names it, to its value.
func (a *Addon) podValues() map[string][]byte {
	values := map[string][]byte{}
	for _, container := range slices.Concat(a.encoded.initContainers, a.encoded.nativeSidecars) {
		values["container "+container.Name] = container.JSON
	}
	for _, volume := range a.Volumes {
		values["volume "+volume.Name] = patch.Marshal(volume)
	}
	for key, value := range a.Annotations {
		values["annotation "+key] = []byte(value)
	}
	for key, value := range a.NodeSelector {
		values["nodeSelector "+key] = []byte(value)
	}
	for _, toleration := range a.Tolerations {
		values["toleration "+toleration.Key+":"+string(toleration.Effect)] = patch.Marshal(toleration)
	}
	return values
}

// containerValues is podValues for what the add-on sets on containers.
func (a *Addon) containerValues() map[string][]byte {
	values := map[string][]byte{}
	for _, variable := range a.Env {
		values["variable "+variable.Name] = patch.Marshal(variable)
	}
	for _, mount := range a.VolumeMounts {
		values["the mount at "+path.Clean(mount.MountPath)] = patch.Marshal(mount)
	}
	for name, quantity := range a.DefaultResources.Requests {
		values["the "+string(name)+" request"] = []byte(quantity.String())
	}
	for name, quantity := range a.DefaultResources.Limits {
		values["the "+string(name)+" limit"] = []byte(quantity.String())
	}
	return values
}
