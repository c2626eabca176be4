package podgen

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// entry is a label or an annotation.
type entry struct {
	key   string
	value string
}

// Pod returns a Pod that is valid until a webhook changes it, and that often
// uses the names, ports and paths that the sidecars want.
func (g Generator) Pod() *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: g.metadata(),
		Spec:       g.spec(),
	}
}

func (g Generator) metadata() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: "generated"}
	metav1.SetMetaDataLabel(&meta, "kagenti.io/type", Pick(g, "agent", "agent", "agent", "tool"))
	for _, sidecar := range []string{"envoy-proxy", "spiffe-helper", "client-registration"} {
		if g.OneIn(2) {
			metav1.SetMetaDataLabel(&meta, "kagenti.io/"+sidecar+"-inject", Pick(g, "true", "true", "false"))
		}
	}

	annotations := []entry{
		{key: "kagenti.io/native-sidecars", value: Pick(g, "true", "false")},
		{key: "kagenti.io/keycloak-client-credentials-secret-name", value: "credentials.v1"},
		{key: "kagenti.io/inbound-ports-exclude", value: "443; 8100-8110,"},
		{key: "kagenti.io/inbound-bypass-paths", value: "/metrics"},
		{key: "kagenti.io/authbridge-proxy-memory-limit", value: Pick(g, "1Gi", "1Gi", "1Mi")},
		{key: "kagenti.io/injection-status", value: Pick(g, "{}", "not JSON")},
	}
	for _, annotation := range annotations {
		if g.OneIn(4) {
			metav1.SetMetaDataAnnotation(&meta, annotation.key, annotation.value)
		}
	}
	return meta
}

func (g Generator) spec() corev1.PodSpec {
	var spec corev1.PodSpec
	spec.HostNetwork = g.OneIn(30)
	spec.RestartPolicy = Pick(g, corev1.RestartPolicyAlways, corev1.RestartPolicyNever)
	if g.OneIn(3) {
		user := Pick(g, nil, ptr.To[int64](0), ptr.To[int64](1000))
		spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: user}
	}
	if g.OneIn(8) {
		spec.Resources = g.podResources()
	}
	spec.Volumes = g.volumes()

	for i := range g.random.IntN(3) {
		spec.InitContainers = append(spec.InitContainers, g.initContainer(fmt.Sprint("init-", i), spec.Volumes))
	}
	for i := range 1 + g.random.IntN(3) {
		spec.Containers = append(spec.Containers, g.container(fmt.Sprint("app-", i), spec.Volumes))
	}

	// The API server rejects Pod-level resources that are below the containers' own requests.
	allContainers := slices.Concat(spec.InitContainers, spec.Containers)
	if spec.Resources != nil && slices.ContainsFunc(allContainers, hasRequests) {
		spec.Resources = &corev1.ResourceRequirements{Limits: resourceList(corev1.ResourceMemory, "2Gi")}
	}

	first := &spec.Containers[0]
	if g.OneIn(15) {
		first.Name = Pick(g, "authbridge-proxy", "proxy-init")
	}
	if !g.OneIn(4) {
		first.Ports = []corev1.ContainerPort{{
			Name:          "http",
			ContainerPort: Pick[int32](g, 8000, 8000, 8000, 8000, 9091, 15126),
		}}
	}
	return spec
}

func hasRequests(container corev1.Container) bool {
	return len(container.Resources.Requests) > 0
}

func resourceList(name corev1.ResourceName, quantity string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(quantity)}
}

func (g Generator) podResources() *corev1.ResourceRequirements {
	name := Pick(g, corev1.ResourceCPU, corev1.ResourceMemory)
	amount := resourceList(name, Pick(g, "1", "100Mi", "200Mi", "300Mi", "2Gi"))
	return Pick(g, &corev1.ResourceRequirements{Limits: amount}, &corev1.ResourceRequirements{Requests: amount})
}

func (g Generator) volumes() []corev1.Volume {
	var volumes []corev1.Volume
	for _, name := range []string{"data", "shared-data", "authproxy-routes", "kagenti-client-credentials"} {
		if !g.OneIn(4) {
			continue
		}
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		if g.OneIn(6) {
			source = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "other"}}
		}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	return volumes
}

func (g Generator) initContainer(name string, volumes []corev1.Volume) corev1.Container {
	container := g.container(name, volumes)
	// An init container that runs to completion may not have a probe.
	container.LivenessProbe = nil
	if g.OneIn(3) {
		container.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
	}
	return container
}

func (g Generator) container(name string, volumes []corev1.Volume) corev1.Container {
	container := corev1.Container{Name: name, Image: Pick(g, "app", "team/app:1", "quay.example/team/app:2")}
	if g.OneIn(2) {
		container.Env = []corev1.EnvVar{{Name: Pick(g, "PORT", "OTEL_SERVICE_NAME"), Value: "own"}}
	}
	if g.OneIn(3) {
		memory := resourceList(corev1.ResourceMemory, Pick(g, "8Mi", "80Mi"))
		container.Resources = corev1.ResourceRequirements{Requests: memory, Limits: Pick(g, nil, memory)}
	}
	if g.OneIn(4) {
		request := &corev1.HTTPGetAction{Path: Pick(g, "/", "/healthz"), Port: intstr.FromInt32(8000)}
		container.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: request}}
	}
	for _, volume := range volumes {
		if !g.OneIn(2) {
			container.VolumeMounts = append(container.VolumeMounts, g.mount(volume.Name))
		}
	}
	return container
}

func (g Generator) mount(volume string) corev1.VolumeMount {
	path := "/" + volume
	switch volume {
	case "shared-data":
		path = Pick(g, "/shared", "/shared/", "/elsewhere")
	case "data":
		path = Pick(g, "/data", "/shared/client-id.txt")
	}
	return corev1.VolumeMount{Name: volume, MountPath: path, ReadOnly: g.OneIn(4)}
}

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
