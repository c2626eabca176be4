package podgen

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// variation is a change that one Pod in oneIn gets.
type variation struct {
	oneIn int
	apply func(Generator, *corev1.Pod)
}

var variations = []variation{
	{oneIn: 8, apply: Generator.declareHostPort},
	{oneIn: 5, apply: Generator.declareSecondPort},
	{oneIn: 4, apply: Generator.setProxyVariable},
	{oneIn: 3, apply: Generator.useCompanyProxy},
	{oneIn: 2, apply: Generator.addPortAnnotation},
	{oneIn: 30, apply: Generator.useReservedVolume},
	{oneIn: 3, apply: Generator.AddMesh},
	// This comes last, so that it covers the keys that the others add.
	{oneIn: 2, apply: Generator.useRossoctlNames},
}

// VariedPod returns a Pod or a ServingPod that may also have a mesh, more ports, proxy variables and the annotations about those.
// Half of them have some or all of their keys under rossoctl.io.
func (g Generator) VariedPod() *corev1.Pod {
	pod := Pick(g, g.Pod, g.ServingPod)()
	for _, v := range variations {
		if g.OneIn(v.oneIn) {
			v.apply(g, pod)
		}
	}
	return pod
}

func (g Generator) declareHostPort(pod *corev1.Pod) {
	if ports := pod.Spec.Containers[0].Ports; len(ports) > 0 {
		ports[0].HostPort = ports[0].ContainerPort
	}
}

func (g Generator) declareSecondPort(pod *corev1.Pod) {
	last := &pod.Spec.Containers[len(pod.Spec.Containers)-1]
	last.Ports = append(last.Ports, corev1.ContainerPort{
		Name:          Pick(g, "second", "second", "second", "kagenti-health"),
		ContainerPort: Pick[int32](g, 9100, 9100, 7000, 8000, 9091, 15125, 15126),
		Protocol:      Pick(g, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
	})
}

func (g Generator) setProxyVariable(pod *corev1.Pod) {
	app := &pod.Spec.Containers[0]
	name := Pick(g, "HOST", "https_proxy", "no_proxy", "NODE_USE_ENV_PROXY", "KAGENTI_PROXY_CONFIG")
	if app.Name == "authbridge-proxy" && name == "KAGENTI_PROXY_CONFIG" {
		return // With both, the container would be no app, but a proxy that was written by hand.
	}
	app.Env = append(app.Env, corev1.EnvVar{Name: name, Value: "own"})
}

// EnvSources has the data of each ConfigMap and Secret that a generated Pod takes variables from.
var EnvSources = map[string]map[string]string{
	"company":  {"HTTP_PROXY": "http://company.example", "HTTPS_PROXY": "http://company.example", "no_proxy": ".svc"},
	"team":     {"HTTP_PROXY": "http://team.example", "PASSWORD": "of-the-team", "KAGENTI_PROXY_CONFIG": "{}"},
	"prefixed": {"PROXY": "http://prefixed.example"},
}

// useCompanyProxy names a proxy in the first container, in any mix of the ways to set a variable.
func (g Generator) useCompanyProxy(pod *corev1.Pod) {
	app := &pod.Spec.Containers[0]
	company, team := corev1.LocalObjectReference{Name: "company"}, corev1.LocalObjectReference{Name: "team"}
	prefixed := corev1.LocalObjectReference{Name: "prefixed"}
	for _, source := range []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: company}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: team, Optional: new(true)}},
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: prefixed}, Prefix: "HTTPS_"},
	} {
		if g.OneIn(2) {
			app.EnvFrom = append(app.EnvFrom, source)
		}
	}

	password := &corev1.SecretKeySelector{LocalObjectReference: team, Key: "PASSWORD"}
	address := &corev1.ConfigMapKeySelector{LocalObjectReference: company, Key: "HTTP_PROXY"}
	for _, variable := range []corev1.EnvVar{
		{Name: "PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: password}},
		{Name: "HTTP_PROXY", Value: Pick(g, "http://own.example", "http://user:$(PASSWORD)@own.example", "http://$$(PASSWORD).example", "")},
		{Name: "http_proxy", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: address}},
		{Name: "HTTPS_PROXY", Value: Pick(g, "http://own.example", "$(HTTP_PROXY)")},
		{Name: "NO_PROXY", Value: Pick(g, ".svc", "$(no_proxy),$(KUBERNETES_SERVICE_HOST)")},
	} {
		if g.OneIn(3) {
			app.Env = append(app.Env, variable)
		}
	}
}

var portAnnotations = []entry{
	{key: "kagenti.io/capture", value: "port"},
	{key: "kagenti.io/capture", value: "iptables"},
	{key: "kagenti.io/inbound-port", value: "8000"},
	{key: "kagenti.io/inbound-port", value: "9100"},
	{key: "kagenti.io/inbound-ports-exclude", value: "8000"},
	{key: "kagenti.io/authbridge-config", value: "{}"},
}

func (g Generator) addPortAnnotation(pod *corev1.Pod) {
	annotation := Pick(g, portAnnotations...)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation.key, annotation.value)
}

func (g Generator) useReservedVolume(pod *corev1.Pod) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name:         Pick(g, "kagenti-authbridge-config", "kagenti-no-token", "kagenti-cluster-issuer", "kagenti-tokens"),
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
