package podgen

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// The ports of a serving Pod. Each container may also declare one of its own.
const (
	appPort        = 8000
	metricsPort    = 9090
	excludedPort   = 8100
	undeclaredPort = 8500
)

// ServingPod returns an agent with several ports, and with probes and hooks of every type.
// It takes no name or port from the sidecars, so the built-in proxy accepts most of them.
func (g Generator) ServingPod() *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "generated", Labels: map[string]string{"kagenti.io/type": "agent"}},
	}
	spec := &pod.Spec
	spec.Containers = []corev1.Container{{Name: "app-0", Image: "app", Ports: g.appPorts()}}
	if g.OneIn(3) {
		spec.Containers = append(spec.Containers, corev1.Container{Name: "app-1", Image: "app", Ports: g.ownPort("admin", 8001)})
	}
	if g.OneIn(3) {
		sidecar := corev1.Container{Name: "cache", Image: "cache", Ports: g.ownPort("cache", 6379)}
		spec.InitContainers = append(spec.InitContainers, native(sidecar))
	}
	for _, container := range sidecar.ContainersOf(pod) {
		g.addCalls(container)
	}

	if g.OneIn(2) {
		spec.InitContainers = g.insertFirstOrLast(spec.InitContainers, corev1.Container{Name: "init-0", Image: "app"})
	}
	if !g.OneIn(3) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kagenti.io/inbound-ports-exclude", Pick(g, "8100", "8100-8110", "8100,8001,6379"))
	}
	return pod
}

func native(container corev1.Container) corev1.Container {
	container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return container
}

func (g Generator) insertFirstOrLast(containers []corev1.Container, added ...corev1.Container) []corev1.Container {
	return slices.Insert(containers, Pick(g, 0, len(containers)), added...)
}

func (g Generator) appPorts() []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	if g.OneIn(3) {
		ports = append(ports, corev1.ContainerPort{Name: "metrics", ContainerPort: metricsPort})
	}
	if g.OneIn(4) {
		ports = append(ports, corev1.ContainerPort{ContainerPort: Pick[int32](g, 5353, appPort), Protocol: corev1.ProtocolUDP})
	}
	ports = append(ports, corev1.ContainerPort{Name: "http", ContainerPort: appPort, Protocol: Pick(g, "", corev1.ProtocolTCP)})
	if g.OneIn(4) {
		ports = append(ports, corev1.ContainerPort{Name: "health", ContainerPort: excludedPort})
	}
	return ports
}

func (g Generator) ownPort(name string, number int32) []corev1.ContainerPort {
	if g.OneIn(3) {
		return nil
	}
	return []corev1.ContainerPort{{Name: name, ContainerPort: number}}
}

func (g Generator) addCalls(container *corev1.Container) {
	container.StartupProbe = g.probe(container)
	container.ReadinessProbe = g.probe(container)
	container.LivenessProbe = g.probe(container)
	if g.OneIn(2) {
		container.Lifecycle = &corev1.Lifecycle{PostStart: g.hook(container), PreStop: g.hook(container)}
	}
}

// probe often leaves out what the API server would fill in. It may return nil.
func (g Generator) probe(container *corev1.Container) *corev1.Probe {
	if g.OneIn(2) {
		return nil
	}
	return &corev1.Probe{
		ProbeHandler:     g.handler(container),
		TimeoutSeconds:   Pick[int32](g, 0, 0, 1, 7),
		PeriodSeconds:    Pick[int32](g, 0, 3),
		FailureThreshold: Pick[int32](g, 0, 30),
	}
}

// hook may return nil.
func (g Generator) hook(container *corev1.Container) *corev1.LifecycleHandler {
	handler := g.handler(container)
	if handler.GRPC != nil {
		return nil
	}
	return &corev1.LifecycleHandler{Exec: handler.Exec, HTTPGet: handler.HTTPGet, TCPSocket: handler.TCPSocket}
}

func (g Generator) handler(container *corev1.Container) corev1.ProbeHandler {
	number, port := g.callPort(container)
	var host string
	if g.OneIn(10) {
		host = "peer.example"
	}

	switch Pick(g, "http", "http", "http", "http", "tcp", "grpc", "exec") {
	case "tcp":
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: host, Port: port}}
	case "grpc":
		return corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: number, Service: Pick(g, nil, new(""), new("agent"))}}
	case "exec":
		return corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"check"}}}
	}

	request := &corev1.HTTPGetAction{
		Host:   host,
		Port:   port,
		Path:   Pick(g, "", "/healthz", "/healthz", "/health", "ready?deep=1&who=$(HOME)"),
		Scheme: Pick(g, "", corev1.URISchemeHTTP),
	}
	// The webhook refuses an app whose only port serves TLS.
	if g.OneIn(20) || number != appPort && g.OneIn(3) {
		request.Scheme = corev1.URISchemeHTTPS
	}
	if g.OneIn(3) {
		header := Pick(g, corev1.HTTPHeader{Name: "host", Value: "agent.example"}, corev1.HTTPHeader{Name: "X-Check", Value: `"$(A)" $$`})
		request.HTTPHeaders = []corev1.HTTPHeader{header, {Name: "Accept", Value: "text/plain"}}
	}
	return corev1.ProbeHandler{HTTPGet: request}
}

// callPort returns the number of a port, and how a probe or a hook refers to it.
func (g Generator) callPort(container *corev1.Container) (int32, intstr.IntOrString) {
	if len(container.Ports) == 0 || g.OneIn(4) {
		number := Pick[int32](g, appPort, excludedPort, undeclaredPort)
		return number, intstr.FromInt32(number)
	}
	declared := Pick(g, container.Ports...)
	if declared.Name != "" && g.OneIn(2) {
		return declared.ContainerPort, intstr.FromString(declared.Name)
	}
	return declared.ContainerPort, intstr.FromInt32(declared.ContainerPort)
}

// Calls returns the container's probes and hooks, by the name of their field. A hook has only its handler.
func Calls(container *corev1.Container) map[string]*corev1.Probe {
	calls := map[string]*corev1.Probe{}
	for field, probe := range probesOf(container) {
		if probe != nil {
			calls[field] = probe
		}
	}
	for field, hook := range hooksOf(container) {
		if hook != nil {
			calls[field] = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet, TCPSocket: hook.TCPSocket}}
		}
	}
	return calls
}

// IsHook takes a key of Calls.
func IsHook(field string) bool {
	return field == "postStart" || field == "preStop"
}

func probesOf(c *corev1.Container) map[string]*corev1.Probe {
	return map[string]*corev1.Probe{"startupProbe": c.StartupProbe, "readinessProbe": c.ReadinessProbe, "livenessProbe": c.LivenessProbe}
}

func hooksOf(c *corev1.Container) map[string]*corev1.LifecycleHandler {
	if c.Lifecycle == nil {
		return nil
	}
	return map[string]*corev1.LifecycleHandler{"postStart": c.Lifecycle.PostStart, "preStop": c.Lifecycle.PreStop}
}

// portNumber resolves a port as the kubelet does. It returns 0 for a name that the container does not declare.
func portNumber(container *corev1.Container, port intstr.IntOrString) int32 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return port.IntVal
}
