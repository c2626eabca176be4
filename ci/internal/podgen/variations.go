package podgen

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// variation is a change that one Pod in oneIn gets.
type variation struct {
	oneIn int
	apply func(Generator, *corev1.Pod)
}

var podVariations = []variation{
	{oneIn: 4, apply: Generator.addUnusualLabel},
	{oneIn: 3, apply: Generator.addUnusualAnnotation},
	{oneIn: 4, apply: Generator.addResourceAnnotation},
	{oneIn: 15, apply: Generator.addInvalidAnnotation},
	{oneIn: 400, apply: Generator.fillAnnotations},
	{oneIn: 3, apply: Generator.addProbes},
	{oneIn: 8, apply: Generator.addPort},
	{oneIn: 5, apply: Generator.setUnusualImage},
	{oneIn: 4, apply: Generator.addVolume},
	{oneIn: 5, apply: Generator.addScheduling},
	{oneIn: 4, apply: Generator.setIdentity},
	{oneIn: 8, apply: Generator.setResources},
	{oneIn: 40, apply: Generator.runOnWindows},
	{oneIn: 12, apply: Generator.writeInSidecar},
}

// VariedPod returns a Pod with mistakes and rare features added. Unlike Pod, an API server may reject it.
func (g Generator) VariedPod() *corev1.Pod {
	pod := g.Pod()
	g.vary(pod, podVariations)
	return pod
}

func (g Generator) vary(pod *corev1.Pod, variations []variation) {
	for _, v := range variations {
		if g.OneIn(v.oneIn) {
			v.apply(g, pod)
		}
	}
}

var unusualLabels = []entry{
	{key: "kagenti.io/type", value: "Agent"},
	{key: "kagenti.io/inject", value: "disabled"},
	{key: "kagenti.io/inject", value: "enabled"},
	{key: "kagenti.io/inject", value: "false"},
	{key: "kagenti.io/spire", value: "disabled"},
	{key: "kagenti.io/spire", value: "enabled"},
	{key: "kagenti.io/envoy-proxy-inject", value: "True"},
	{key: "kagenti.io/envoy-proxy-injet", value: "false"},
	{key: "kagenti.io/Spire", value: "disabled"},
	{key: "kagenti.io/typ", value: "tool"},
	{key: "kagenti.io/name", value: "weather"},
	{key: "kagenti.io/my-own-sidecar-switch", value: "on"},
	{key: "kagenti.io/native-sidecars", value: "false"},
	{key: "kagenti.io/authbridge-cpu-limit", value: "1"},
	{key: "example.com/model", value: "local"},
	{key: "example.com/model", value: "local"},
}

func (g Generator) addUnusualLabel(pod *corev1.Pod) {
	label := Pick(g, unusualLabels...)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, label.key, label.value)
}

var unusualAnnotations = []entry{
	{key: "kagenti.io/type", value: "agent"},
	{key: "kagenti.io/inject", value: "disabled"},
	{key: "kagenti.io/description", value: "Forecasts the weather"},
	{key: "kagenti.io/outbound-port-exclude", value: "443"},
	{key: "kagenti.io/nbound-ports-exclude", value: "443"},
	{key: "kagenti.io/envoy-proxy-memory-limits", value: "1Gi"},
	{key: "kagenti.io/native-sidecars", value: " FALSE "},
	{key: "kagenti.io/native-sidecars", value: " "},
	{key: "kagenti.io/inbound-ports-exclude", value: "8000"},
	{key: "kagenti.io/inbound-ports-exclude", value: "7000 8990 : 9010,7000"},
	{key: "kagenti.io/outbound-ports-exclude", value: "8080,5432"},
	{key: "kagenti.io/outbound-ports-exclude", value: ""},
	{key: "kagenti.io/inbound-bypass-paths", value: "/public/*; /healthz /$(HOME)"},
	{key: "kagenti.io/keycloak-client-credentials-secret-name", value: " other "},
	{key: "kagenti.io/original-images", value: `{"app-0":"first","gone":"second"}`},
	{key: "kagenti.io/original-images", value: "not JSON"},
	{key: "kubectl.kubernetes.io/default-container", value: "app-1"},
	{key: corev1.MirrorPodAnnotationKey, value: ""},
}

func (g Generator) addUnusualAnnotation(pod *corev1.Pod) {
	annotation := Pick(g, unusualAnnotations...)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation.key, annotation.value)
}

var invalidAnnotations = []entry{
	{key: "kagenti.io/native-sidecars", value: "yes"},
	{key: "kagenti.io/outbound-ports-exclude", value: "https"},
	{key: "kagenti.io/outbound-ports-exclude", value: "9000-8000"},
	{key: "kagenti.io/inbound-ports-exclude", value: "0"},
	{key: "kagenti.io/inbound-bypass-paths", value: "metrics"},
	{key: "kagenti.io/inbound-bypass-paths", value: "/["},
	{key: "kagenti.io/keycloak-client-credentials-secret-name", value: "Not A Name"},
	{key: "kagenti.io/proxy-init-memory-limit", value: "512m"},
	{key: "kagenti.io/authbridge-cpu-request", value: "-1"},
	{key: "kagenti.io/spiffe-helper-cpu-request", value: "5"},
}

// addInvalidAnnotation may add several, which shows the order of the refusals.
func (g Generator) addInvalidAnnotation(pod *corev1.Pod) {
	for range Pick(g, 1, 1, 4) {
		annotation := Pick(g, invalidAnnotations...)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation.key, annotation.value)
	}
}

