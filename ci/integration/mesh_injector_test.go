package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

const (
	istioSidecar = "istio-proxy"
	// istioProbersVariable has the probes and hooks that Istio has moved to its agent, by their new paths.
	istioProbersVariable = "ISTIO_KUBE_APP_PROBERS"
	istioAgentPort       = 15020
)

// istioProber is an entry of istioProbersVariable.
type istioProber struct {
	corev1.ProbeHandler
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// meshFixture is a Pod that a mesh has injected. Its only container that is not the mesh's is named app.
type meshFixture struct {
	*corev1.Pod
}

func readMeshFixture(t *testing.T, name string) meshFixture {
	t.Helper()
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(readFile(t, "server", "inject", "testdata", "meshes", name+".yaml")), &pod))
	return meshFixture{&pod}
}

// findContainer returns nil if the Pod has no container of that name.
func findContainer(pod *corev1.Pod, name string) *corev1.Container {
	for _, container := range sidecar.ContainersOf(pod) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// probesByIstioPath returns a container's probes, by the path to which Istio moves each.
func probesByIstioPath(container *corev1.Container) map[string]*corev1.Probe {
	probes := map[string]*corev1.Probe{}
	for name, probe := range map[string]*corev1.Probe{"startupz": container.StartupProbe, "readyz": container.ReadinessProbe, "livez": container.LivenessProbe} {
		if probe != nil {
			probes["/app-health/"+container.Name+"/"+name] = probe
		}
	}
	return probes
}

// httpPreStop returns a container's HTTP preStop hook or nil, and the path to which Istio moves it.
func httpPreStop(container *corev1.Container) (*corev1.HTTPGetAction, string) {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return nil, ""
	}
	return container.Lifecycle.PreStop.HTTPGet, "/app-lifecycle/" + container.Name + "/prestopz"
}

// istioProbersOf returns none for a Pod without Istio.
func istioProbersOf(t require.TestingT, pod *corev1.Pod) map[string]istioProber {
	var probers map[string]istioProber
	if value := envOf(pod, istioSidecar, istioProbersVariable); value != "" {
		require.NoError(t, json.Unmarshal([]byte(value), &probers))
	}
	return probers
}

// withoutMesh returns the Pod as its user wrote it.
func (f meshFixture) withoutMesh(t *testing.T) *corev1.Pod {
	app := findContainer(f.Pod, "app").DeepCopy()
	probers := istioProbersOf(t, f.Pod)
	for path, probe := range probesByIstioPath(app) {
		if original, moved := probers[path]; moved {
			probe.ProbeHandler = original.ProbeHandler
		}
	}
	if hook, path := httpPreStop(app); hook != nil {
		*hook = *probers[path].HTTPGet
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: f.Name, Labels: f.Labels, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{*app}},
	}
}

// inject returns the JSON patch that adds the fixture's mesh to a Pod, with its containers where its injector puts them.
func (f meshFixture) inject(t *testing.T, pod *corev1.Pod) string {
	mesh := f.DeepCopy()
	spec := &pod.Spec
	hasNativeSidecar := len(mesh.Spec.Containers) == 1
	if hasNativeSidecar || mesh.Spec.InitContainers[0].Name == "istio-validation" {
		spec.InitContainers = slices.Concat(mesh.Spec.InitContainers, spec.InitContainers)
	} else {
		spec.InitContainers = slices.Concat(spec.InitContainers, mesh.Spec.InitContainers)
	}
	app := slices.IndexFunc(mesh.Spec.Containers, func(c corev1.Container) bool { return c.Name == "app" })
	spec.Containers = slices.Concat(mesh.Spec.Containers[:app], spec.Containers, mesh.Spec.Containers[app+1:])
	spec.Volumes = append(spec.Volumes, mesh.Spec.Volumes...)

	if sidecar := findContainer(pod, istioSidecar); sidecar != nil {
		variable := slices.IndexFunc(sidecar.Env, func(v corev1.EnvVar) bool { return v.Name == istioProbersVariable })
		sidecar.Env[variable].Value = string(toJSON(t, moveCallsToIstioAgent(pod)))
	}

	operations := []string{fmt.Sprintf(`{"op": "replace", "path": "/spec", "value": %s}`, toJSON(t, spec))}
	for key, value := range mesh.Annotations {
		path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
		operations = append(operations, fmt.Sprintf(`{"op": "add", "path": %q, "value": %s}`, path, toJSON(t, value)))
	}
	return "[" + strings.Join(operations, ",") + "]"
}

// moveCallsToIstioAgent rewrites the probes and hooks of every container but Istio's own, and returns the originals.
func moveCallsToIstioAgent(pod *corev1.Pod) map[string]istioProber {
	probers := map[string]istioProber{}
	for _, container := range sidecar.ContainersOf(pod) {
		if container.Name == istioSidecar {
			continue
		}
		for path, probe := range probesByIstioPath(container) {
			if probe.Exec != nil {
				continue
			}
			if probe.HTTPGet != nil {
				probe.HTTPGet.Port = numberedPort(container, probe.HTTPGet.Port)
			}
			probers[path] = istioProber{probe.ProbeHandler, probe.TimeoutSeconds}
			probe.ProbeHandler = corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(istioAgentPort)}}
		}
		if hook, path := httpPreStop(container); hook != nil {
			probers[path] = istioProber{ProbeHandler: corev1.ProbeHandler{HTTPGet: hook.DeepCopy()}}
			hook.Path = path
			hook.Port = intstr.FromInt32(istioAgentPort)
		}
	}
	return probers
}

func numberedPort(container *corev1.Container, port intstr.IntOrString) intstr.IntOrString {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return intstr.FromInt32(declared.ContainerPort)
		}
	}
	return port
}
