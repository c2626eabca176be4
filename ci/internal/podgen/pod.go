package podgen

import (
	"fmt"
	"slices"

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
