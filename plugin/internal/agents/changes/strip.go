package changes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// WithoutInjection returns a copy of an injected Pod as it was probably submitted, for a workload whose template
// cannot be read. What add-ons gave it stays, and a variable of the app's own that we could have set goes.
func WithoutInjection(injected *corev1.Pod) *corev1.Pod {
	exposure := sidecar.ExposureOf(injected)
	pod := withoutRelay(injected)
	sidecars := slices.Concat(exposure.Sidecars, exposure.Retired)
	isSidecar := func(container corev1.Container) bool { return slices.Contains(sidecars, container.Name) }
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isSidecar)
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isSidecar)
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return isMounted(injected, volume.Name) && !isMounted(pod, volume.Name)
	})
	editProbers(pod, func(probers map[string]corev1.Probe) {
		maps.DeleteFunc(probers, func(path string, _ corev1.Probe) bool { return strings.Contains(path, "/"+names.ProxyContainer+"/") })
	})

	ours := appVariables
	if exposure.Profile == names.BuiltinProfile {
		// Those that are left are the app's own.
		ours = slices.DeleteFunc(slices.Clone(ours), func(name string) bool { return slices.Contains(sidecar.ForwardVariables, name) })
	}

	var originalImages map[string]string
	_ = json.Unmarshal([]byte(pod.Annotations[names.OriginalImagesAnnotation]), &originalImages) // Most Pods have none.
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		container.Image = cmp.Or(originalImages[container.Name], container.Image)
	}
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Image = cmp.Or(originalImages[container.Name], container.Image)
		removeVariables(container, ours...)
		returnPort(container, exposure)
	}

	delete(pod.Annotations, names.StatusAnnotation)
	delete(pod.Annotations, names.OriginalImagesAnnotation)
	delete(pod.Annotations, names.ProxyConfigAnnotation)
	return pod
}

// returnPort gives the app the port that the proxy has taken from it.
func returnPort(container *corev1.Container, exposure sidecar.Exposure) {
	for i, port := range container.Ports {
		if port.ContainerPort == exposure.MovedPort {
			container.Ports[i] = exposure.Proxy.Ports[0]
			removeVariables(container, movedPortVariables...)
		}
	}
}

func removeVariables(container *corev1.Container, variables ...string) {
	container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool {
		return slices.Contains(variables, variable.Name)
	})
}

func isMounted(pod *corev1.Pod, volume string) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume {
				return true
			}
		}
	}
	return false
}

// withoutRelay returns a copy of the Pod whose probes and hooks call the app as they did before injection.
// A port that they named comes back as its number. The app's own calls no longer go through the proxy either.
func withoutRelay(injected *corev1.Pod) *corev1.Pod {
	pod := injected.DeepCopy()
	exposure := sidecar.ExposureOf(injected)
	if exposure.Profile != names.BuiltinProfile {
		return pod
	}
	undoForwarding(pod)
	if !exposure.HasRedirect {
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
			return container.Name == names.RedirectContainer && slices.Contains(exposure.Sidecars, container.Name)
		})
	}
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == names.HooksVolume })

	relayed := appOf(exposure).Probes
	restoreProbe := func(probe *corev1.Probe) {
		if call, found := relayed[pathOf(probe)]; found {
			probe.ProbeHandler = handlerOf(call, exposure)
		}
	}
	for _, container := range sidecar.ContainersOf(pod) {
		for _, probe := range probesOf(container) {
			restoreProbe(probe)
		}
		restoreHooks(container, exposure)
	}
	editProbers(pod, func(probers map[string]corev1.Probe) {
		for path, probe := range probers {
			restoreProbe(&probe)
			probers[path] = probe
		}
	})
	return pod
}

// appOf is empty if the Pod has no built-in proxy.
func appOf(exposure sidecar.Exposure) *proxyconfig.App {
	if exposure.Proxy != nil {
		if app, err := proxyconfig.DecodeApp(patch.Env{Own: exposure.Proxy.Env}.Value(proxyconfig.AppVariable)); err == nil {
			return app
		}
	}
	return &proxyconfig.App{}
}

func restoreHooks(container *corev1.Container, exposure sidecar.Exposure) {
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.Name == names.HooksVolume
	})
	for _, hook := range hooksOf(container) {
		if call, isOurs := sidecar.HookOf(hook.Exec); isOurs {
			*hook = corev1.LifecycleHandler{HTTPGet: handlerOf(call, exposure).HTTPGet}
		}
	}
}

