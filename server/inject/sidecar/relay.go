package sidecar

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file keeps the kubelet's calls working without a token. The built-in proxy relays each probe on its health port.
// A hook becomes a command in the app's own container, since anyone could call a relay.

// describeApp tells the built-in proxy of the app's ports and probes, and points those probes at it.
func (p *Plan) describeApp() {
	app := proxyconfig.App{Probes: map[string]proxyconfig.Call{}}
	for _, port := range p.protected {
		app.Ports = append(app.Ports, p.behindProxy(port.ContainerPort))
	}
	if !p.native {
		app.SidecarPorts = p.nativeSidecarPorts()
	}
	for _, scrape := range p.protectedScrapes() {
		app.Scrapes = append(app.Scrapes, proxyconfig.Scrape{Port: p.behindProxy(scrape.Port), Path: scrape.Path})
	}

	for _, call := range p.callsToRelay() {
		if !call.isRelayed {
			call.target = p.movedTarget(call.target)
		}
		if call.IsHook() {
			p.relayHook(call)
		} else {
			app.Probes[call.relayPath] = call.target
			p.relayProbe(call)
		}
	}
	p.pod.SetEnv(p.pod.Container(names.ProxyContainer), corev1.EnvVar{Name: proxyconfig.AppVariable, Value: app.Encode()})
}

func (p *Plan) nativeSidecarPorts() []int32 {
	var ports []int32
	for container := range p.servingContainers() {
		for _, port := range container.Ports {
			if container.IsInit() && isTCP(port) {
				ports = append(ports, port.ContainerPort)
			}
		}
	}
	return ports
}

func (p *Plan) callsToRelay() []kubeletCall {
	return slices.DeleteFunc(slices.Clone(p.calls), func(call kubeletCall) bool {
		return !call.isRelayed && !p.blocksKubelet(call.target.Port)
	})
}

// behindProxy is where the app listens for the callers of a protected port.
func (f form) behindProxy(port int32) int32 {
	if f.takesAppPort() {
		return names.MovedAppPort
	}
	return port
}

// movedTarget follows an app that has been moved to loopback, where it may refuse the Pod's address as a host.
func (p *Plan) movedTarget(target proxyconfig.Call) proxyconfig.Call {
	target.Port = p.behindProxy(target.Port)
	isHost := func(header proxyconfig.Header) bool { return strings.EqualFold(header.Name, "Host") }
	if p.takesAppPort() && target.Path != "" && !slices.ContainsFunc(target.Headers, isHost) {
		target.Headers = append(target.Headers, proxyconfig.LoopbackHost(target.Port))
	}
	return target
}

func (p *Plan) relayProbe(call kubeletCall) {
	relay := httpGet(call.relayPath, p.healthPort)
	switch {
	case call.isRelayed:
	case call.agentPath != "":
		p.setProber(call.agentPath, call.Call, relay)
	default:
		p.pod.SetHTTPProbe(call.container, call.Call, relay)
	}
}

// probeThroughAgent does what Istio's injector would have done after us. Without the redirect, Envoy
// stands before the health port, and may demand a certificate of the kubelet.
func (p *Plan) probeThroughAgent() {
	agent := p.existing.mesh.Agent()
	if p.capture != config.CapturePort || agent.Port == 0 {
		return
	}
	for container := range p.pod.AllContainers() {
		for _, call := range container.Calls() {
			if call.IsHook() || call.HTTPGet == nil || call.HTTPGet.Port != intstr.FromInt32(p.healthPort) {
				continue
			}
			agentPath := mesh.ProberPath(container.Name, call.Kind)
			p.setProber(agentPath, call, httpGet(call.HTTPGet.Path, p.healthPort))
			p.pod.SetHTTPProbe(container, call, httpGet(agentPath, agent.Port))
		}
	}
}

// editProbers returns the calls of Istio's agent for a change, which saveProbers then writes into the Pod.
func (p *Plan) editProbers() map[string]corev1.Probe {
	if p.changedProbers == nil {
		p.changedProbers = maps.Clone(p.existing.mesh.Agent().Probers)
	}
	return p.changedProbers
}

func (p *Plan) setProber(agentPath string, call patch.Call, action *corev1.HTTPGetAction) {
	p.editProbers()[agentPath] = corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: action}, TimeoutSeconds: call.TimeoutSeconds}
}

func (p *Plan) saveProbers() {
	if p.changedProbers != nil {
		p.pod.SetEnv(p.existing.mesh.Proxy, corev1.EnvVar{Name: mesh.ProbersVariable, Value: string(patch.Marshal(p.changedProbers))})
	}
}

func httpGet(urlPath string, port int32) *corev1.HTTPGetAction {
	return &corev1.HTTPGetAction{Path: urlPath, Port: intstr.FromInt32(port)}
}

var (
	hooksMount  = corev1.VolumeMount{Name: names.HooksVolume, MountPath: path.Dir(names.HookProgram)}
	hooksVolume = patch.EncodeVolume(corev1.Volume{
		Name:         names.HooksVolume,
		VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
)

func (p *Plan) relayHook(call kubeletCall) {
	if call.agentPath != "" {
		// Istio's agent would call the hook for anyone.
		delete(p.editProbers(), call.agentPath)
	}
	if !call.isRelayed {
		p.pod.SetExecHook(call.container, call.Call, []string{names.HookProgram, proxyconfig.HookCommand, call.target.Encode()})
	}
	p.addMissingMounts(call.container, readOnlyMount(hooksMount.Name, hooksMount.MountPath))

	installer := p.pod.Container(names.RedirectContainer)
	p.addMissingMounts(installer, hooksMount)
	p.pod.SetEnv(installer, patch.Literal(proxyconfig.HookProgramVariable, names.HookProgram))
}

// planHooks adds to the plan what the Pod's HTTP hooks need.
func (p *Plan) planHooks() {
	if !p.isBuiltin() || !slices.ContainsFunc(p.callsToRelay(), kubeletCall.IsHook) {
		return
	}
	p.volumes = append(slices.Clip(p.volumes), hooksVolume)
	if p.capture == config.CapturePort {
		// There is no redirect to install the program.
		p.containers = slices.Insert(slices.Clone(p.containers), 0, p.encode(p.hookInstaller(), p.settings))
	}
}

// startBeforeNativeSidecars moves our init containers ahead of the app's native sidecars, whose probes and hooks need them.
func (p *Plan) startBeforeNativeSidecars() {
	serving := slices.Collect(p.servingContainers())
	if len(serving) == 0 || !serving[0].IsInit() {
		return
	}
	for _, name := range p.Containers() {
		if ours := p.pod.Container(name); ours.IsInit() {
			p.pod.MoveBefore(ours, serving[0])
		}
	}
}
