package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const sandboxCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sandboxes.agents.example.org},
  spec: {group: agents.example.org, scope: Namespaced, names: {kind: Sandbox, plural: sandboxes},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// Every workload here is named x, so only its kind tells which AgentRuntime is its own.
func TestEachKindGetsItsOwnAgentRuntime(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: default, protocol: grpc}}")
	r.apply("{apiVersion: v1, kind: Node, metadata: {name: " + r.name + "}}\n---\n" + sandboxCRD)
	r.apply(agentRuntime("deployment", "apps/v1", "Deployment", "x") + agentRuntime("statefulset", "apps/v1", "StatefulSet", "x") +
		agentRuntime("daemonset", "apps/v1", "DaemonSet", "x") + agentRuntime("job", "batch/v1", "Job", "x") +
		agentRuntime("cronjob", "batch/v1", "CronJob", "x") + agentRuntime("sandbox", "agents.example.org/v1beta9", "Sandbox", "x") +
		agentRuntime("pod", "v1", "Pod", "x") +
		agentRuntime("wrong-kind", "apps/v1", "Deployment", "none") + agentRuntime("wrong-group", "other.example.org/v1", "StatefulSet", "none"))
	r.awaitRuntimes()

	r.apply(appsWorkload("Deployment", "x", "deployment", "") + appsWorkload("StatefulSet", "x", "statefulset", "") +
		appsWorkload("DaemonSet", "x", "daemonset", "tolerations: [{operator: Exists}]") + appsWorkload("StatefulSet", "none", "default", "") +
		"---\n{apiVersion: batch/v1, kind: Job, metadata: {name: x}, spec: {template: " + template("job", "restartPolicy: Never") + "}}\n" +
		"---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: x}, spec: {schedule: '@yearly', jobTemplate: {spec: {template: " + template("cronjob", "restartPolicy: Never") + "}}}}")
	r.kubectl("create", "job", "x-run", "--from=cronjob/x")

	const labels = agentLabel + `, kagenti.io/client-registration-inject: "true", app: `
	bare, sandboxed := podWith(labels+"pod", ""), podWith(labels+"sandbox", "")
	bare.Name = "x"
	require.NoError(t, testenv.Await(t.Context(), "the Sandbox kind", func() error {
		sandbox, err := r.Apply(t.Context(), r.name, "{apiVersion: agents.example.org/v1, kind: Sandbox, metadata: {name: x}}")
		if err == nil {
			sandboxed.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(sandbox[0], sandbox[0].GroupVersionKind())}
		}
		return err
	}))
	r.apply(string(toJSON(t, bare)) + "\n---\n" + string(toJSON(t, sandboxed)))

	for app, workload := range map[string]string{
		"deployment": "Deployment/x", "statefulset": "StatefulSet/x", "daemonset": "DaemonSet/x", "job": "Job/x",
		"cronjob": "CronJob/x", "sandbox": "Sandbox/x", "pod": "Pod/x", "default": "StatefulSet/none",
	} {
		pod := &r.pods("app="+app, 1)[0]
		assert.Equal(t, workload, statusOf(t, pod).Workload)
		assert.Equal(t, app, envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"), workload)
		assert.Equal(t, "grpc", envOf(pod, "app", "OTEL_EXPORTER_OTLP_PROTOCOL"), workload)
		assert.Equal(t, app != "default", envOf(pod, "app", "OTEL_TRACES_SAMPLER_ARG") == "1", workload)
	}
}

func TestRolloutsLeaveTheWorkloadAndTheClientNameAlone(t *testing.T) {
	r := install(t, "")
	var hashes []string
	for rollout := range 3 {
		manifest := deployment("weather", fmt.Sprint("terminationGracePeriodSeconds: ", rollout+1))
		r.apply(manifest)
		var pod corev1.Pod
		eventually(t, func(t *assert.CollectT) {
			pods := r.pods("app=weather", 1)
			at := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return !slices.Contains(hashes, pod.Labels["pod-template-hash"]) })
			require.GreaterOrEqual(t, at, 0)
			pod = pods[at]
		})
		hashes = append(hashes, pod.Labels["pod-template-hash"])
		assert.Equal(t, r.name+"/weather", envOf(&pod, "kagenti-client-registration", "CLIENT_NAME"))
		assert.NotContains(t, r.kubectl("get", "deployments,replicasets", "-o", "yaml"), "envoy")
		require.NoError(t, r.Pipe(t.Context(), manifest, testenv.Kubectl, "diff", "--server-side", "--field-manager=testenv", "-n", r.name, "-f", "-").Err)
	}
}

func TestAnOwnerIsReadOnce(t *testing.T) {
	r := install(t, "")
	r.apply(deployment("burst", ""))
	r.kubectl("scale", "deployment/burst", "--replicas=40")
	r.pods("app=burst", 40)

	calls, err := r.CallsBy(r.namespace, r.name)
	require.NoError(t, err)
	assert.Len(t, slices.DeleteFunc(calls, func(call testenv.Call) bool { return call.ObjectRef.Resource != "replicasets" }), 1)
}

func TestOwnersThatCannotBeFound(t *testing.T) {
	r := install(t, "")
	restored := podWith(agentLabel+", pod-template-hash: abc", "")
	restored.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-abc", UID: "gone", Controller: new(true)}}
	status := statusOf(t, r.admit(restored))
	assert.Equal(t, "Deployment/web", status.Workload)
	assert.Contains(t, fmt.Sprint(status.Warnings), "owner-not-found")

	r.kubectl("delete", "clusterrolebinding", r.name)
	eventually(t, func(t *assert.CollectT) {
		_, err := r.dryRun(restored)
		assert.ErrorContains(t, err, "[owner-unreadable] cannot read ReplicaSet")
	})
}