// handlerOf returns the probe or hook that a relayed call stands for.
func handlerOf(call proxyconfig.Call, exposure sidecar.Exposure) corev1.ProbeHandler {
	if call.Port == exposure.MovedPort {
		call.Port = exposure.ProtectedPorts[0]
		movedHost := proxyconfig.LoopbackHost(exposure.MovedPort)
		call.Headers = slices.DeleteFunc(slices.Clone(call.Headers), func(header proxyconfig.Header) bool { return header == movedHost })
	}
	get := &corev1.HTTPGetAction{Path: call.Path, Port: intstr.FromInt32(call.Port), Scheme: corev1.URISchemeHTTP}
	for _, header := range call.Headers {
		get.HTTPHeaders = append(get.HTTPHeaders, corev1.HTTPHeader(header))
	}
	grpc := &corev1.GRPCAction{Port: call.Port, Service: &call.Service}

	switch call.Protocol {
	case proxyconfig.TCP:
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: get.Port}}
	case proxyconfig.GRPC:
		return corev1.ProbeHandler{GRPC: grpc}
	case proxyconfig.GRPCTLS:
		grpc.Mode = new(corev1.GRPCProbeModeTLS)
		return corev1.ProbeHandler{GRPC: grpc}
	case proxyconfig.HTTPS:
		get.Scheme = corev1.URISchemeHTTPS
	case proxyconfig.H2C:
		get.Protocol = new(corev1.HTTPProtocolHTTP2)
	}
	return corev1.ProbeHandler{HTTPGet: get}
}

// editProbers changes the probes that Istio's agent makes for the kubelet, if the Pod has any.
func editProbers(pod *corev1.Pod, edit func(map[string]corev1.Probe)) {
	found := sidecar.MeshOf(pod)
	probers := maps.Clone(found.Agent().Probers)
	if len(probers) == 0 {
		return
	}
	edit(probers)
	encoded, _ := json.Marshal(probers) // They were decoded from JSON.
	for _, container := range sidecar.ContainersOf(pod) {
		for i, variable := range container.Env {
			if container.Name == found.Proxy.Name && variable.Name == mesh.ProbersVariable {
				container.Env[i].Value = string(encoded)
			}
		}
	}
}

// withDirectCalls is withoutRelay, and also without Istio's agent, which a workload's template does not have.
func withDirectCalls(injected *corev1.Pod) *corev1.Pod {
	pod := withoutRelay(injected)
	probers := sidecar.MeshOf(pod).Agent().Probers
	for _, container := range sidecar.ContainersOf(pod) {
		for _, probe := range probesOf(container) {
			if original, found := probers[pathOf(probe)]; found {
				probe.ProbeHandler = original.ProbeHandler
			}
		}
	}
	return pod
}

// pathOf is empty for a probe that is not over HTTP.
func pathOf(probe *corev1.Probe) string {
	return ptr.Deref(probe.HTTPGet, corev1.HTTPGetAction{}).Path
}

func probesOf(container *corev1.Container) []*corev1.Probe {
	all := []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe}
	return slices.DeleteFunc(all, func(probe *corev1.Probe) bool { return probe == nil })
}

func hooksOf(container *corev1.Container) []*corev1.LifecycleHandler {
	lifecycle := ptr.Deref(container.Lifecycle, corev1.Lifecycle{})
	all := []*corev1.LifecycleHandler{lifecycle.PostStart, lifecycle.PreStop}
	return slices.DeleteFunc(all, func(hook *corev1.LifecycleHandler) bool { return hook == nil })
}

// undoForwarding gives the app its own proxy variables back, from the copies that the built-in proxy has.
// Those copies go too, with the hook that waits for the proxy: its configuration stands for them all.
func undoForwarding(pod *corev1.Pod) {
	exposure := sidecar.ExposureOf(pod)
	config := exposure.Builtin
	if config == nil || config.Outbound == nil || exposure.Proxy == nil {
		return
	}

	proxy := exposure.Proxy
	originals := map[string]corev1.EnvVar{}
	proxy.Env = slices.DeleteFunc(proxy.Env, func(variable corev1.EnvVar) bool {
		name, isCopy := strings.CutPrefix(variable.Name, proxyconfig.AppPrefix)
		if isCopy {
			value := strings.ReplaceAll(variable.Value, "$("+proxyconfig.AppPrefix, "$(")
			originals[name] = corev1.EnvVar{Name: name, Value: value, ValueFrom: variable.ValueFrom}
		}
		return isCopy
	})
	proxy.EnvFrom = slices.DeleteFunc(proxy.EnvFrom, func(source corev1.EnvFromSource) bool {
		return strings.HasPrefix(source.Prefix, proxyconfig.AppPrefix)
	})
	if proxy.Lifecycle != nil {
		proxy.Lifecycle.PostStart = nil
	}

	ourURL := sidecar.ForwardProxyURL(config.Outbound.Port)
	for _, app := range sidecar.ContainersOf(pod) {
		if slices.Contains(app.Env, corev1.EnvVar{Name: "HTTP_PROXY", Value: ourURL}) {
			app.Env = withOriginals(app.Env, originals, ourURL)
		}
	}
}

func withOriginals(env []corev1.EnvVar, originals map[string]corev1.EnvVar, ourURL string) []corev1.EnvVar {
	var restored []corev1.EnvVar
	for _, variable := range env {
		isOurs := slices.Contains(sidecar.ForwardVariables, variable.Name) &&
			(variable.Value == ourURL || variable.Value == "1" || strings.EqualFold(variable.Name, "NO_PROXY"))
		if !isOurs {
			restored = append(restored, variable)
		} else if original, hadOne := originals[variable.Name]; hadOne {
			restored = append(restored, original)
		}
	}
	return restored
}