func (g Generator) addResourceAnnotation(pod *corev1.Pod) {
	sidecar := Pick(g, sidecarNames...)
	setting := Pick(g,
		entry{key: "cpu-request", value: "5m"},
		entry{key: "cpu-limit", value: "1.5"},
		entry{key: "memory-request", value: "8Mi"},
		entry{key: "memory-limit", value: "1024Mi"},
	)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kagenti.io/"+sidecar+"-"+setting.key, setting.value)
}

// fillAnnotations leaves too little room for the annotations that the webhook adds.
func (g Generator) fillAnnotations(pod *corev1.Pod) {
	const room = 50
	pod.Annotations = map[string]string{"filler": strings.Repeat("x", validation.TotalAnnotationSizeLimitB-room)}
}

func (g Generator) addProbes(pod *corev1.Pod) {
	container := g.anyContainer(pod)
	container.StartupProbe = Pick(g, nil, g.probe())
	container.ReadinessProbe = g.probe()
	container.LivenessProbe = Pick(g, nil, g.probe())
}

func (g Generator) probe() *corev1.Probe {
	number := Pick[int32](g, 8000, 8000, 7000, 9000, 22, 15008)
	port := Pick(g, intstr.FromInt32(number), intstr.FromInt32(number), intstr.FromString("http"))
	host := Pick(g, "", "", "", "other.example")
	path := Pick(g, "", "/metrics", "readyz", "/livez?verbose", "/public/ping", "/.well-known/agent.json", "/status")
	handler := Pick(g,
		corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: host, Port: port, Path: path}},
		corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: host, Port: port}},
		corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: number}},
		corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
	)
	return &corev1.Probe{ProbeHandler: handler}
}

func (g Generator) addPort(pod *corev1.Pod) {
	container := g.anyContainer(pod)
	container.Ports = append(container.Ports, corev1.ContainerPort{
		ContainerPort: Pick[int32](g, 15123, 15124, 9901, 16001, 7000),
		Protocol:      Pick(g, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
	})
}

var unusualImages = []string{
	"",
	"Not An Image",
	"localhost:5000/app",
	"[::1]:5000/app",
	"docker.io/library/nginx:1",
	"mirror.example/docker.io/library/app",
	"registry.example/apps/weather:1",
	"quay.example/team/app@sha256:" + strings.Repeat("a", 64),
	"quay.example/" + strings.Repeat("a", 250),
}

func (g Generator) setUnusualImage(pod *corev1.Pod) {
	g.anyContainer(pod).Image = Pick(g, unusualImages...)
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: Pick(g, "own", "mirror")}}
}

func (g Generator) addVolume(pod *corev1.Pod) {
	name := Pick(g, "models", "models", "spire-agent-socket", "spiffe-helper-config", "authproxy-routes")
	configMap := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	source := Pick(g,
		corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "quay.example/team/model:1"}},
		corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "csi.spiffe.io"}},
		corev1.VolumeSource{ConfigMap: configMap},
	)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	if g.OneIn(3) {
		g.anyContainer(pod).VolumeDevices = []corev1.VolumeDevice{{Name: name, DevicePath: "/dev/own"}}
	}
}

func (g Generator) addScheduling(pod *corev1.Pod) {
	pod.Spec.RestartPolicy = Pick(g, "", corev1.RestartPolicyOnFailure)
	pod.Spec.NodeSelector = map[string]string{Pick(g, "pool", "zone"): "own"}
	pod.Spec.Tolerations = []corev1.Toleration{{
		Key:    Pick(g, "pool", "nvidia.com/gpu", "other"),
		Effect: Pick(g, "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
	}}
}

func (g Generator) setIdentity(pod *corev1.Pod) {
	pod.Spec.ServiceAccountName = Pick(g, "default", "own")
	if pod.Spec.SecurityContext != nil {
		pod.Spec.SecurityContext.FSGroup = ptr.To[int64](2000)
	}
	container := g.anyContainer(pod)
	container.SecurityContext = &corev1.SecurityContext{RunAsUser: ptr.To(Pick[int64](g, 0, 1000, 1000, 1337, 4242))}
}

func (g Generator) setResources(pod *corev1.Pod) {
	name := Pick[corev1.ResourceName](g, corev1.ResourceCPU, corev1.ResourceMemory, "example.com/gpu")
	amount := resourceList(name, Pick(g, "2", "50m", "16Mi"))
	g.anyContainer(pod).Resources = Pick(g,
		corev1.ResourceRequirements{Requests: amount},
		corev1.ResourceRequirements{Limits: amount},
	)
}

func (g Generator) runOnWindows(pod *corev1.Pod) {
	hostProcess := &corev1.WindowsSecurityContextOptions{HostProcess: ptr.To(true)}
	switch g.random.IntN(4) {
	case 0:
		pod.Spec.OS = &corev1.PodOS{Name: corev1.Windows}
	case 1:
		pod.Spec.NodeSelector = map[string]string{corev1.LabelOSStable: string(corev1.Windows)}
	case 2:
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{WindowsOptions: hostProcess}
	default:
		g.anyContainer(pod).SecurityContext = &corev1.SecurityContext{WindowsOptions: hostProcess}
	}
}

// anyContainer picks a container, or less often an init container.
func (g Generator) anyContainer(pod *corev1.Pod) *corev1.Container {
	containers := pod.Spec.Containers
	if len(pod.Spec.InitContainers) > 0 && g.OneIn(4) {
		containers = pod.Spec.InitContainers
	}
	return &containers[g.random.IntN(len(containers))]
}
