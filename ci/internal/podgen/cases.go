package podgen

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// allCases lists what generated Pods must have between them. Without one, a property could hold for lack of cases.
var allCases = []string{
	"metrics port first", "UDP port", "port of a native sidecar", "several TCP ports",
	"startupProbe", "readinessProbe", "livenessProbe", "postStart", "preStop",
	"HTTP probe", "HTTPS probe", "TCP probe", "gRPC probe", "exec probe",
	"HTTP hook", "HTTPS hook", "TCP hook", "exec hook",
	"call of a native sidecar", "call with headers", "call without a path", "call to another host",
	"call by port name", "call to an undeclared port", "call to an excluded port",
	"istio-proxy native first", "istio-proxy native last", "istio-proxy ordinary first", "istio-proxy ordinary last",
	"linkerd-proxy native first", "linkerd-proxy native last", "linkerd-proxy ordinary first", "linkerd-proxy ordinary last",
	"Istio's probers", "Istio's merged metrics",
}

// Reached holds the cases of the Pods that a test has seen injected.
type Reached sets.Set[string]

// Missing returns the cases that no Pod has had.
func (r Reached) Missing() []string {
	return slices.DeleteFunc(slices.Clone(allCases), sets.Set[string](r).Has)
}

func (r Reached) add(name string, isReached bool) {
	if isReached {
		r[name] = sets.Empty{}
	}
}

// Add takes a Pod as it was generated.
func (r Reached) Add(pod *corev1.Pod) {
	tcpPorts := 0
	for _, container := range sidecar.ContainersOf(pod) {
		if IsMeshProxy(container) {
			r.addMesh(pod, container)
			continue
		}
		for i, port := range container.Ports {
			r.add("metrics port first", i == 0 && port.Name == "metrics")
			r.add("UDP port", port.Protocol == corev1.ProtocolUDP)
			r.add("port of a native sidecar", isNative(container))
			if port.Protocol != corev1.ProtocolUDP {
				tcpPorts++
			}
		}
		for field, call := range Calls(container) {
			r.addCall(field, &call.ProbeHandler, pod.Annotations["kagenti.io/inbound-ports-exclude"])
			r.add("call of a native sidecar", isNative(container))
		}
	}
	r.add("several TCP ports", tcpPorts > 1)
}

func isNative(container *corev1.Container) bool {
	return container.RestartPolicy != nil
}

func (r Reached) addMesh(pod *corev1.Pod, proxy *corev1.Container) {
	form, first := " ordinary", &pod.Spec.Containers[0]
	if isNative(proxy) {
		form, first = " native", &pod.Spec.InitContainers[0]
	}
	r.add(proxy.Name+form+" first", first.Image == meshImage)
	r.add(proxy.Name+form+" last", first.Image != meshImage)
	for _, variable := range proxy.Env {
		r.add("Istio's probers", variable.Name == IstioProbersVariable)
		r.add("Istio's merged metrics", variable.Name == "ISTIO_PROMETHEUS_ANNOTATIONS")
	}
}

func (r Reached) addCall(field string, handler *corev1.ProbeHandler, excluded string) {
	kind := " probe"
	if IsHook(field) {
		kind = " hook"
	}
	r.add(field, true)
	r.add("exec"+kind, handler.Exec != nil)
	r.add("gRPC"+kind, handler.GRPC != nil)
	r.add("TCP"+kind, handler.TCPSocket != nil)
	if request := handler.HTTPGet; request != nil && request.Port.IntVal != IstioAgentPort {
		r.add("HTTP"+kind, request.Scheme != corev1.URISchemeHTTPS)
		r.add("HTTPS"+kind, request.Scheme == corev1.URISchemeHTTPS)
		r.add("call with headers", len(request.HTTPHeaders) > 0)
		r.add("call without a path", request.Path == "")
		r.add("call to another host", request.Host != "")
	}
	if port := portOf(handler); port != nil {
		r.add("call by port name", port.Type == intstr.String)
		r.add("call to an undeclared port", port.IntVal == undeclaredPort)
		r.add("call to an excluded port", port.IntVal == excludedPort && strings.Contains(excluded, port.String()))
	}
}
