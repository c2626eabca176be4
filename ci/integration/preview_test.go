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

func preview(t *testing.T, c *testenv.Cluster, manifest string, flags ...string) testenv.Output {
	t.Helper()
	return c.Pipe(t.Context(), manifest, testenv.Helm4, append([]string{"kagenti", "preview", "-"}, flags...)...)
}

// previewed returns preview's Pods by name, each with the API server's defaults but not its webhooks.
func (r *release) previewed(manifest, values string) map[string]*corev1.Pod {
	r.t.Helper()
	namespace := fmt.Sprintf("---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {release: %[1]s}}}\n", r.name)
	output := preview(r.t, r.Cluster, namespace+manifest, "-o", "json", "-n", r.name, "-f", tempFile(r.t, r.baseValues()), "-f", tempFile(r.t, values))
	var list corev1.PodList
	require.NoError(r.t, json.Unmarshal([]byte(output.Stdout), &list), output.Stderr)
	pods := map[string]*corev1.Pod{}
	for _, pod := range list.Items {
		name := pod.Name + strings.TrimSuffix(pod.GenerateName, "-")
		pod.Namespace, pod.Spec.ServiceAccountName = "default", "" // where no release injects
		defaulted, err := r.CoreV1().Pods("default").Create(r.t.Context(), &pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(r.t, err, name)
		pods[name] = defaulted
	}
	return pods
}

// essence is a Pod less what the API server and the controllers add by themselves.
func essence(t *testing.T, pod *corev1.Pod) string {
	spec := pod.Spec.DeepCopy()
	spec.Hostname, spec.Subdomain, spec.Affinity, spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", "", nil, "", ""
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(t corev1.Toleration) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, "kube-api-access-") })
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = slices.DeleteFunc(containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, "kube-api-access-") })
		}
	}
	return string(toJSON(t, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: pod.Annotations}, Spec: *spec}))
}

const previewValues = "{featureGates: {injectTools: true}, defaults: {fsGroup: 7, trace: {protocol: grpc}, " + podgen.Extras + "}}"

func TestPreviewEqualsWhatControllersGet(t *testing.T) {
	r := install(t, previewValues)
	r.apply("{apiVersion: v1, kind: Node, metadata: {name: " + r.name + ", labels: {release: " + r.name + "}}}")
	job := func(name string) string { return "{template: " + template(name, "restartPolicy: Never") + "}" }
	runtimes := agentRuntime("a", "apps/v1", "Deployment", "deployment") + agentRuntime("b", "batch/v1", "Job", "job")
	manifest := deployment("deployment", "volumes: [{name: shared-data}]") +
		strings.Replace(appsWorkload("StatefulSet", "set", "set", ""), "spec: {", "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], ", 1) +
		appsWorkload("DaemonSet", "daemon", "daemon", "tolerations: [{operator: Exists}], nodeSelector: {release: "+r.name+"}") + appsWorkload("ReplicaSet", "replicas", "replicas", "") +
		"---\n{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: " + job("job") + "}\n" +
		"---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: cron}, spec: {schedule: '0 0 1 1 *', jobTemplate: {spec: " + job("cron") + "}}}\n" +
		strings.Replace(deployment("plain", ""), agentLabel+",", "", 1)
	r.apply(runtimes)
	r.awaitRuntimes()
	r.apply(manifest)
	r.kubectl("create", "job", "run", "--from=cronjob/cron")

	previewed := r.previewed(runtimes+manifest, previewValues)
	require.Len(t, previewed, 7)
	for name, pod := range previewed {
		assert.JSONEq(t, essence(t, &r.pods("app="+name, 1)[0]), essence(t, pod), name)
	}

	// A dump holds the same workloads, with their ReplicaSets, Jobs and Pods.
	assert.Len(t, r.previewed("---\n"+r.kubectl("get", "all,agentruntimes", "-o", "yaml"), previewValues), 7)
}

func TestPreviewEqualsTheAPIServerOnGeneratedPods(t *testing.T) {
	r := install(t, previewValues)
	dropsPodResources := before130(t)
	manifest, admitted := "", map[string]*corev1.Pod{}
	for seed := range uint64(150) {
		pod := podgen.New(seed).Pod()
		if pod.Name = fmt.Sprint("pod-", seed); dropsPodResources {
			pod.Spec.Resources = nil
		}
		manifest += "---\n" + string(toJSON(t, pod)) + "\n"
		if result, err := r.dryRun(pod); err == nil {
			admitted[pod.Name] = result
		}
	}
	previewed := r.previewed(manifest, previewValues)
	require.Greater(t, len(admitted), 60)
	require.Len(t, previewed, len(admitted), "both refuse the same Pods")
	for name, pod := range admitted {
		require.JSONEq(t, essence(t, pod), essence(t, previewed[name]), name)
	}
}

