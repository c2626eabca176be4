package sidecar

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file finds out which of the app's ports the kubelet's probes and hooks are meant for, and keeps
// those calls working without a token. The built-in proxy relays each probe on its health port.
// A hook becomes a command in the app's own container, since anyone could call a relay.

// kubeletCall is a probe or a lifecycle hook that goes to a port of the Pod.
type kubeletCall struct {
	patch.Call
	container *patch.Container
	// target is the call that the app is to get, wherever Istio or an earlier admission has pointed the kubelet.
	target proxyconfig.Call
	// isRelayed is true if an earlier admission has made our program do the call.
	isRelayed bool
	// relayPath is where the proxy relays a probe, or would.
	relayPath string
	// agentPath is where Istio's agent takes the call, or empty.
	agentPath string
}

// String is the subject of a message.
func (c kubeletCall) String() string {
	return "the " + string(c.Kind) + " of " + describe(c.container)
}

func (c kubeletCall) usesTLS() bool {
	return c.target.Protocol == proxyconfig.HTTPS || c.target.Protocol == proxyconfig.GRPCTLS
}

// findKubeletCalls lists those of the app and of the add-ons.
func (p *Plan) findKubeletCalls() []kubeletCall {
	var relayed map[string]proxyconfig.Call
	if p.existing.proxy != nil {
		// If it cannot be read, the probes that point at the relay are refused.
		if app, err := proxyconfig.DecodeApp(p.existing.proxy.Env.Value(proxyconfig.AppVariable)); err == nil {
			relayed = app.Probes
		}
	}

	var calls []kubeletCall
	for container := range p.servingContainers() {
		for _, each := range container.Calls() {
			if call := p.resolveCall(container, each, relayed); call.target.Port != 0 {
				calls = append(calls, call)
			}
		}
	}
	return calls
}

func (p *Plan) resolveCall(container *patch.Container, declared patch.Call, relayed map[string]proxyconfig.Call) kubeletCall {
	kind := strings.TrimSuffix(string(declared.Kind), " probe")
	call := kubeletCall{Call: declared, container: container, relayPath: proxyconfig.ProbePrefix + container.Name + "/" + kind}

	handler := declared.ProbeHandler
	if handler.HTTPGet != nil {
		if original, found := p.existing.mesh.Agent().Probers[handler.HTTPGet.Path]; found {
			call.agentPath = handler.HTTPGet.Path
			handler = original.ProbeHandler
		}
	}

	if declared.IsHook() {
		call.target, call.isRelayed = HookOf(handler.Exec)
		if !call.isRelayed {
			// The kubelet runs no hook over plain TCP.
			call.target = targetOf(corev1.ProbeHandler{HTTPGet: handler.HTTPGet}, container)
		}
		return call
	}

	call.target = targetOf(handler, container)
	if original, found := relayed[call.target.Path]; found && call.target.Port == p.healthPort {
		call.relayPath = call.target.Path
		call.target = original
		call.isRelayed = true
	}
	call.target.TimeoutSeconds = declared.TimeoutSeconds
	call.target.PeriodSeconds = declared.PeriodSeconds
	return call
}

// HookOf returns the HTTP hook that a command of ours stands for.
func HookOf(exec *corev1.ExecAction) (hook proxyconfig.Call, isOurs bool) {
	if exec == nil || len(exec.Command) != 3 || exec.Command[0] != names.HookProgram {
		return proxyconfig.Call{}, false
	}
	hook, err := proxyconfig.DecodeCall(exec.Command[2])
	return hook, err == nil
}

// targetOf fills in the API server's defaults. The port is 0 for a command, for a call to another host,
// and for a call that the kubelet could not make or that the API server will reject.
func targetOf(handler corev1.ProbeHandler, container *patch.Container) proxyconfig.Call {
	var target proxyconfig.Call
	switch {
	case handler.HTTPGet != nil && handler.HTTPGet.Host == "":
		target = httpTargetOf(handler.HTTPGet, container)
	case handler.TCPSocket != nil && handler.TCPSocket.Host == "":
		target = proxyconfig.Call{Protocol: proxyconfig.TCP, Port: container.PortNumber(handler.TCPSocket.Port)}
	case handler.GRPC != nil:
		target = proxyconfig.Call{Protocol: proxyconfig.GRPC, Port: handler.GRPC.Port, Service: ptr.Deref(handler.GRPC.Service, "")}
		if ptr.Deref(handler.GRPC.Mode, "") == corev1.GRPCProbeModeTLS {
			target.Protocol = proxyconfig.GRPCTLS
		}
	}
	if target.Protocol == "" || target.Port < 0 || target.Port > math.MaxUint16 {
		return proxyconfig.Call{}
	}
	return target
}

var schemes = map[corev1.URIScheme]proxyconfig.Protocol{
	"":                    proxyconfig.HTTP,
	corev1.URISchemeHTTP:  proxyconfig.HTTP,
	corev1.URISchemeHTTPS: proxyconfig.HTTPS,
}

func httpTargetOf(action *corev1.HTTPGetAction, container *patch.Container) proxyconfig.Call {
	target := proxyconfig.Call{Protocol: schemes[action.Scheme], Port: container.PortNumber(action.Port), Path: cmp.Or(action.Path, "/")}
	if ptr.Deref(action.Protocol, "") == corev1.HTTPProtocolHTTP2 && target.Protocol == proxyconfig.HTTP {
		target.Protocol = proxyconfig.H2C
	}
	for _, header := range action.HTTPHeaders {
		target.Headers = append(target.Headers, proxyconfig.Header(header))
	}
	return target
}

// blocksKubelet reports whether the kubelet's own call to the port would not reach the app.
func (p *Plan) blocksKubelet(port int32) bool {
	if p.capture == config.CapturePort {
		return p.takesAppPort() && (port == p.app.number() || port == names.MovedAppPort)
	}
	isOpen := p.excluded.Contains(port) || p.existing.mesh.Listens(port)
	return port == p.app.number() || !isOpen
}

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
