package addon

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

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
