// Package podgen makes varied, valid Pods and configurations from a seed.
package podgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Generator repeats itself for the same seed.
type Generator struct{ random *rand.Rand }

// New returns a Generator.
func New(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 0))} }

func (g Generator) OneIn(n int) bool { return g.random.IntN(n) == 0 }

func Pick[T any](g Generator, options ...T) T { return options[g.random.IntN(len(options))] }

// Gates returns a feature-gates.yaml.
func (g Generator) Gates() string {
	return "{" + g.sidecarGates() + "}"
}

func (g Generator) sidecarGates() string {
	return fmt.Sprintf("injectTools: %t, envoyProxy: %t, spiffeHelper: %t, clientRegistration: %t, combinedSidecar: %t",
		g.OneIn(2), !g.OneIn(5), !g.OneIn(5), !g.OneIn(5), g.OneIn(2))
}

// Config returns a config.yaml, half of the time with Extras.
func (g Generator) Config() string {
	return strings.TrimSuffix(g.AuthBridgeConfig(), "}") + Pick(g, "", ","+Extras) + "}"
}

// AuthBridgeConfig returns a config.yaml with no add-on or mirror.
func (g Generator) AuthBridgeConfig() string {
	return fmt.Sprintf("{nativeSidecars: %t, sidecars: {envoyProxy: {enabled: %t}, spiffeHelper: {enabled: %t}}, fsGroup: %s, trace: %s}",
		!g.OneIn(3), !g.OneIn(5), !g.OneIn(5), Pick(g, "null", "0"), Pick(g, "{}", "{endpoint: collector, sampling: {rate: 1}}"))
}

// Extras are add-ons and a mirror that meet the names and paths of generated Pods.
const Extras = `
 mirror: {registry: mirror.example, scope: pod, pullSecrets: [mirror]},` + addons

const addons = `
 addons: [
  {name: all, selector: {}, annotations: {kagenti.io/inbound-ports-exclude: "7000"}, nodeSelector: {pool: agents}, tolerations: [{key: pool, operator: Exists}],
   volumes: [{name: data, emptyDir: {}}], volumeMounts: [{name: data, mountPath: /data}], env: [{name: PORT, value: "1"}],
   defaultResources: {requests: {memory: 32Mi, cpu: 100m}, limits: {memory: 64Mi}}},
  {name: agents, selector: {matchLabels: {kagenti.io/type: agent}}, containers: [app-0, log], defaultResources: {limits: {example.com/gpu: 1}},
   initContainers: [{name: fetch, image: fetch}], volumes: [{name: shared-data, emptyDir: {}}],
   sidecars: [{name: log, image: "log:1", resources: {limits: {memory: 150Mi}}, volumeMounts: [{name: shared-data, mountPath: /shared}]}]}]`

// Pod returns a Pod that is valid until a webhook changes it, and that often
// uses the names, ports and paths that the sidecars want.
func (g Generator) Pod() *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "generated", Labels: map[string]string{"kagenti.io/type": Pick(g, "agent", "agent", "agent", "tool")}},
	}
	for _, key := range []string{"envoy-proxy-inject", "spiffe-helper-inject", "client-registration-inject"} {
		if g.OneIn(2) {
			pod.Labels["kagenti.io/"+key] = Pick(g, "true", "true", "false")
		}
	}
	for _, annotation := range [][2]string{
		{"native-sidecars", Pick(g, "true", "false")},
		{"keycloak-client-credentials-secret-name", "credentials.v1"},
		{"outbound-ports-exclude", "443; 8000-8010,"},
		{"inbound-bypass-paths", "/metrics"},
		{"envoy-proxy-memory-limit", Pick(g, "1Gi", "1Gi", "1Mi")},
		{"injection-status", Pick(g, "{}", "not JSON")},
	} {
		if g.OneIn(4) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kagenti.io/"+annotation[0], annotation[1])
		}
	}
	g.fillSpec(&pod.Spec)
	return pod
}

func (g Generator) fillSpec(spec *corev1.PodSpec) {
	spec.HostNetwork = g.OneIn(30)
	spec.RestartPolicy = Pick(g, corev1.RestartPolicyAlways, corev1.RestartPolicyNever)
	if g.OneIn(3) {
		spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: Pick(g, nil, new(int64(0)), new(int64(1000)), new(int64(1337)))}
	}
	if g.OneIn(8) {
		budget := corev1.ResourceList{Pick(g, corev1.ResourceCPU, corev1.ResourceMemory): resource.MustParse(Pick(g, "1", "100Mi", "200Mi", "300Mi", "2Gi"))}
		spec.Resources = Pick(g, &corev1.ResourceRequirements{Limits: budget}, &corev1.ResourceRequirements{Requests: budget})
	}
	for _, name := range []string{"data", "shared-data", "envoy-config", "svid-output", "kagenti-client-credentials"} {
		if g.OneIn(4) {
			source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			if g.OneIn(6) {
				source = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "other"}}
			}
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	}
	for i := range g.random.IntN(3) {
		c := g.container(fmt.Sprint("init-", i), spec.Volumes)
		if c.LivenessProbe = nil; g.OneIn(3) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	for i := range 1 + g.random.IntN(3) {
		spec.Containers = append(spec.Containers, g.container(fmt.Sprint("app-", i), spec.Volumes))
	}
	sized := func(c corev1.Container) bool { return len(c.Resources.Requests) > 0 }
	if spec.Resources != nil && slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), sized) {
		// The budget must hold the containers' own requests.
		spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}}
	}
	if g.OneIn(15) {
		spec.Containers[0].Name = Pick(g, "envoy-proxy", "proxy-init", "spiffe-helper", "kagenti-client-registration", "authbridge")
	}
	if g.OneIn(3) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{Name: Pick(g, "http", "envoy-admin"), ContainerPort: Pick[int32](g, 8000, 8000, 8000, 9090)}}
	}
}

func (g Generator) container(name string, volumes []corev1.Volume) corev1.Container {
	c := corev1.Container{Name: name, Image: Pick(g, "app", "team/app:1", "quay.example/team/app:2")}
	if g.OneIn(2) {
		c.Env = []corev1.EnvVar{{Name: Pick(g, "PORT", "OTEL_SERVICE_NAME"), Value: "own"}}
	}
	if g.OneIn(3) {
		memory := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(Pick(g, "8Mi", "80Mi"))}
		c.Resources = corev1.ResourceRequirements{Requests: memory, Limits: Pick(g, nil, memory)}
	}
	if g.OneIn(4) {
		c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: Pick(g, "/", "/healthz"), Port: intstr.FromInt32(8000)}}}
	}
	for _, volume := range volumes {
		if g.OneIn(2) {
			continue
		}
		path := "/" + volume.Name
		switch volume.Name {
		case "shared-data":
			path = Pick(g, "/shared", "/shared/", "/elsewhere")
		case "data":
			path = Pick(g, "/data", "/shared/client-id.txt")
		}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: path, ReadOnly: g.OneIn(4)})
	}
	return c
}
