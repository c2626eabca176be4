package changes

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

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
