package podgen

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AnyProfileDefaults returns the chart's defaults for either profile, half of the time with Extras.
// It is also a config.yaml, with the rossoctl names off.
func (g Generator) AnyProfileDefaults() string {
	return "{" + g.anyProfileSettings() + "}"
}

// AnyProfileConfig returns a config.yaml for either profile, most of the time with the rossoctl names on.
func (g Generator) AnyProfileConfig() string {
	return fmt.Sprintf("{rossoctl: {enabled: %t}, %s}", !g.OneIn(4), g.anyProfileSettings())
}

func (g Generator) anyProfileSettings() string {
	profile := Pick(g, "classic", "proxy-sidecar", "proxy-sidecar")
	capture := Pick(g, "iptables", "port")
	auth := fmt.Sprintf("{issuer: %q, routes: %s, identity: %s, mtls: %s, operatorCredentials: %t}",
		Pick(g, "", "https://issuer.example/realms/agents"),
		Pick(g, "[]", "[{host: tool, targetAudience: tool}]"),
		Pick(g, "client-secret", "client-secret", "spiffe"),
		Pick(g, "disabled", "disabled", "permissive", "strict"),
		g.OneIn(2))
	common := g.authBridgeSettings() + Pick(g, "", ","+Extras)
	return fmt.Sprintf("profile: %s, proxy: {capture: %s}, auth: %s, %s", profile, capture, auth, common)
}

var profileVariations = []variation{
	{oneIn: 2, apply: Generator.serveWithProbes},
	{oneIn: 5, apply: Generator.declareSecondPort},
	{oneIn: 4, apply: Generator.setProxyVariable},
	{oneIn: 2, apply: Generator.addProfileAnnotation},
	{oneIn: 30, apply: Generator.useReservedName},
	// This comes last, so that it covers the keys that the others add.
	{oneIn: 2, apply: Generator.useRossoctlNames},
}

// AnyProfilePod returns a valid Pod that also has what matters to proxy-sidecar: ports, probes,
// proxy variables and its annotations. Half of them have some or all of their keys under rossoctl.io.
func (g Generator) AnyProfilePod() *corev1.Pod {
	pod := g.Pod()
	g.vary(pod, profileVariations)
	return pod
}

func (g Generator) serveWithProbes(pod *corev1.Pod) {
	app := &pod.Spec.Containers[0]
	app.Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8000, HostPort: Pick[int32](g, 0, 0, 8000)}}
	port := Pick(g, intstr.FromString("http"), intstr.FromInt32(8000))
	app.ReadinessProbe = &corev1.Probe{ProbeHandler: Pick(g,
		corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: port}},
		corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}},
	)}
	if g.OneIn(3) {
		hook := &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: port}}
		app.Lifecycle = &corev1.Lifecycle{PreStop: hook}
	}
}

func (g Generator) declareSecondPort(pod *corev1.Pod) {
	last := &pod.Spec.Containers[len(pod.Spec.Containers)-1]
	last.Ports = append(last.Ports, corev1.ContainerPort{
		Name:          "second",
		ContainerPort: Pick[int32](g, 9100, 9100, 7000, 8000, 9091, 15125),
		Protocol:      Pick(g, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
	})
}

func (g Generator) setProxyVariable(pod *corev1.Pod) {
	app := &pod.Spec.Containers[0]
	name := Pick(g, "HOST", "HTTPS_PROXY", "http_proxy", "NO_PROXY", "no_proxy")
	app.Env = append(app.Env, corev1.EnvVar{Name: name, Value: "own"})
}

var profileAnnotations = []entry{
	{key: "kagenti.io/capture", value: "port"},
	{key: "kagenti.io/capture", value: "iptables"},
	{key: "kagenti.io/inbound-port", value: "8000"},
	{key: "kagenti.io/inbound-port", value: "9100"},
	{key: "kagenti.io/inbound-ports-exclude", value: "8000"},
	{key: "kagenti.io/authbridge-config", value: "{}"},
	{key: "kagenti.io/authbridge-proxy-memory-limit", value: "1Gi"},
}

func (g Generator) addProfileAnnotation(pod *corev1.Pod) {
	annotation := Pick(g, profileAnnotations...)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation.key, annotation.value)
}

func (g Generator) useReservedName(pod *corev1.Pod) {
	if g.OneIn(2) {
		pod.Spec.Containers[0].Name = "authbridge-proxy"
		return
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name:         Pick(g, "kagenti-authbridge-config", "kagenti-no-token"),
		VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "other"}},
	})
}

// useRossoctlNames sometimes leaves a label under the old prefix too, as in a platform that is being upgraded.
func (g Generator) useRossoctlNames(pod *corev1.Pod) {
	pod.Labels = underRossoctl(pod.Labels)
	if g.OneIn(2) {
		pod.Annotations = underRossoctl(pod.Annotations)
	}
	if g.OneIn(3) {
		label := Pick(g,
			entry{key: "kagenti.io/type", value: "agent"},
			entry{key: "kagenti.io/type", value: "tool"},
			entry{key: "kagenti.io/inject", value: "disabled"},
			entry{key: "rossoctl.io/inject", value: "disabled"},
			entry{key: "kagenti.io/envoy-proxy-inject", value: "true"},
			entry{key: "kagenti.io/envoy-proxy-inject", value: "false"},
		)
		pod.Labels[label.key] = label.value
	}
}

func underRossoctl(entries map[string]string) map[string]string {
	if entries == nil {
		return nil
	}
	renamed := map[string]string{}
	for key, value := range entries {
		renamed[strings.Replace(key, "kagenti.io/", "rossoctl.io/", 1)] = value
	}
	return renamed
}
