package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The tests in this file are about Pods with the sidecars of classic, a profile that earlier versions had.

func classicPod(t *testing.T) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	manifest := readFile(t, "ci", "integration", "testdata", "classic-pod.yaml")
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), &pod))
	return &pod
}

func TestANewPodWithRetiredSidecarsIsRefused(t *testing.T) {
	r := install(t, "")
	r.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: weather}}")

	tests := []struct {
		name string
		pod  *corev1.Pod
		// wantCause is a regular expression.
		wantCause string
	}{
		{
			name:      "restored from a backup",
			pod:       classicPod(t),
			wantCause: "spiffe-helper|kagenti-client-registration|proxy-init|envoy-proxy",
		},
		{
			name: "a foreign proxy-init",
			pod: podWith(agentLabel, `
initContainers:
  - name: proxy-init
    image: foreign
    env: [{name: PROXY_PORT, value: "4143"}, {name: PROXY_UID, value: "2102"}]
`),
			wantCause: "proxy-init",
		},
	}
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			output := r.createWithKubectl(test.pod)

			require.Error(t, output.Err)
			assert.Regexp(t, `denied the request: \[retired-sidecars\] .*(`+test.wantCause+`).*\. Fix: .+`, output.Stderr)
		})
	}
}

// deployClassicAgent creates the Deployment weather while a stand-in for the earlier server injects its Pod.
func (r *release) deployClassicAgent() {
	r.t.Helper()
	classic := classicPod(r.t)
	patch := toJSON(r.t, []map[string]any{
		{"op": "add", "path": "/metadata/annotations", "value": classic.Annotations},
		{"op": "add", "path": "/spec/initContainers", "value": classic.Spec.InitContainers},
		{"op": "add", "path": "/spec/volumes", "value": classic.Spec.Volumes},
	})
	r.apply(thirdPartyWebhook{
		name:          "earlier",
		clientConfig:  trustedWebhook(r.t, func(*corev1.Pod) string { return string(patch) }),
		onlyNamespace: r.name,
		rules:         rulesForPods,
	}.mutating())
	// The patch replaces the list of volumes, so the Pods must have none of their own.
	const noToken = "automountServiceAccountToken: false"
	r.eventually(podWith(agentLabel, noToken), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Contains(t, initNames(pod), "envoy-proxy")
	})

	r.apply(deployment("weather", noToken))
	require.Equal(r.t, initNames(classic), initNames(&r.pods("app=weather", 1)[0]))
	r.deleteWebhookConfigurations()
}

func TestARunningClassicPodIsOutdatedUntilItIsRestarted(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.deployClassicAgent()
	r.up("")
	r.eventually(agentPod(), hasDefaultSidecars)
	r.pretendPodsAreReady()

	before, output := r.status(t, "--require=full")
	assert.Equal(t, 1, output.ExitCode)
	assert.Equal(t, map[string]string{"weather": "unknown retired-sidecars"}, before.Protections())
	assert.Equal(t, new(1), before.Workloads[0].Outdated)
	assert.Contains(t, before.Changes()[r.name+"/weather"], "profile: classic -> builtin")
	r.awaitFinding("doctor", fault{code: "pods-outdated", severity: "warning", mentions: "retired sidecars"})

	require.NoError(t, r.restart("--yes").Err)

	pods := r.pods("app=weather", 1)
	require.Len(t, pods, 1)
	assert.Equal(t, defaultSidecars, initNames(&pods[0]))
	after, output := r.status(t, "--require=full")
	assert.Zero(t, output.ExitCode)
	assert.Equal(t, map[string]string{"weather": "full"}, after.Protections())
	assert.Empty(t, after.Changes())
}
