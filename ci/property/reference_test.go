package property

import (
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The reference spells these out, and does not import them, so that a change in the engine shows.
const (
	credentialsAnnotation      = "kagenti.io/keycloak-client-credentials-secret-name"
	defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
	sharedVolume               = "shared-data"
	proxyConfigAnnotation      = "kagenti.io/authbridge-config"
	// servingPort is the only port that generated Pods probe.
	servingPort = 8000
)

// healthPorts are the only ports of each profile's proxy that generated Pods use.
var healthPorts = map[string]int32{"builtin": 15126, "proxy-sidecar": 9091}

// referenceInject injects in the plain way: on the whole typed Pod, with no patch and no cache. It returns the
// original Pod when that is skipped or refused.
//
// It copies the sidecars from a model, which is an unused engine's answer for a minimal Pod. The golden files
// check what those sidecars look like.
func referenceInject(t *testing.T, unused *inject.Injector, healthPort int32, original *corev1.Pod) (pod *corev1.Pod, refused bool) {
	result, model := admit(t, unused, minimalPodLike(original, healthPort))
	if result.Outcome != inject.Injected {
		return original, result.Outcome == inject.Refused
	}
	isBuiltin := healthPort == healthPorts["builtin"]
	if conflictsWithSidecars(&original.Spec, healthPort) || !isBuiltin && needsRelay(&original.Spec) {
		return original, true
	}

	pod = original.DeepCopy()
	spec := &pod.Spec
	app := slices.IndexFunc(model.Spec.Containers, func(c corev1.Container) bool { return !hasSidecarName(c) })
	appEnv := model.Spec.Containers[app].Env
	addMissingEnv(spec.Containers, appEnv)
	if isBuiltin && len(model.Spec.Containers) == 1 {
		forwardCallsOfNativeSidecars(spec, appEnv)
	}
	spec.InitContainers = append(spec.InitContainers, model.Spec.InitContainers...)
	spec.Containers = slices.Concat(model.Spec.Containers[:app], spec.Containers, model.Spec.Containers[app+1:])

	if isBuiltin {
		relayProbes(t, pod, healthPort)
		startBeforeNativeSidecars(spec, len(original.Spec.InitContainers))
	}

	if pod.Annotations[credentialsAnnotation] != "" {
		mounted := mountCredentials(spec)
		if !mounted {
			return original, true
		}
	}

	appContainers := slices.DeleteFunc(slices.Concat(spec.InitContainers, spec.Containers), hasSidecarName)
	added := addVolumes(spec, model.Spec.Volumes, appContainers)
	if !added {
		return original, true
	}

	modelContext := model.Spec.SecurityContext
	if modelContext != nil && modelContext.FSGroup != nil {
		spec.SecurityContext = modelContext
	}
	if proxyConfig, isAnnotated := model.Annotations[proxyConfigAnnotation]; isAnnotated {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, proxyConfigAnnotation, proxyConfig)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, defaultContainerAnnotation, original.Spec.Containers[0].Name)
	return pod, false
}

// minimalPodLike returns a Pod that gets the same sidecars as the original, and whose one container conflicts
// with none of them.
func minimalPodLike(original *corev1.Pod, healthPort int32) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: original.ObjectMeta,
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "empty"}}},
	}
	if appPort(&original.Spec) != healthPort {
		pod.Spec.Containers[0].Ports = original.Spec.Containers[0].Ports
	}
	user := podUser(&original.Spec)
	if user != nil {
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: user}
	}
	return pod
}

// podUser returns the Pod-level runAsUser, or nil.
func podUser(spec *corev1.PodSpec) *int64 {
	if spec.SecurityContext == nil {
		return nil
	}
	return spec.SecurityContext.RunAsUser
}

// appPort returns the one port that a generated Pod may declare, or 0.
func appPort(spec *corev1.PodSpec) int32 {
	if ports := spec.Containers[0].Ports; len(ports) > 0 {
		return ports[0].ContainerPort
	}
	return 0
}

// conflictsWithSidecars reports whether the Pod uses a container name, port or network that the sidecars
// need for themselves.
func conflictsWithSidecars(spec *corev1.PodSpec, healthPort int32) bool {
	return spec.HostNetwork || appPort(spec) == healthPort || slices.ContainsFunc(spec.Containers, hasSidecarName)
}

func hasSidecarName(container corev1.Container) bool {
	return container.Name == "proxy-init" || container.Name == "authbridge-proxy"
}

// needsRelay reports whether the Pod probes a port that the redirect closes, or a path that needs a token.
func needsRelay(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		probe := container.LivenessProbe
		return probe != nil && (appPort(spec) != servingPort || probe.HTTPGet.Path != "/healthz")
	})
}

