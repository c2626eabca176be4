//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const podStartTimeout = 2 * time.Minute

// namespace is a namespace of one test. It starts empty.
type namespace struct {
	cluster *testenv.Cluster
	t       testing.TB
	name    string
}

// newNamespace makes a namespace that lasts as long as the test. The labels may be nil.
func newNamespace(t testing.TB, cluster *testenv.Cluster, labels map[string]string) *namespace {
	t.Helper()
	n := &namespace{cluster: cluster, t: t, name: "e2e-" + utilrand.String(8)}
	require.NoError(t, cluster.CreateNamespace(t.Context(), n.name, labels))
	t.Cleanup(n.cleanUp)
	return n
}

// agents returns the namespace that a parallel release selects.
func (r *release) agents() *namespace {
	n := &namespace{cluster: r.Cluster, t: r.t, name: r.agentNamespace}
	r.t.Cleanup(n.logIfFailed)
	return n
}

func (n *namespace) logIfFailed() {
	if n.t.Failed() {
		n.t.Log(n.kubectl("get", "pods,events").Stdout)
		logs := n.kubectl("logs", "--selector=app", "--all-containers", "--prefix", "--ignore-errors", "--tail=30")
		n.t.Log(logs.Stdout)
	}
}

func (n *namespace) cleanUp() {
	n.logIfFailed()
	err := n.cluster.CoreV1().Namespaces().Delete(context.Background(), n.name, metav1.DeleteOptions{})
	assert.NoError(n.t, err)
}

func (n *namespace) kubectlCommand(args ...string) *exec.Cmd {
	args = append([]string{"--namespace=" + n.name}, args...)
	// The test's own context is cancelled before the cleanup runs.
	return n.cluster.Command(context.Background(), testenv.Kubectl, args...)
}

func (n *namespace) kubectl(args ...string) testenv.Output {
	return testenv.Run(n.kubectlCommand(args...))
}

func (n *namespace) apply(manifest string) {
	n.t.Helper()
	_, err := n.cluster.Apply(n.t.Context(), n.name, manifest)
	require.NoError(n.t, err)
}

// workload is a Deployment that runs one of the doubles' roles, and its Service.
type workload struct {
	name        string
	labels      map[string]string
	annotations map[string]string
	// replicas is 1 unless it is set.
	replicas int
	// args begin with the role.
	args []string
	// port has the name http.
	port int
	// earlierPorts are declared before it, as YAML on one line with a comma at its end.
	earlierPorts string
	// namedTargetPort makes the Service refer to that port by its name.
	namedTargetPort bool
	// containerFields are further fields of the container, as YAML on one line with a comma at its end.
	containerFields string
	volumes         []corev1.Volume
	// auth is spec.auth of an AgentRuntime, as YAML on one line. With it, the Pods have a ServiceAccount of their own.
	auth string
	// sharesProcesses lets the app's container see the proxy's process.
	sharesProcesses bool
}

// deployed is a workload whose Pod is ready.
type deployed struct {
	pod       corev1.Pod
	serviceIP string
	// url is the declared port, through the Service.
	url string
}

func (w workload) manifest() string {
	if w.auth == "" {
		return w.deployment() + w.service()
	}
	// The AgentRuntime comes last, as it does with Helm.
	return serviceAccount(w.name) + w.deployment() + w.service() + agentRuntime("apps/v1", "Deployment", w.name, w.auth)
}

func serviceAccount(name string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: ServiceAccount
metadata: {name: %s}
`, name)
}

// requireAuth is the annotation that keeps a Pod from starting without its AgentRuntime's auth.
const requireAuth = "kagenti.io/require-auth"

// agentRuntime gives the workload of that name a spec.auth, which is YAML on one line.
func agentRuntime(apiVersion, kind, name, auth string) string {
	return fmt.Sprintf(`---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: %[3]s}
spec:
  type: agent
  targetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}
  auth: %[4]s
