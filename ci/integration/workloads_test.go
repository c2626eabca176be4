package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// createWorkloadOfEachKind creates workloads that are all named x. The app label of each one's Pod is its kind
// in lower case.
func (r *release) createWorkloadOfEachKind() {
	r.t.Helper()
	r.apply(appsWorkload("Deployment", "x", "deployment", ""))
	r.apply(appsWorkload("StatefulSet", "x", "statefulset", ""))

	// A DaemonSet makes Pods only if there is a Node.
	r.apply(fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata:
  name: %s
`, r.name))
	r.apply(appsWorkload("DaemonSet", "x", "daemonset", "tolerations: [{operator: Exists}]"))

	r.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: x
spec:
  template: %s
`, template("job", "restartPolicy: Never")))

	r.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: CronJob
metadata:
  name: x
spec:
  schedule: "@yearly"
  jobTemplate:
    spec: {template: %s}
`, template("cronjob", "restartPolicy: Never")))
	r.kubectl("create", "job", "x-run", "--from=cronjob/x")

	barePod := podWith(agentLabel+", app: pod", "")
	barePod.Name = "x"
	r.createPod(barePod)

	// The Sandbox kind has no controller here, so the test creates its Pod.
	r.apply(schemalessCRD("agents.example.org", "Sandbox", "sandboxes"))
	sandbox := r.applyWhenServed(`
apiVersion: agents.example.org/v1
kind: Sandbox
metadata:
  name: x
`)[0]
	sandboxPod := podWith(agentLabel+", app: sandbox", "")
	sandboxPod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(sandbox, sandbox.GroupVersionKind())}
	r.createPod(sandboxPod)
}

// The workloads have the same name, so only its kind tells which AgentRuntime is a workload's own.
func TestEachKindGetsItsOwnAgentRuntime(t *testing.T) {
	r := install(t, `
defaults:
  trace:
    endpoint: http://default
    protocol: grpc
