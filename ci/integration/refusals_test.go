package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// createWithKubectl creates a Pod as a user would, so that the test sees what the user sees. It may fail.
func (r *release) createWithKubectl(pod *corev1.Pod) testenv.Output {
	manifest := string(toJSON(r.t, pod))
	return r.Pipe(r.t.Context(), manifest, testenv.Kubectl, "create", "-n", r.name, "-f", "-")
}

func TestRefusalsReachTheUserByVersion(t *testing.T) {
	r := install(t, "")

	type refusedAgent struct {
		code        string
		annotations map[string]string
		spec        string
	}
	tests := []refusedAgent{
		{code: "host-network", spec: "hostNetwork: true"},
		{code: "windows-pod", spec: "os: {name: windows}"},
		{code: "container-name-conflict", spec: "containers: [{name: authbridge-proxy, image: app}]"},
		{code: "invalid-annotation", annotations: map[string]string{"kagenti.io/inbound-ports-exclude": "https"}},
		{
			// This is just under the API server's limit of 256 KiB, and leaves no room for ours.
			code:        "annotations-too-large",
			annotations: map[string]string{"large": strings.Repeat("x", 256*1024-10)},
		},
		{
			code: "port-conflict",
			spec: `
containers:
  - name: app
    image: app
    ports:
      - containerPort: 15124
`,
		},
		{
			code: "volume-conflict",
			spec: `
volumes:
  - {name: kagenti-cluster-issuer, emptyDir: {}}
containers:
  - name: app
    image: app
    volumeMounts:
      - {name: kagenti-cluster-issuer, mountPath: /x}
`,
		},
		{
			code:        "shared-data-read-only",
			annotations: map[string]string{credentialsSecretAnnotation: "credentials"},
			spec: `
volumes:
  - {name: shared-data, emptyDir: {}}
initContainers:
  - name: first
    image: app
    volumeMounts:
      - {name: shared-data, mountPath: /shared, readOnly: true}
`,
		},
	}

	// Older API servers drop Pod-level resources.
	const smallPodLimit = "resources: {limits: {memory: 16Mi}}"
	withPodLimit := r.admit(podWith("", smallPodLimit))
	if withPodLimit.Spec.Resources != nil {
		tests = append(tests, refusedAgent{code: "pod-resources-too-small", spec: smallPodLimit})
	}

	for _, test := range tests {
		r.subtest(test.code, func(t *testing.T) {
			pod := podWith(agentLabel, test.spec)
			pod.Annotations = test.annotations
			output := r.createWithKubectl(pod)
			assert.Regexp(t, `denied the request: \[`+test.code+`\] .+\. Fix: .+`, output.Stderr)
		})
	}

	r.subtest("in the events of a ReplicaSet", func(t *testing.T) {
		r.apply(deployment("refused", "hostNetwork: true"))
		aboutReplicaSets := metav1.ListOptions{FieldSelector: "involvedObject.kind=ReplicaSet"}
		eventually(t, func(t *assert.CollectT) {
			events, err := r.CoreV1().Events(r.name).List(r.t.Context(), aboutReplicaSets)
			require.NoError(t, err)
			require.NotEmpty(t, events.Items)
			message := events.Items[0].Message
			assert.Regexp(t, `\[host-network\] the Pod uses hostNetwork.* Fix: remove hostNetwork`, message)
		})
	})
}

// The Pod names its own token volume, so the server is called twice. The user must see the warning once.
func TestWarningsReachTheUser(t *testing.T) {
	r := install(t, "defaults: {profile: proxy-sidecar, auth: {mtls: permissive}}")

	output := r.createWithKubectl(podWith(agentLabel, "volumes: [{name: kube-api-access-by-hand}]"))

	require.NoError(t, output.Err)
	assert.Equal(t, 1, strings.Count(output.Stderr, "Warning: [default-service-account]"), output.Stderr)
}