`, apiVersion, kind, name, auth)
}

// deployment passes Pod Security restricted, unless its volumes do not.
func (w workload) deployment() string {
	labels := map[string]string{"app": w.name}
	maps.Copy(labels, w.labels)
	annotations := map[string]string{}
	maps.Copy(annotations, w.annotations)
	account := "default"
	if w.auth != "" {
		annotations[requireAuth] = "true"
		account = w.name
	}

	placeholders := strings.NewReplacer(
		"NAME", w.name,
		"REPLICAS", fmt.Sprint(max(w.replicas, 1)),
		"LABELS", flowYAML(labels),
		"ANNOTATIONS", flowYAML(annotations),
		"ACCOUNT", account,
		"VOLUMES", flowYAML(w.volumes),
		"IMAGE", testImage("app"),
		"ARGS", flowYAML(w.args),
		"CONTAINER_FIELDS", w.containerFields,
		"EARLIER_PORTS", w.earlierPorts,
		"DECLARED_PORT", fmt.Sprint(w.port),
		"SHARES_PROCESSES", fmt.Sprint(w.sharesProcesses),
	)
	return placeholders.Replace(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: REPLICAS
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: LABELS, annotations: ANNOTATIONS}
    spec:
      serviceAccountName: ACCOUNT
      volumes: VOLUMES
      shareProcessNamespace: SHARES_PROCESSES
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - {name: app, image: "IMAGE", args: ARGS, CONTAINER_FIELDS
           ports: [EARLIER_PORTS {name: http, containerPort: DECLARED_PORT}],
           securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`)
}

// service also lists the ports that must not answer, so that it is the Pod that keeps them closed.
func (w workload) service() string {
	targetPort := fmt.Sprint(w.port)
	if w.namedTargetPort {
		targetPort = "http"
	}
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[1]s}
  ports:
    - {name: http, port: %d, targetPort: %s}
    - {name: second, port: %d}
    - {name: excluded, port: %d}
    - {name: forward, port: %d}
    - {name: moved, port: %d}
`, w.name, w.port, targetPort, secondPort, excludedPort, forwardProxyPort, movedAppPort)
}

// flowYAML encodes strings or API objects, or a list or a map of them, on one line.
func flowYAML(value any) string {
	data, _ := json.Marshal(value) // These always encode.
	return string(data)
}

// await waits until the Pods of a workload that was applied are ready. Its Service may take a moment longer.
func (n *namespace) await(w workload) deployed {
	n.t.Helper()
	var pod corev1.Pod
	n.eventually(func(t *assert.CollectT) {
		pods := n.pods(t, w.name)
		require.Len(t, pods, max(w.replicas, 1))
		for _, pod = range pods {
			require.True(t, isReady(&pod), "Pod %s is not ready", pod.Name)
		}
	})
	serviceIP := n.serviceIP(w.name)
	return deployed{pod: pod, serviceIP: serviceIP, url: httpURL(serviceIP, w.port)}
}

// awaitPod waits until the Pod of that name is ready.
func (n *namespace) awaitPod(name string) corev1.Pod {
	n.t.Helper()
	var pod corev1.Pod
	n.eventually(func(t *assert.CollectT) {
		pod = n.pod(t, name)
		require.True(t, isReady(&pod), "Pod %s is not ready", name)
	})
	return pod
}

func (n *namespace) pod(t require.TestingT, name string) corev1.Pod {
	pod, err := n.cluster.CoreV1().Pods(n.name).Get(n.t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return *pod
}

func (n *namespace) pods(t require.TestingT, workloadName string) []corev1.Pod {
	options := metav1.ListOptions{LabelSelector: "app=" + workloadName}
	pods, err := n.cluster.CoreV1().Pods(n.name).List(n.t.Context(), options)
	require.NoError(t, err)
	return pods.Items
}

func (n *namespace) serviceIP(name string) string {
	n.t.Helper()
	service, err := n.cluster.CoreV1().Services(n.name).Get(n.t.Context(), name, metav1.GetOptions{})
	require.NoError(n.t, err)
	return service.Spec.ClusterIP
}

// runJob applies a manifest, and waits until its Job, which is named job, has completed.
func (n *namespace) runJob(manifest string) {
	n.t.Helper()
	n.apply(manifest)
	wait := n.kubectl("wait", "--for=condition=Complete", "--timeout="+podStartTimeout.String(), "job/job")
	require.NoError(n.t, wait.Err)
}

func (n *namespace) eventually(check func(*assert.CollectT)) {
	n.t.Helper()
	require.EventuallyWithT(n.t, check, podStartTimeout, 500*time.Millisecond)
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// callerIn makes requests from the app's container of a Pod.
func (n *namespace) callerIn(pod corev1.Pod) caller {
	return caller{double: func(args ...string) *exec.Cmd {
		execArgs := []string{"exec", "--stdin", pod.Name, "--container=app", "--", "/double"}
		return n.kubectlCommand(append(execArgs, args...)...)
	}}
}

func containerNamed(t *testing.T, pod *corev1.Pod, name string) corev1.Container {
	t.Helper()
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == name {
			return container
		}
	}
	require.FailNow(t, "the Pod lacks a container", name)
	return corev1.Container{}
}