// relayProbes points each probe of the app at the proxy, and gives the proxy the originals.
func relayProbes(t *testing.T, pod *corev1.Pod, healthPort int32) {
	env := containerNamed(pod, "authbridge-proxy").Env
	variable := &env[slices.IndexFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == "KAGENTI_PROXY_APP" })]
	app, err := proxyconfig.DecodeApp(variable.Value)
	require.NoError(t, err)

	app.Probes = map[string]proxyconfig.Call{}
	for _, container := range pod.Spec.Containers {
		if probe := container.LivenessProbe; probe != nil {
			relayPath := "/probes/" + container.Name + "/liveness"
			app.Probes[relayPath] = proxyconfig.Call{Protocol: "http", Port: servingPort, Path: probe.HTTPGet.Path, TimeoutSeconds: 1, PeriodSeconds: 10}
			probe.HTTPGet = &corev1.HTTPGetAction{Path: relayPath, Port: intstr.FromInt32(healthPort)}
		}
	}
	variable.Value = app.Encode()
}

// startBeforeNativeSidecars moves the init containers that follow the app's own ahead of its first native sidecar.
func startBeforeNativeSidecars(spec *corev1.PodSpec, ownCount int) {
	own, ours := spec.InitContainers[:ownCount], spec.InitContainers[ownCount:]
	if first := slices.IndexFunc(own, func(c corev1.Container) bool { return c.RestartPolicy != nil }); first >= 0 {
		spec.InitContainers = slices.Concat(own[:first], ours, own[first:])
	}
}

// forwardCallsOfNativeSidecars gives the app's own native sidecars those of its variables that name a proxy.
func forwardCallsOfNativeSidecars(spec *corev1.PodSpec, appEnv []corev1.EnvVar) {
	for i := range spec.InitContainers {
		for _, variable := range appEnv {
			if container := &spec.InitContainers[i]; container.RestartPolicy != nil && strings.HasSuffix(strings.ToUpper(variable.Name), "_PROXY") {
				container.Env = append(container.Env, variable)
			}
		}
	}
}

// addMissingEnv gives each container the variables that it does not set itself.
func addMissingEnv(containers []corev1.Container, variables []corev1.EnvVar) {
	for i := range containers {
		container := &containers[i]
		for _, variable := range variables {
			alreadySet := slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool {
				return own.Name == variable.Name
			})
			if !alreadySet {
				container.Env = append(container.Env, variable)
			}
		}
	}
}

// addVolumes adds the volumes that the Pod lacks. It returns false when the Pod has a different volume of the
// same name, and the app mounts it.
func addVolumes(spec *corev1.PodSpec, volumes []corev1.Volume, appContainers []corev1.Container) bool {
	for _, volume := range volumes {
		index := slices.IndexFunc(spec.Volumes, func(own corev1.Volume) bool {
			return own.Name == volume.Name
		})
		if index < 0 {
			spec.Volumes = append(spec.Volumes, volume)
			continue
		}
		if reflect.DeepEqual(spec.Volumes[index], volume) {
			continue
		}
		usedByApp := slices.ContainsFunc(appContainers, func(container corev1.Container) bool {
			return mountsVolume(&container, volume.Name)
		})
		if usedByApp {
			return false
		}
	}
	return true
}

// mountCredentials mounts the credential files in every container that mounts the shared volume. It returns
// false when a mount point would have to be created under a read-only mount.
func mountCredentials(spec *corev1.PodSpec) bool {
	// Once an init container has run with /shared, the mount points exist for all later containers.
	mountPointsExist := false
	for i := range spec.InitContainers {
		container := &spec.InitContainers[i]
		mounted := mountCredentialFiles(container, mountPointsExist)
		if !mounted {
			return false
		}
		if mountsVolume(container, sharedVolume) && mountAt(container, "/shared") != nil {
			mountPointsExist = true
		}
	}
	for i := range spec.Containers {
		mounted := mountCredentialFiles(&spec.Containers[i], mountPointsExist)
		if !mounted {
			return false
		}
	}
	return true
}

// mountCredentialFiles is mountCredentials for one container.
func mountCredentialFiles(container *corev1.Container, mountPointsExist bool) bool {
	if !mountsVolume(container, sharedVolume) {
		return true
	}
	shared := mountAt(container, "/shared")
	sharedIsReadOnly := shared != nil && shared.ReadOnly

	for _, file := range []string{"client-id.txt", "client-secret.txt"} {
		if mountAt(container, "/shared/"+file) != nil {
			continue
		}
		if sharedIsReadOnly && !mountPointsExist {
			return false
		}
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
			Name:      "kagenti-client-credentials",
			MountPath: "/shared/" + file,
			SubPath:   file,
			ReadOnly:  true,
		})
	}
	return true
}

func mountsVolume(container *corev1.Container, volume string) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.Name == volume
	})
}

// mountAt returns the container's mount at a path, or nil.
func mountAt(container *corev1.Container, mountPath string) *corev1.VolumeMount {
	for i, mount := range container.VolumeMounts {
		if path.Clean(mount.MountPath) == mountPath {
			return &container.VolumeMounts[i]
		}
	}
	return nil
}
