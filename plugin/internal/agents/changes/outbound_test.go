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
)

func TestTheCompanysProxyComesBackAndIsNoChange(t *testing.T) {
	const manifest = `
metadata: {name: a, namespace: team1, labels: {kagenti.io/type: agent}}
spec:
  containers:
    - name: app
      ports: [{containerPort: 8000}]
      envFrom: [{configMapRef: {name: settings}}]
      env:
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: proxy, key: password}}}
        - {name: HTTP_PROXY, value: "http://me:$(PASSWORD)@corp.example:3128"}
        - {name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: proxy, key: url}}}
        - {name: NO_PROXY, value: .svc}`
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), pod))
	admit := func(config string, pod *corev1.Pod) *corev1.Pod {
		admission, err := agents.New(agentstest.Cluster(t, config), "").AdmitPod(pod)
		require.NoError(t, err)
		_, admitted, err := admission.Admitted()
		require.NoError(t, err)
		return admitted
	}
	const routes = "auth: {routes: [{host: tool, targetAudience: team1/tool}]}"
	routed := admit(routes, pod)
	require.Contains(t, routed.Spec.Containers[0].Env, corev1.EnvVar{Name: "HTTP_PROXY", Value: "http://127.0.0.1:15123"})
	direct := admit("", pod)

	for _, admitted := range []*corev1.Pod{routed, direct} {
		stripped := changes.WithoutInjection(admitted)
		assert.Equal(t, pod.Spec.Containers[0].EnvFrom, stripped.Spec.Containers[0].EnvFrom)
		assert.ElementsMatch(t, pod.Spec.Containers[0].Env, stripped.Spec.Containers[0].Env)
		assert.Empty(t, stripped.Spec.Volumes)
	}

	assert.Empty(t, changes.Between(routed, changes.Next{Submitted: pod, Admitted: routed}))
	for old, next := range map[*corev1.Pod]*corev1.Pod{direct: routed, routed: direct} {
		found := changes.Between(old, changes.Next{Submitted: pod, Admitted: next})
		assert.NotEmpty(t, found)
		for _, change := range found {
			assert.Regexp(t, "^proxy configuration (routes|outbound)", change.Name)
		}
	}
}

func TestANativeSidecarOfTheAppLosesOurVariablesToo(t *testing.T) {
	s := agentstest.Cluster(t, "auth: {routes: [{host: tool, targetAudience: team1/tool}]}",
		agentstest.Agent{PodSpec: "initContainers: [{name: helper, restartPolicy: Always}]"})
	helper := s.Pods[0].Spec.InitContainers[2]
	require.Equal(t, "helper", helper.Name)
	require.NotEmpty(t, helper.Env)

	assert.Equal(t, s.Workloads[0].Pod.Spec.InitContainers, changes.WithoutInjection(s.Pods[0]).Spec.InitContainers)
}
