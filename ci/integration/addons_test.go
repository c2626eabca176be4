package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestTheAddonExamples(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.up(strings.ReplaceAll(readFile(t, "docs", "examples", "addons.yaml"), "team1", r.name))
	pod := r.admit(podWith(agentLabel+", example.com/model: local", ""))
	require.Equal(t, []string{"spiffe-helper", "proxy-init", "envoy-proxy", "model-server", "collector"}, initNames(pod))
	server, app := pod.Spec.InitContainers[3], pod.Spec.Containers[0]
	assert.Equal(t, "1", server.Resources.Limits.Name("nvidia.com/gpu", "").String())
	assert.Equal(t, "/models", server.VolumeMounts[0].MountPath)
	assert.Equal(t, "0", envOf(pod, "model-server", "CUDA_VISIBLE_DEVICES"))
	assert.Equal(t, "true", pod.Spec.NodeSelector["nvidia.com/gpu.present"])
	assert.Equal(t, "8080,4317", envOf(pod, "proxy-init", "OUTBOUND_PORTS_EXCLUDE"))
	assert.Equal(t, "512Mi", app.Resources.Limits.Memory().String())
	assert.Len(t, app.Resources.Limits, 1)

	assert.Equal(t, []string{"collector"}, initNames(r.admit(podWith("kagenti.io/type: tool", ""))))
}

func TestReinvocation(t *testing.T) {
	t.Parallel()
	// Kubernetes 1.29 has admission policies behind a gate.
	var gates []string
	policyVersion := "v1"
	if before130(t) {
		gates, policyVersion = []string{"--feature-gates=ValidatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"}, "v1beta1"
	}
	const values = `{defaults: {trace: {endpoint: collector}, mirror: {registry: mirror.example, scope: pod},
		addons: [{name: limits, selector: {}, defaultResources: {limits: {memory: 64Mi}}}]}, webhook: {reinvocationPolicy: %s}}`
	r := newRelease(t, ownPlane(t, gates...)).up(fmt.Sprintf(values, "Never"))

	calls := make(chan string, 1000)
	other := trustedWebhook(t, func(pod *corev1.Pod) string {
		if calls <- pod.Name; len(pod.Spec.Containers) > 1 {
			return ""
		}
		return `[{"op":"add","path":"/spec/containers/-","value":{"name":"late","image":"late","volumeMounts":[{"name":"shared-data","mountPath":"/shared"}]}}]`
	})
	r.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/%s, kind: ValidatingAdmissionPolicy, metadata: {name: limits}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]},
  validations: [{expression: "object.spec.containers.all(c, has(c.resources.limits))", message: a container has no limit}]}}
---
{apiVersion: admissionregistration.k8s.io/%[1]s, kind: ValidatingAdmissionPolicyBinding, metadata: {name: limits}, spec: {policyName: limits, validationActions: [Deny]}}`, policyVersion))

	attempts := 0
	for _, row := range []struct {
		ours, theirs         string
		ourCalls, theirCalls int
	}{{"Never", "Never", 1, 1}, {"IfNeeded", "Never", 2, 1}, {"IfNeeded", "IfNeeded", 2, 2}} {
		require.NoError(t, r.upgrade(fmt.Sprintf(values, row.ours)).Err)
		r.apply(configuration("Mutating", "zz-other", other+", reinvocationPolicy: "+row.theirs+", "+only(r.name)+rules("", "pods")))

		// Each attempt has its own name, until the API server has loaded the row's configuration.
		eventually(t, func(t *assert.CollectT) {
			pod := podWith(agentLabel, "automountServiceAccountToken: false")
			attempts++
			pod.Name = fmt.Sprint("attempt-", attempts)
			pod.Annotations = map[string]string{"kagenti.io/keycloak-client-credentials-secret-name": "client"}
			admitted, err := r.dryRun(pod)
			theirCalls := 0
			for len(calls) > 0 {
				if <-calls == pod.Name {
					theirCalls++
				}
			}
			assert.Equal(t, row.theirCalls, theirCalls)
			assert.Equal(t, row.ourCalls, strings.Count(r.server.Log(), `"pod":"`+pod.Name+`"`))
			if row.ours == "Never" {
				require.ErrorContains(t, err, "a container has no limit")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, defaultSidecars, initNames(admitted))
			require.Len(t, admitted.Spec.Containers, 2)
			for _, c := range admitted.Spec.Containers {
				assert.Equal(t, "64Mi", c.Resources.Limits.Memory().String())
				assert.Equal(t, "mirror.example/docker.io/library/"+c.Name, c.Image)
				assert.Equal(t, "collector", envOf(admitted, c.Name, "OTEL_EXPORTER_OTLP_ENDPOINT"))
			}
			assert.Len(t, admitted.Spec.Containers[1].VolumeMounts, 3, "shared-data and the two credentials")
		})

		findings, _, err := r.Kagenti(t.Context(), testenv.Helm4, "audit")
		require.NoError(t, err)
		assert.Equal(t, row.ours == "Never", len(findings.With("reinvocation-never")) == 1, row)
	}
}
