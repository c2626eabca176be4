package podgen

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// IstioAgentPort is where Istio's agent takes the kubelet's calls.
const IstioAgentPort = 15020

// IstioProbersVariable holds the calls that the agent makes in turn, by the path at which it takes each.
const IstioProbersVariable = "ISTIO_KUBE_APP_PROBERS"

const meshImage = "mesh"

// AddMesh does to the Pod what Istio's or Linkerd's injector does, as far as it matters to the webhook.
// The mesh's proxy is native or ordinary, and first or last.
func (g Generator) AddMesh(pod *corev1.Pod) {
	proxy, setup := linkerdProxy(), "linkerd-init"
	if g.OneIn(2) {
		proxy, setup = g.istioProxy(pod), "istio-init"
	}

	var initContainers []corev1.Container
	// With a CNI plugin, the mesh needs no init container.
	if !g.OneIn(3) {
		initContainers = append(initContainers, corev1.Container{Name: setup, Image: meshImage})
	}
	if g.OneIn(2) {
		initContainers = append(initContainers, native(proxy))
	} else {
		pod.Spec.Containers = g.insertFirstOrLast(pod.Spec.Containers, proxy)
	}
	pod.Spec.InitContainers = g.insertFirstOrLast(pod.Spec.InitContainers, initContainers...)
}

// IsMeshProxy goes by the container's name.
func IsMeshProxy(container *corev1.Container) bool {
	return container.Name == "istio-proxy" || container.Name == "linkerd-proxy"
}

func linkerdProxy() corev1.Container {
	return corev1.Container{
		Name:  "linkerd-proxy",
		Image: meshImage,
		Ports: []corev1.ContainerPort{{Name: "linkerd-proxy", ContainerPort: 4143}, {Name: "linkerd-admin", ContainerPort: 4191}},
		Env: []corev1.EnvVar{
			{Name: "LINKERD2_PROXY_CONTROL_LISTEN_ADDR", Value: "0.0.0.0:4190"},
			{Name: "LINKERD2_PROXY_ADMIN_LISTEN_ADDR", Value: "0.0.0.0:4191"},
			{Name: "LINKERD2_PROXY_INBOUND_LISTEN_ADDR", Value: "0.0.0.0:4143"},
		},
		ReadinessProbe:  &corev1.Probe{ProbeHandler: httpGet("/ready", 4191)},
		SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(2102))},
	}
}

// istioProxy also points most Pods' probes and hooks at that proxy's agent.
func (g Generator) istioProxy(pod *corev1.Pod) corev1.Container {
	proxy := corev1.Container{
		Name:  "istio-proxy",
		Image: meshImage,
		Ports: []corev1.ContainerPort{{Name: "http-envoy-prom", ContainerPort: 15090}},
		Env: []corev1.EnvVar{
			{Name: "PILOT_CERT_PROVIDER", Value: "istiod"},
			{Name: "PROXY_CONFIG", Value: "{}"},
			{Name: "ISTIO_META_INTERCEPTION_MODE", Value: "REDIRECT"},
		},
		ReadinessProbe:  &corev1.Probe{ProbeHandler: httpGet("/healthz/ready", 15021)},
		SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(1337))},
	}
	if g.OneIn(3) {
		scrape := `{"scrape":"true","path":"/metrics","port":"` + Pick(g, "9090", "8000") + `"}`
		proxy.Env = append(proxy.Env, corev1.EnvVar{Name: "ISTIO_PROMETHEUS_ANNOTATIONS", Value: scrape})
	}
	// An annotation can turn this off.
	if !g.OneIn(6) {
		proxy.Env = append(proxy.Env, moveCallsToAgent(pod)...)
	}
	return proxy
}

// moveCallsToAgent returns the agent's variable with the original calls, if the Pod has any.
func moveCallsToAgent(pod *corev1.Pod) []corev1.EnvVar {
	endings := map[string]string{
		"startupProbe": "startupz", "readinessProbe": "readyz", "livenessProbe": "livez",
		"postStart": "poststartz", "preStop": "prestopz",
	}
	probers := map[string]corev1.Probe{}
	for _, container := range sidecar.ContainersOf(pod) {
		for field, call := range Calls(container) {
			if call.Exec != nil {
				continue
			}
			original := corev1.Probe{ProbeHandler: WithPortNumber(container, call.ProbeHandler), TimeoutSeconds: call.TimeoutSeconds}
			if IsHook(field) {
				path := "/app-lifecycle/" + container.Name + "/" + endings[field]
				probers[path] = original
				*hooksOf(container)[field] = corev1.LifecycleHandler{HTTPGet: agentCall(path, original.HTTPGet).HTTPGet}
			} else {
				path := "/app-health/" + container.Name + "/" + endings[field]
				probers[path] = original
				call.ProbeHandler = agentCall(path, original.HTTPGet)
			}
		}
	}
	if len(probers) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(probers) // Probes always encode.
	return []corev1.EnvVar{{Name: IstioProbersVariable, Value: string(encoded)}}
}

// agentCall keeps the host and the headers of an HTTP call, as Istio does.
func agentCall(path string, original *corev1.HTTPGetAction) corev1.ProbeHandler {
	call := httpGet(path, IstioAgentPort)
	if original != nil {
		call.HTTPGet.Host = original.Host
		call.HTTPGet.HTTPHeaders = slices.Clone(original.HTTPHeaders)
	}
	return call
}

// WithPortNumber returns a copy of the handler, in which a named port is resolved.
func WithPortNumber(container *corev1.Container, handler corev1.ProbeHandler) corev1.ProbeHandler {
	resolved := handler.DeepCopy()
	if port := portOf(resolved); port != nil {
		*port = intstr.FromInt32(portNumber(container, *port))
	}
	return *resolved
}

// portOf is nil for a command and for gRPC, whose port is always a number.
func portOf(handler *corev1.ProbeHandler) *intstr.IntOrString {
	switch {
	case handler.HTTPGet != nil:
		return &handler.HTTPGet.Port
	case handler.TCPSocket != nil:
		return &handler.TCPSocket.Port
	}
	return nil
}

func httpGet(path string, port int32) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
}
