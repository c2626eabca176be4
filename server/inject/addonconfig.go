package inject

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// addon is a named bundle of things to add to the Pods that it selects.
type addon struct {
	Name       string                `json:"name"`
	Selector   *metav1.LabelSelector `json:"selector"`
	Namespaces []string              `json:"namespaces"`

	InitContainers []corev1.Container  `json:"initContainers"`
	Sidecars       []corev1.Container  `json:"sidecars"`
	Volumes        []corev1.Volume     `json:"volumes"`
	Annotations    map[string]string   `json:"annotations"`
	NodeSelector   map[string]string   `json:"nodeSelector"`
	Tolerations    []corev1.Toleration `json:"tolerations"`

	// Containers names those that get the next three. Empty means the Pod's own.
	Containers       []string                    `json:"containers"`
	Env              []corev1.EnvVar             `json:"env"`
	VolumeMounts     []corev1.VolumeMount        `json:"volumeMounts"`
	DefaultResources corev1.ResourceRequirements `json:"defaultResources"`

	// The rest is filled in by validate.
	selector labels.Selector
	digest   [sha256.Size]byte
	encoded  struct {
		initContainers, nativeSidecars, ordinarySidecars []containerFragment
		volumes                                          []volumeFragment
		env                                              []envFragment
		mounts                                           []mountFragment
	}
}

// reporter adds a problem at a key below some path.
type reporter func(key, message string, args ...any)

func (r reporter) under(key string, index int) reporter {
	return func(inner, message string, args ...any) {
		r(fmt.Sprintf("%s[%d].%s", key, index, inner), message, args...)
	}
}

// form reports the first complaint of one of Kubernetes' own validators.
func (r reporter) form(key, value string, check func(string) []string) {
	if complaints := check(value); len(complaints) > 0 {
		r(key, "%.60q is not valid: %s", value, complaints[0])
	}
}

func validateAddons(addons []addon, report reporter) {
	for i := range addons {
		a := &addons[i]
		a.validate(report.under("addons", i))
		for j := range addons[:i] {
			if a.Name == addons[j].Name {
				report.under("addons", i)("name", "two add-ons are named %q", a.Name)
			}
			reportClashes(&addons[j], a, report.under("addons", i))
		}
	}
}

// validate catches the usual mistakes, so that they fail the install and not every Pod.
func (a *addon) validate(report reporter) {
	report.form("name", a.Name, validation.IsDNS1123Label)
	var err error
	if a.selector, err = metav1.LabelSelectorAsSelector(a.Selector); err != nil {
		a.selector = labels.Nothing()
		report("selector", "%v", err)
	} else if a.Selector == nil {
		report("selector", "is missing; write {} for every agent and tool")
	}
	for _, namespace := range a.Namespaces {
		report.form("namespaces", namespace, validation.IsDNS1123Label)
	}
	for _, key := range slices.Sorted(maps.Keys(a.Annotations)) {
		if report.form("annotations", strings.ToLower(key), validation.IsQualifiedName); key == StatusAnnotation || key == OriginalImagesAnnotation {
			report("annotations", "%s is written by the webhook", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.NodeSelector)) {
		report.form("nodeSelector", key, validation.IsQualifiedName)
		report.form("nodeSelector", a.NodeSelector[key], validation.IsValidLabelValue)
	}
	for i, t := range a.Tolerations {
		validateToleration(t, report.under("tolerations", i))
	}
	a.validateVolumes(report)
	a.validateContainers(report)
	a.validateSettings(a.Env, a.VolumeMounts, report)
	validateResources(a.DefaultResources, "defaultResources", report)
	a.encode()
}

func validateToleration(t corev1.Toleration, report reporter) {
	switch exists := t.Operator == corev1.TolerationOpExists; {
	case !exists && t.Operator != "" && t.Operator != corev1.TolerationOpEqual:
		report("operator", "%q is not Equal or Exists", t.Operator)
	case exists && t.Value != "", !exists && t.Key == "":
		report("operator", "Exists takes no value, and Equal needs a key")
	case !slices.Contains([]corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, t.Effect):
		report("effect", "%q is not NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		report("effect", "tolerationSeconds needs NoExecute")
	}
}

func (a *addon) validateVolumes(report reporter) {
	for i, v := range a.Volumes {
		report, sources := report.under("volumes", i), 0
		report.form("name", v.Name, validation.IsDNS1123Label)
		for _, source := range reflect.ValueOf(v.VolumeSource).Fields() {
			if !source.IsNil() {
				sources++
			}
		}
		reserved := v.Name == credentialsVolume || slices.ContainsFunc(podVolumes, func(ours podVolume) bool { return ours.name == v.Name })
		switch {
		case sources != 1:
			report("name", "volume %s needs exactly one source, such as emptyDir: {}", v.Name)
		case reserved && (v.Name != sharedData.name || v.EmptyDir == nil):
			report("name", "%s belongs to AuthBridge; of its volumes, only %s may be declared, as an emptyDir", v.Name, sharedData.name)
		case slices.ContainsFunc(a.Volumes[:i], func(other corev1.Volume) bool { return other.Name == v.Name }):
			report("name", "two volumes are named %s", v.Name)
		}
	}
}

func (a *addon) validateContainers(report reporter) {
	var names []string
	check := func(c corev1.Container, report reporter) {
		if report.form("name", c.Name, validation.IsDNS1123Label); slices.Contains(sidecarNames[:], c.Name) || slices.Contains(names, c.Name) {
			report("name", "%s is taken, by AuthBridge or by this add-on", c.Name)
		}
		names = append(names, c.Name)
		if _, err := reference.ParseNormalizedNamed(c.Image); err != nil {
			report("image", "%q is not an image name: %v", c.Image, err)
		}
		if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, c.ImagePullPolicy) {
			report("imagePullPolicy", "%q is not Always, IfNotPresent or Never", c.ImagePullPolicy)
		}
		if c.RestartPolicy != nil {
			report("restartPolicy", "leave it out; a container under sidecars gets it as needed")
		}
		for i, port := range c.Ports {
			if len(validation.IsValidPortNum(int(port.ContainerPort))) > 0 {
				report.under("ports", i)("containerPort", "%d is not a port from 1 to 65535", port.ContainerPort)
			}
			if port.Name != "" {
				report.under("ports", i).form("name", port.Name, validation.IsValidPortName)
			}
		}
		a.validateSettings(c.Env, c.VolumeMounts, report)
		validateResources(c.Resources, "resources", report)
	}
	for i, c := range a.InitContainers {
		if check(c, report.under("initContainers", i)); c.StartupProbe != nil || c.ReadinessProbe != nil || c.LivenessProbe != nil || c.Lifecycle != nil {
			report.under("initContainers", i)("name", "an init container has no probes or lifecycle; list it under sidecars")
		}
	}
	for i, c := range a.Sidecars {
		check(c, report.under("sidecars", i))
	}
}

func (a *addon) validateSettings(env []corev1.EnvVar, mounts []corev1.VolumeMount, report reporter) {
	for i, variable := range env {
		if report.under("env", i).form("name", variable.Name, validation.IsEnvVarName); variable.Value != "" && variable.ValueFrom != nil {
			report.under("env", i)("valueFrom", "use value or valueFrom, not both")
		}
	}
	for i, m := range mounts {
		switch report := report.under("volumeMounts", i); {
		case !slices.ContainsFunc(a.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name }):
			report("name", "this add-on has no volume %q; declare it, and a Pod's own of that name still wins", m.Name)
		case !path.IsAbs(m.MountPath) || slices.ContainsFunc(mounts[:i], func(other corev1.VolumeMount) bool { return other.MountPath == m.MountPath }):
			report("mountPath", "%q must be an absolute path that is used once", m.MountPath)
		}
	}
}