`)
	r.apply(agentRuntime("deployment", "apps/v1", "Deployment", "x"))
	r.apply(agentRuntime("statefulset", "apps/v1", "StatefulSet", "x"))
	r.apply(agentRuntime("daemonset", "apps/v1", "DaemonSet", "x"))
	r.apply(agentRuntime("job", "batch/v1", "Job", "x"))
	r.apply(agentRuntime("cronjob", "batch/v1", "CronJob", "x"))
	r.apply(agentRuntime("pod", "v1", "Pod", "x"))
	// The version in a targetRef is ignored.
	r.apply(agentRuntime("sandbox", "agents.example.org/v1beta9", "Sandbox", "x"))
	// Neither of these matches the StatefulSet named none.
	r.apply(agentRuntime("wrong-kind", "apps/v1", "Deployment", "none"))
	r.apply(agentRuntime("wrong-group", "other.example.org/v1", "StatefulSet", "none"))
	r.awaitRuntimes()

	r.createWorkloadOfEachKind()
	r.apply(appsWorkload("StatefulSet", "none", "default", ""))

	tests := []struct {
		// app is the Pod's app label, and also the host of the trace endpoint that the Pod must get.
		app              string
		wantWorkload     string
		wantSamplingRate string
	}{
		{app: "deployment", wantWorkload: "Deployment/x", wantSamplingRate: "1"},
		{app: "statefulset", wantWorkload: "StatefulSet/x", wantSamplingRate: "1"},
		{app: "daemonset", wantWorkload: "DaemonSet/x", wantSamplingRate: "1"},
		{app: "job", wantWorkload: "Job/x", wantSamplingRate: "1"},
		{app: "cronjob", wantWorkload: "CronJob/x", wantSamplingRate: "1"},
		{app: "sandbox", wantWorkload: "Sandbox/x", wantSamplingRate: "1"},
		{app: "pod", wantWorkload: "Pod/x", wantSamplingRate: "1"},
		{app: "default", wantWorkload: "StatefulSet/none", wantSamplingRate: ""},
	}
	for _, test := range tests {
		r.subtest(test.app, func(t *testing.T) {
			pod := &r.pods("app="+test.app, 1)[0]
			assert.Equal(t, test.wantWorkload, statusOf(t, pod).Workload)
			assert.Equal(t, "http://"+test.app, envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
			assert.Equal(t, test.wantSamplingRate, envOf(pod, "app", "OTEL_TRACES_SAMPLER_ARG"))
			assert.Equal(t, "grpc", envOf(pod, "app", "OTEL_EXPORTER_OTLP_PROTOCOL"), "no AgentRuntime sets it")
		})
	}
}

// Spark's driver is a Pod that creates the executors' Pods, and is their controller.
func TestAPodOwnedByAPodGetsItsOwnersAgentRuntime(t *testing.T) {
	r := install(t, "")
	r.apply(agentRuntime("of-the-job", "batch/v1", "Job", "pi"))
	r.apply(agentRuntime("of-the-bare-pod", "v1", "Pod", "probe"))
	r.awaitRuntimes()
	r.apply("{apiVersion: batch/v1, kind: Job, metadata: {name: pi}, spec: {template: " +
		template("driver", "restartPolicy: Never") + "}}")

	tests := []struct {
		driver           *corev1.Pod
		wantWorkload     string
		wantAgentRuntime string
	}{
		{driver: &r.pods("app=driver", 1)[0], wantWorkload: "Job/pi", wantAgentRuntime: "of-the-job"},
		{driver: r.createPod(agentPod()), wantWorkload: "Pod/probe", wantAgentRuntime: "of-the-bare-pod"},
	}
	for _, test := range tests {
		r.subtest(test.wantAgentRuntime, func(t *testing.T) {
			executor := agentPod()
			executor.Name = "executor"
			controller := metav1.NewControllerRef(test.driver, corev1.SchemeGroupVersion.WithKind("Pod"))
			executor.OwnerReferences = []metav1.OwnerReference{*controller}

			admitted := r.admit(executor)

			status := statusOf(t, admitted)
			assert.Equal(t, test.wantWorkload, status.Workload)
			assert.Equal(t, test.wantAgentRuntime, status.AgentRuntime)
			assert.Empty(t, status.Warnings)
			assert.Equal(t, "http://"+test.wantAgentRuntime, envOf(admitted, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
		})
	}
}

// awaitPodOfNewRevision waits for a Pod of the app whose pod-template-hash is none of the earlier ones.
func (r *release) awaitPodOfNewRevision(app string, earlierHashes []string) *corev1.Pod {
	r.t.Helper()
	isNew := func(pod corev1.Pod) bool {
		return !slices.Contains(earlierHashes, pod.Labels["pod-template-hash"])
	}
	var found *corev1.Pod
	eventually(r.t, func(t *assert.CollectT) {
		pods := r.pods("app="+app, 1)
		index := slices.IndexFunc(pods, isNew)
		require.GreaterOrEqual(t, index, 0)
		found = &pods[index]
	})
	return found
}

// A GitOps tool must see no drift, and callers must not need a new audience with each revision.
func TestRolloutsLeaveTheWorkloadAndTheAudienceAlone(t *testing.T) {
	r := install(t, "")
	var hashes []string
	for revision := 1; revision <= 3; revision++ {
		manifest := deployment("weather", fmt.Sprint("terminationGracePeriodSeconds: ", revision))
		r.apply(manifest)
		pod := r.awaitPodOfNewRevision("weather", hashes)
		hashes = append(hashes, pod.Labels["pod-template-hash"])

		assert.Equal(t, []string{r.name + "/weather"}, proxyConfigOf(t, pod).Audiences)
		assert.NotContains(t, r.kubectl("get", "deployments,replicasets", "-o", "yaml"), "authbridge")

		diff := r.Pipe(t.Context(), manifest, testenv.Kubectl,
			"diff", "--server-side", "--field-manager=testenv", "-n", r.name, "-f", "-")
		require.NoError(t, diff.Err)
	}
}

func TestAnOwnerIsReadOnce(t *testing.T) {
	r := install(t, "")
	r.apply(deployment("burst", ""))

	r.kubectl("scale", "deployment/burst", "--replicas=40")
	r.pods("app=burst", 40)

	var replicaSetCalls []testenv.Call
	for _, call := range r.serverCalls(t) {
		if call.ObjectRef.Resource == "replicasets" {
			replicaSetCalls = append(replicaSetCalls, call)
		}
	}
	assert.Len(t, replicaSetCalls, 1)
}

func TestOwnersThatCannotBeFound(t *testing.T) {
	r := install(t, "")
	// A Pod that is restored from a backup can arrive before its ReplicaSet.
	restored := podWith(agentLabel+", pod-template-hash: abc", "")
	restored.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1",
		Kind:       "ReplicaSet",
		Name:       "web-abc",
		UID:        "gone",
		Controller: ptr.To(true),
	}}

	// When the owner does not exist, the Deployment's name is derived from the ReplicaSet's.
	admitted := r.admit(restored)
	assert.Equal(t, "Deployment/web", statusOf(t, admitted).Workload)
	assert.Contains(t, warningsOf(t, admitted), "owner-not-found")

	// When the server may not read the owner, the Pod is refused.
	r.kubectl("delete", "clusterrolebinding", r.name)
	r.awaitDenial(restored, "[owner-unreadable] cannot read ReplicaSet")
}