func TestPreviewSaysWhy(t *testing.T) {
	t.Parallel()
	c := offline(t)
	custom := func(apiVersion, kind, field string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {%s: %s}}\n", apiVersion, kind, field, template("a", "later: kept"))
	}
	for _, test := range []struct {
		manifest, flags, want string
		exitCode              int
	}{
		{deployment("a", ""), "", `(?s)Deployment default/a: injected\n.*requests added: 150m CPU, 192Mi memory.*\n\+    - name: envoy-proxy\n`, 0},
		{custom("argoproj.io/v1alpha1", "Rollout", "template"), "-o yaml", `(?s)kind: Pod.*value: default/a\n.*later: kept.*kind: List`, 0},
		{custom("agents.x-k8s.io/v1alpha1", "Sandbox", "podTemplate"), "", "Sandbox default/a: injected", 0},
		{deployment("a", "hostNetwork: true"), "", `a: refused\n  error \[host-network\] stdin:2`, 1},
		{deployment("a", "hostNetwork: true"), "-o markdown", "\\| Deployment default/a \\| refused \\| \\*\\*error\\*\\* `host-network`", 1},
		{deployment("a", ""), "-n kube-system", `a: skipped\n  \[agent-excluded\] .*namespaceSelector`, 0},
		{deployment("a", ""), "--set webhook.requireNamespaceLabel=true", "Namespace default is not in the input", 0},
		{strings.Replace(deployment("a", ""), agentLabel+",", "", 1), "", `\[not-an-agent\]`, 0},
		{strings.Replace(deployment("a", ""), agentLabel+",", "", 1) + agentRuntime("b", "apps/v1", "Deployment", "a"), "", `(?s)a: injected.*as kagenti-operator will label it`, 0},
		{deployment("a", "") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: baseline}}}", "", `\[pod-security\](?s).*proxy-init`, 1},
		{strings.Replace(deployment("a", ""), `"true"`, "true", 1) + deployment("b", ""), "", `(?s)b: injected.*unreadable-input\] stdin:2 .*boolean.*quote it`, 2},
		{deployment("a", "") + agentRuntime("b", "apps/v1", "Deployment", "typo"), "", `\[runtime-target-missing\] AgentRuntime default/b`, 0},
		{deployment("a", "") + strings.Replace(agentRuntime("b", "apps/v1", "Deployment", "a"), "rate: 1", "rate: all", 1), "", "spec.trace.sampling.rate: text does not fit", 2},
		{deployment("a", ""), "--set guard.enabled=true,defaults.mirror.enforce=true,defaults.mirror.registry=m.example", `(?s)rejected by the guard.*\[outside-mirror\].*image app`, 1},
		{deployment("a", ""), "--set guard.enabled=true,defaults.mirror.enforce=true,defaults.mirror.registry=m.example,defaults.mirror.scope=pod", "a: injected", 0},
		{strings.Replace(deployment("a", ""), agentLabel, "kagenti.io/type: Agent", 1), "", `\[mislabelled\](?s).*is "Agent"`, 0},
		{strings.Replace(deployment("a", ""), agentLabel, "kagenti.io/typ: agent", 1), "", "kagenti.io/typ is misspelt", 0},
		{"", "", "holds no Kubernetes object", 2},
		{deployment("a", ""), "--set replicas=1", "did you mean replicaCount", 2},
	} {
		output := preview(t, c, test.manifest, strings.Fields(test.flags)...)
		assert.Regexp(t, test.want, output.Stdout+output.Stderr)
		assert.Equal(t, test.exitCode, output.ExitCode, test.want)
	}
}

func TestPreviewAgainstOldValues(t *testing.T) {
	t.Parallel()
	manifest := deployment("a", "") + strings.Replace(deployment("b", ""), agentLabel, agentLabel+`, kagenti.io/envoy-proxy-inject: "false"`, 1)
	output := preview(t, offline(t), manifest, "--against", tempFile(t, "logLevel: warn"), "--set", "defaults.images.envoyProxy=envoy:9.9.9")
	require.NoError(t, output.Err)
	assert.Regexp(t, `(?s)a: injected; needs a restart.*\n\+      image: envoy:9.9.9\n.*b: injected; no change.*1 to restart`, output.Stdout)
	assert.NotContains(t, output.Stdout, "+    - name: spiffe-helper")
}
