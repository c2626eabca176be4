package integration

import (
	"slices"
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

// Under capture: port the app's declaration moves to the proxy, and the kubelet maps no hostPort of a native sidecar.
func TestAHostPortStaysWhereTheKubeletMapsItOrIsRefused(t *testing.T) {
	r := install(t, "")
	agent := func(capture, native string) *corev1.Pod {
		pod := podWith(agentLabel, `
containers:
  - name: app
    image: app
    ports: [{name: web, containerPort: 8080, hostPort: 28080}]
    livenessProbe: {httpGet: {path: /alive, port: web}}
    lifecycle: {preStop: {httpGet: {path: /drain, port: web}}}
`)
		pod.Annotations = map[string]string{"kagenti.io/capture": capture, "kagenti.io/native-sidecars": native}
		return pod
	}

	refused := agent("port", "true")
	const refusal = `\[port-conflict\] .*hostPort 28080`
	assert.Regexp(t, refusal, r.createWithKubectl(refused).Stderr)
	r.assertPreviewRefuses(string(toJSON(t, refused)), refusal)

	// These are the two fixes that the message gives.
	for holder, pod := range map[string]*corev1.Pod{"app": agent("iptables", "true"), "authbridge-proxy": agent("port", "false")} {
		admitted := r.admit(pod)
		index := slices.IndexFunc(admitted.Spec.Containers, func(c corev1.Container) bool { return c.Name == holder })
		require.NotEqual(t, -1, index, "%s is not an ordinary container", holder)
		want := corev1.ContainerPort{Name: "web", ContainerPort: 8080, HostPort: 28080, Protocol: corev1.ProtocolTCP}
		assert.Contains(t, admitted.Spec.Containers[index].Ports, want, holder)
		assert.Equal(t, "/probes/app/liveness", admitted.Spec.Containers[0].LivenessProbe.HTTPGet.Path, holder)
		assert.NotNil(t, admitted.Spec.Containers[0].Lifecycle.PreStop.Exec, holder)
	}
}

// A Knative Service's template shows nothing of the sidecar and the ports that its Pods get.
func TestKnativeIsRefusedAlikeByPreviewAndTheAPIServer(t *testing.T) {
	r := install(t, "")
	const service = `
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: planner}
spec:
  template:
    metadata:
      labels: {kagenti.io/type: agent}
    spec:
      containers:
        - {image: planner, ports: [{containerPort: 8000}]}
`
	pod := podWith(agentLabel+", serving.knative.dev/revision: planner-00003", `
containers:
  - name: user-container
    image: planner
    ports: [{name: user-port, containerPort: 8000}]
    lifecycle: {preStop: {httpGet: {path: /wait-for-drain, port: 8022}}}
  - name: queue-proxy
    image: queue
    ports: [{containerPort: 8012}, {containerPort: 8022}, {containerPort: 9091}]
    readinessProbe: {httpGet: {port: 8012}}
`)

	const refusal = `\[knative-pod\] .*without a token`
	denial := r.createWithKubectl(pod).Stderr
	assert.Regexp(t, refusal, denial)
	assert.NotContains(t, denial, "9091", "its ports are not the cause")
	r.assertPreviewRefuses(service, refusal)
	r.assertPreviewRefuses(string(toJSON(t, pod)), refusal)

	// The message offers to run it without the proxy.
	pod.Labels["kagenti.io/envoy-proxy-inject"] = "false"
	assert.Equal(t, formNone, proxyFormOf(r.admit(pod)))
}

func (r *release) assertPreviewRefuses(manifest, pattern string) {
	r.t.Helper()
	output := preview(r.t, r.Cluster, manifest)
	assert.Equal(r.t, 1, output.ExitCode)
	assert.Regexp(r.t, pattern, strings.Join(strings.Fields(output.Stdout+output.Stderr), " "))
}
