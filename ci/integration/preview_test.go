package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const previewValues = "defaults: {fsGroup: 7, trace: {protocol: grpc}, " + podgen.Extras + "}"

func TestPreviewEqualsWhatControllersGetByVersion(t *testing.T) {
	r := install(t, previewValues)
	// The DaemonSet needs a Node to put its Pod on.
	r.apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {release: %[1]s}}}", r.name))

	runtimes := agentRuntime("a", "apps/v1", "Deployment", "deployment") + agentRuntime("b", "batch/v1", "Job", "job")
	r.apply(runtimes)
	r.awaitRuntimes()

	workloads := workloadOfEachKind(r.name)
	manifest := strings.Join(workloads, "")
	r.apply(manifest)
	r.kubectl("create", "job", "run", "--from=cronjob/cron")

	previewed := r.previewPods(runtimes+manifest, previewValues)
	require.Len(t, previewed, len(workloads))
	for name, pod := range previewed {
		created := r.pods("app="+name, 1)[0]
		assert.JSONEq(t, comparablePod(t, &created), comparablePod(t, pod), name)
	}

	// A dump holds the same workloads, along with their ReplicaSets, Jobs and Pods.
	dump := "---\n" + r.kubectl("get", "all,agentruntimes", "-o", "yaml")
	assert.Len(t, r.previewPods(dump, previewValues), len(workloads))
}

// workloadOfEachKind returns an agent of each built-in kind, and a Deployment that is not an agent.
// Each labels its Pods app=NAME. The DaemonSet runs on the Nodes of the release.
func workloadOfEachKind(releaseName string) []string {
	statefulSet := `---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: set}
spec:
  selector: {matchLabels: {app: set}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  template: ` + template("set", "") + "\n"

	job := `---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  template: ` + template("job", "restartPolicy: Never") + "\n"

	cronJob := `---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cron}
spec:
  schedule: 0 0 1 1 *
  jobTemplate:
    spec:
      template: ` + template("cron", "restartPolicy: Never") + "\n"

	onReleaseNodes := "tolerations: [{operator: Exists}], nodeSelector: {release: " + releaseName + "}"
	notAnAgent := strings.Replace(deployment("plain", ""), agentLabel+",", "", 1)
	return []string{
		deployment("deployment", "volumes: [{name: shared-data}]"),
		statefulSet,
		appsWorkload("DaemonSet", "daemon", "daemon", onReleaseNodes),
		appsWorkload("ReplicaSet", "replicas", "replicas", ""),
		job,
		cronJob,
		notAnAgent,
	}
}

// preview pipes a manifest into helm kagenti preview.
func preview(t *testing.T, c *testenv.Cluster, manifest string, flags ...string) testenv.Output {
	t.Helper()
	args := append([]string{"kagenti", "preview", "-"}, flags...)
	return c.Pipe(t.Context(), manifest, testenv.Helm4, args...)
}

// previewPods returns the Pods that preview prints, by the name of their workload.
// Each has been given the API server's defaults, but has not been through a webhook.
func (r *release) previewPods(manifest, values string) map[string]*corev1.Pod {
	r.t.Helper()
	namespace := fmt.Sprintf(
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {release: %[1]s}}}\n", r.name)
	output := preview(r.t, r.Cluster, namespace+manifest,
		"-o", "json",
		"-n", r.name,
		"-f", tempFile(r.t, r.baseValues()),
		"-f", tempFile(r.t, values))
	var list corev1.PodList
	require.NoError(r.t, json.Unmarshal([]byte(output.Stdout), &list), output.Stderr)

	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	pods := map[string]*corev1.Pod{}
	for _, pod := range list.Items {
		name := pod.Name + strings.TrimSuffix(pod.GenerateName, "-")
		// No release injects in the default namespace, and it has only the default ServiceAccount.
		pod.Namespace = metav1.NamespaceDefault
		pod.Spec.ServiceAccountName = ""
		defaulted, err := r.CoreV1().Pods(pod.Namespace).Create(r.t.Context(), &pod, dryRun)
		require.NoError(r.t, err, name)
		pods[name] = defaulted
	}
	return pods
}

// comparablePod returns a Pod's annotations and spec as JSON, without what the API server and the controllers add.
func comparablePod(t *testing.T, pod *corev1.Pod) string {
	t.Helper()
	spec := pod.Spec.DeepCopy()

	// The StatefulSet and DaemonSet controllers set these.
	spec.Hostname = ""
	spec.Subdomain = ""
	spec.Affinity = nil
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(toleration corev1.Toleration) bool {
		return strings.HasPrefix(toleration.Key, "node.kubernetes.io/")
	})

	// The API server sets the ServiceAccount, and mounts its token from a volume with a random name.
	const tokenVolumePrefix = "kube-api-access-"
	spec.ServiceAccountName = ""
	spec.DeprecatedServiceAccount = ""
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return strings.HasPrefix(volume.Name, tokenVolumePrefix)
	})
	isTokenMount := func(mount corev1.VolumeMount) bool { return strings.HasPrefix(mount.Name, tokenVolumePrefix) }
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = slices.DeleteFunc(containers[i].VolumeMounts, isTokenMount)
		}
	}

	stripped := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: pod.Annotations}, Spec: *spec}
	return string(toJSON(t, stripped))
}