// overcommittable resources may have a request below their limit.
func overcommittable(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
}

// fewBytes is true for an amount that nobody means, such as 512m.
func fewBytes(q resource.Quantity) bool { return q.Sign() > 0 && q.CmpInt64(1<<10) < 0 }

func validateResources(r corev1.ResourceRequirements, key string, report reporter) {
	for _, name := range requestsAboveLimits(r) {
		report(key+".requests."+string(name), "is above the limit; lower it or raise the limit")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(r.Limits)), maps.Keys(r.Requests))))) {
		request, requested := r.Requests[name]
		switch limit := r.Limits[name]; {
		case request.Sign() < 0 || limit.Sign() < 0:
			report(key, "%s is negative", name)
		case name != corev1.ResourceCPU && overcommittable(name) && (fewBytes(request) || fewBytes(limit)):
			report(key, "%s is under a kilobyte; write megabytes as M or Mi, since m means thousandths", name)
		case overcommittable(name):
		case len(validation.IsQualifiedName(string(name))) > 0 || !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			report(key, "%q is not cpu, memory, ephemeral-storage or a name such as nvidia.com/gpu", name)
		case requested && request.Cmp(limit) != 0 || limit.MilliValue()%1000 != 0:
			report(key, "%s needs a whole number as its limit, and the same request or none", name)
		}
	}
}

// withRequests makes a limit the request where there is none, as the API server will, so that sums come out as its do.
func withRequests(c corev1.Container) corev1.Container {
	requests := corev1.ResourceList{}
	maps.Copy(requests, c.Resources.Limits)
	maps.Copy(requests, c.Resources.Requests)
	c.Resources.Requests = requests
	return c
}

func (a *addon) encode() {
	for _, c := range a.InitContainers {
		a.encoded.initContainers = append(a.encoded.initContainers, newFragment[container](withRequests(c)))
	}
	for _, c := range a.Sidecars {
		c = withRequests(c)
		a.encoded.ordinarySidecars = append(a.encoded.ordinarySidecars, newFragment[container](c))
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		a.encoded.nativeSidecars = append(a.encoded.nativeSidecars, newFragment[container](c))
	}
	for _, v := range a.Volumes {
		a.encoded.volumes = append(a.encoded.volumes, newFragment[volume](v))
	}
	for _, variable := range a.Env {
		a.encoded.env = append(a.encoded.env, newFragment[named](variable))
	}
	for _, m := range a.VolumeMounts {
		a.encoded.mounts = append(a.encoded.mounts, newFragment[mount](m))
	}
	// Whom else it selects makes no difference to a Pod that it does select.
	content := *a
	content.Selector, content.Namespaces = nil, nil
	a.digest = sha256.Sum256(encode(content))
}
