package agentstest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Meshes names the engine's Pods in the shape of Istio's and Linkerd's injectors.
var Meshes = []string{"istio-native", "istio-first", "istio-cni-last", "linkerd-native", "linkerd-cni-first"}

// MeshPod reads one of Meshes.
func MeshPod(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(thisFile), "..", "..", "..", "..", "server", "inject", "testdata", "meshes", name+".yaml"))
	require.NoError(t, err)
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict(text, pod))
	pod.Namespace = "team1"
	return pod
}

// MeshedCluster is Cluster for one Deployment whose Pod is one of Meshes, and whose template has no mesh.
func MeshedCluster(t *testing.T, config, name string) *cluster.Snapshot {
	t.Helper()
	return ClusterWith(t, config, MeshPod(t, name))
}

// ClusterWith is MeshedCluster for a MeshPod that the test has edited.
func ClusterWith(t *testing.T, config string, meshed *corev1.Pod) *cluster.Snapshot {
	t.Helper()
	s := Running(t, config, deploymentOf(t, meshed))
	s.Workloads = Running(t, config, deploymentOf(t, withoutMesh(meshed))).Workloads
	return s
}

func deploymentOf(t *testing.T, pod *corev1.Pod) string {
	template, err := json.Marshal(corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	require.NoError(t, err)
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1}, spec: {template: " + string(template) + "}}"
}

func withoutMesh(meshed *corev1.Pod) *corev1.Pod {
	mesh := sidecar.MeshOf(meshed)
	isMeshs := func(container corev1.Container) bool { return mesh.Owns(container.Name) }
	pod := meshed.DeepCopy()
	pod.Annotations = nil
	pod.Spec.Volumes = nil
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isMeshs)
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isMeshs)

	app := &pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{app.StartupProbe, app.ReadinessProbe, app.LivenessProbe} {
		if probe != nil && probe.HTTPGet != nil && probe.HTTPGet.Port.IntVal == mesh.Agent().Port && mesh.Agent().Port != 0 {
			probe.ProbeHandler = mesh.Agent().Probers[probe.HTTPGet.Path].ProbeHandler
		}
	}
	if app.Lifecycle != nil && mesh.Agent().Port != 0 {
		hook := app.Lifecycle.PreStop
		hook.HTTPGet = mesh.Agent().Probers[hook.HTTPGet.Path].HTTPGet
	}
	return pod
}

// AddMeshLate gives an admitted Pod the proxy of one of Meshes, of which its redirect then knows nothing.
func AddMeshLate(t *testing.T, pod *corev1.Pod, name string) {
	t.Helper()
	meshed := MeshPod(t, name)
	for _, container := range slices.Concat(meshed.Spec.InitContainers, meshed.Spec.Containers) {
		if container.Name == sidecar.MeshOf(meshed).Proxy.Name {
			container.RestartPolicy = nil
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
}
