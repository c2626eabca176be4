package sidecar

import (
	"cmp"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file finds out which of the app's ports the kubelet's probes and hooks are meant for.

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
