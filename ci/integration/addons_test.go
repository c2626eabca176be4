package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestTheAddonExamples(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	example := readFile(t, "docs", "examples", "addons.yaml")
	r.up(strings.ReplaceAll(example, "team1", r.name))

	r.subtest("an agent with a local model", func(t *testing.T) {
		pod := r.admit(podWith(agentLabel+", example.com/model: local", ""))
		wantSidecars := []string{"proxy-init", "authbridge-proxy", "model-server", "collector"}
		require.Equal(t, wantSidecars, initNames(pod))
		assert.Equal(t, "true", pod.Spec.NodeSelector["nvidia.com/gpu.present"])

		modelServer := pod.Spec.InitContainers[2]
		assert.Equal(t, "1", modelServer.Resources.Limits.Name("nvidia.com/gpu", "").String())
		assert.Equal(t, "/models", modelServer.VolumeMounts[0].MountPath)
		assert.Equal(t, "0", envOf(pod, "model-server", "CUDA_VISIBLE_DEVICES"))

		app := pod.Spec.Containers[0]
		assert.Equal(t, "512Mi", app.Resources.Limits.Memory().String())
		assert.Len(t, app.Resources.Limits, 1)
	})
	r.subtest("a tool", func(t *testing.T) {
		pod := r.admit(podWith(toolTypeLabel, ""))
		assert.Equal(t, []string{"proxy-init", "authbridge-proxy", "collector"}, initNames(pod))
	})
}

// reinvocationValues change every container in three ways. They take our reinvocationPolicy.
const reinvocationValues = `
defaults:
  trace:
    endpoint: collector
  mirror:
    registry: mirror.example
    scope: pod
  addons:
    - name: limits
      selector: {}
      defaultResources:
        limits: {memory: 64Mi}
webhook:
  reinvocationPolicy: %s
`

// policyDemandingLimits denies a Pod that has a container without limits.
const policyDemandingLimits = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: limits
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  validations:
    - expression: object.spec.containers.all(c, has(c.resources.limits))
      message: a container has no limit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: limits
spec:
  policyName: limits
  validationActions: [Deny]
`

// containerAppender is a webhook that adds a second container to a Pod, and counts its calls by Pod name.
type containerAppender struct {
	mutex sync.Mutex
	calls map[string]int
}

// patch is the webhook's answer for a Pod.
func (a *containerAppender) patch(pod *corev1.Pod) string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.calls[pod.Name]++
	if len(pod.Spec.Containers) > 1 {
		return ""
	}
	return `[{
		"op": "add",
		"path": "/spec/containers/-",
		"value": {"name": "late", "image": "late", "volumeMounts": [{"name": "shared-data", "mountPath": "/shared"}]}
	}]`
}

// callsFor returns how often the API server has called the webhook for a Pod.
func (a *containerAppender) callsFor(podName string) int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.calls[podName]
}

// A webhook that runs after ours appends a container, and a policy demands limits of every container.
// The Pod is admitted only if the API server calls us again, so that the add-on reaches that container.
func TestReinvocation(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.up(fmt.Sprintf(reinvocationValues, "Never"))
	r.apply(policyDemandingLimits)

	appender := &containerAppender{calls: map[string]int{}}
	appenderClientConfig := trustedWebhook(t, appender.patch)

	tests := []struct {
		ourPolicy         string
		theirPolicy       string
		wantOurCalls      int
		wantTheirCalls    int
		wantDenied        bool
		wantAuditFindings int
	}{
		{
			ourPolicy:         "Never",
			theirPolicy:       "Never",
			wantOurCalls:      1,
			wantTheirCalls:    1,
			wantDenied:        true,
			wantAuditFindings: 1,
		},
		{ourPolicy: "IfNeeded", theirPolicy: "Never", wantOurCalls: 2, wantTheirCalls: 1},
		{ourPolicy: "IfNeeded", theirPolicy: "IfNeeded", wantOurCalls: 2, wantTheirCalls: 2},
	}
	for _, test := range tests {
		r.subtest(fmt.Sprintf("ours %s and theirs %s", test.ourPolicy, test.theirPolicy), func(t *testing.T) {
			r.mustUpgrade(fmt.Sprintf(reinvocationValues, test.ourPolicy))
			r.apply(thirdPartyWebhook{
				name:          "zz-other",
				clientConfig:  appenderClientConfig,
				onlyNamespace: r.name,
				rules:         rulesForPods,
				extraFields:   []string{"reinvocationPolicy: " + test.theirPolicy},
			}.mutating())

			// The API server takes a moment to load the configurations.
			eventually(t, func(t *assert.CollectT) {
				pod := podForCountingCalls()
				admitted, err := r.dryRun(pod)

				ourCalls := strings.Count(r.server.Log(), `"pod":"`+pod.Name+`"`)
				assert.Equal(t, test.wantOurCalls, ourCalls)
				assert.Equal(t, test.wantTheirCalls, appender.callsFor(pod.Name))
				if test.wantDenied {
					require.ErrorContains(t, err, "a container has no limit")
					return
				}
				require.NoError(t, err)
				assertBothContainersAreConfigured(t, admitted)
			})

			findings, _ := kagenti(t, r.Cluster, "audit")
			assert.Len(t, findings.With("reinvocation-never"), test.wantAuditFindings)
		})
	}
}

// podForCountingCalls returns an agent with a name of its own. It has no ServiceAccount token, since mounting
// one into the sidecars would cause a second call by itself.
func podForCountingCalls() *corev1.Pod {
	pod := podWith(agentLabel, "automountServiceAccountToken: false")
	pod.Name = uniqueObjectName("attempt")
	pod.Annotations = map[string]string{credentialsSecretAnnotation: "client"}
	pod.Spec.Volumes = []corev1.Volume{{Name: "shared-data"}}
	return pod
}

// assertBothContainersAreConfigured checks that reinvocationValues reached the app and the appended container.
func assertBothContainersAreConfigured(t *assert.CollectT, pod *corev1.Pod) {
	assert.Equal(t, defaultSidecars, initNames(pod))
	require.Len(t, pod.Spec.Containers, 2)
	for _, container := range pod.Spec.Containers {
		assert.Equal(t, "64Mi", container.Resources.Limits.Memory().String())
		assert.Equal(t, "mirror.example/docker.io/library/"+container.Name, container.Image)
		assert.Equal(t, "collector", envOf(pod, container.Name, "OTEL_EXPORTER_OTLP_ENDPOINT"))
	}
	assert.Len(t, pod.Spec.Containers[1].VolumeMounts, 3, "shared-data and the two credentials")
}
