package changes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

var captures = []string{"iptables", "port"}

func injected(t *testing.T, capture string, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	admission, err := agents.New(agentstest.Cluster(t, "proxy: {capture: "+capture+"}"), "").AdmitPod(pod)
	require.NoError(t, err)
	require.Equal(t, inject.Injected, admission.Outcome, "%v", admission.Reasons)
	_, admitted, err := admission.Admitted()
	require.NoError(t, err)
	return admitted
}

func TestWithoutInjectionGivesProbesAndHooksBack(t *testing.T) {
	const manifest = `
metadata: {name: a, namespace: team1, labels: {kagenti.io/type: agent}}
spec:
  containers:
    - name: app
      ports: [{name: http, containerPort: 8000, protocol: TCP}]
      volumeMounts: [{name: data, mountPath: /data}]
      env: [{name: A, value: b}]
      startupProbe: {grpc: {port: 8000, service: agent}, periodSeconds: 3}
      readinessProbe: {tcpSocket: {port: 8000}}
      livenessProbe: {httpGet: {port: 8000, path: "/health?a=$(A)", scheme: HTTP, httpHeaders: [{name: X-A, value: b}]}}
      lifecycle:
        postStart: {exec: {command: [warm]}}
        preStop: {httpGet: {port: 8000, path: /drain, scheme: HTTP}}
    - name: other
      startupProbe: {grpc: {port: 7000, service: "", mode: TLS}}
      readinessProbe: {httpGet: {port: 7000, path: /, scheme: HTTPS}}
      livenessProbe: {httpGet: {port: 7001, path: /, scheme: HTTP, protocol: HTTP2}}
  volumes: [{name: data, emptyDir: {}}]`
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), pod))

	for _, capture := range captures {
		admitted := injected(t, capture, pod)
		require.NotEqual(t, pod.Spec.Containers[0].LivenessProbe, admitted.Spec.Containers[0].LivenessProbe)

		stripped := changes.WithoutInjection(admitted)
		assert.Empty(t, stripped.Spec.InitContainers, capture)
		assert.Equal(t, pod.Spec.Containers, stripped.Spec.Containers, capture)
		assert.Equal(t, pod.Spec.Volumes, stripped.Spec.Volumes, capture)
	}
}

func TestAMeshedPodWithoutInjectionIsInjectedAsBefore(t *testing.T) {
	for _, mesh := range agentstest.Meshes {
		for _, capture := range captures {
			t.Run(mesh+"/"+capture, func(t *testing.T) {
				pod := agentstest.MeshPod(t, mesh)
				admitted := injected(t, capture, pod)
				stripped := changes.WithoutInjection(admitted)
				assert.Equal(t, admitted.Spec, injected(t, capture, stripped).Spec)

				// A hook that went through Istio's agent comes back as a direct call.
				want := sidecar.MeshOf(pod).Agent().Probers
				delete(want, "/app-lifecycle/app/prestopz")
				assert.Equal(t, want, sidecar.MeshOf(stripped).Agent().Probers)
			})
		}
	}
}
