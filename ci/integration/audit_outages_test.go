package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// Each test here shows that a third party's webhook causes an outage, and that the printed fix ends it.

// startScheduler runs a kube-scheduler that elects a leader with the default settings, and returns once it leads.
func (r *release) startScheduler() *testenv.Process {
	r.t.Helper()
	scheduler, err := r.StartKubernetes("kube-scheduler", "--kubeconfig="+r.Kubeconfig, "--secure-port=0")
	require.NoError(r.t, err)
	r.t.Cleanup(scheduler.Kill)
	r.awaitSchedulerRenewal(time.Now())
	return scheduler
}

func (r *release) awaitSchedulerRenewal(after time.Time) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		lease, err := r.CoordinationV1().Leases("kube-system").Get(r.t.Context(), "kube-scheduler", metav1.GetOptions{})
		require.NoError(t, err)
		assert.True(t, lease.Spec.RenewTime.After(after))
	})
}

func TestAWebhookThatFailsOpenTooLateCostsTheSchedulerItsLease(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	scheduler := r.startScheduler()
	hanging := hangingClientConfig(t)
	onLeases := func(timeoutSeconds int) string {
		return configuration("Validating", "leases", fmt.Sprintf("%s, failurePolicy: Ignore, timeoutSeconds: %d, %s",
			hanging, timeoutSeconds, rules("coordination.k8s.io", "leases")))
	}
	// A leader exits when it has not renewed for this long.
	const renewDeadline = 10 * time.Second

	r.apply(onLeases(3))
	r.awaitFinding("audit", fault{code: "intercepts-leases", severity: "info"})
	r.awaitSchedulerRenewal(time.Now().Add(renewDeadline))

	r.apply(onLeases(5))
	finding := r.awaitFinding("audit", fault{code: "intercepts-leases", severity: "error", mentions: "waits only 5 s"})
	select {
	case <-scheduler.Exited():
		assert.Contains(t, scheduler.Log(), "Leaderelection lost")
	case <-time.After(time.Minute):
		require.FailNow(t, "the scheduler has kept its Lease")
	}

	shell(t, r.Cluster, finding.Command)
	r.startScheduler()
	r.awaitSchedulerRenewal(time.Now().Add(renewDeadline))
	r.awaitNoFindings("audit")
}

// Setting failurePolicy to Ignore is not enough, because the default timeout is as long as a kubelet waits.
func TestAWebhookThatHangsKeepsANodeFromReporting(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.apply("{apiVersion: v1, kind: Node, metadata: {name: node}}")
	reportAsKubelet := func() error {
		return r.tryKubectl(`patch node node --subresource=status --request-timeout=10s -p {"status":{"phase":"Running"}}`).Err
	}

	r.apply(configuration("Validating", "nodes", hangingClientConfig(t)+", failurePolicy: Ignore, "+rules("", "nodes/status")))
	finding := r.awaitFinding("audit", fault{code: "intercepts-nodes", severity: "error", mentions: "waits only 10 s"})
	eventually(t, func(t *assert.CollectT) { assert.Error(t, reportAsKubelet()) })

	shell(t, r.Cluster, finding.Command)
	eventually(t, func(t *assert.CollectT) { assert.NoError(t, reportAsKubelet()) })
	r.awaitNoErrorsOrWarnings("audit")
}

func TestAWebhookThatChangesPodsOnUpdateKeepsAJobFromFinishing(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {metadata: {labels: {app: job}},
		spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`)
	pod := r.pods("app=job", 1)[0]

	setVariable := func(*corev1.Pod) string {
		return `[{"op": "add", "path": "/spec/containers/0/env", "value": [{"name": "REGION", "value": "north"}]}]`
	}
	r.apply(configuration("Mutating", "region",
		only(r.name)+trustedWebhook(t, setVariable)+", failurePolicy: Ignore, "+rules("", "pods")))
	eventually(t, func(t *assert.CollectT) {
		removal := r.tryKubectl("patch pod " + pod.Name + ` --dry-run=server --type=merge -p {"metadata":{"finalizers":null}}`)
		assert.ErrorContains(t, removal.Err, "pod updates may not change fields")
	})
	r.kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=merge", "--patch", "status: {phase: Succeeded}")
	// The controller lists a Pod here until it has removed the Pod's finalizer.
	r.kubectl("wait", "job/job", "--for=jsonpath={.status.uncountedTerminatedPods.succeeded[0]}="+string(pod.UID))

	finding := r.awaitFinding("audit", fault{code: "mutates-pod-updates", severity: "warning", mentions: "drop UPDATE"})
	assert.NotEmpty(t, r.pods("app=job", 1)[0].Finalizers)
	assert.Empty(t, r.kubectl("get", "job/job", "-o", "jsonpath={.status.succeeded}"))

	shell(t, r.Cluster, finding.Command)
	r.kubectl("wait", "job/job", "--for=condition=Complete", "--timeout=1m")
	assert.Equal(t, "REGION", r.admit(agentPod()).Spec.Containers[0].Env[0].Name, "new Pods are still changed")
	r.awaitNoFindings("audit")
}

func TestAMatchConditionThatFailsIsNamedWithItsWebhook(t *testing.T) {
	r := healthy(t, "")
	const culprit = "ValidatingWebhookConfiguration teams/teams.example.com"
	manifest := configuration("Validating", "teams", only(r.name)+trustedWebhook(t, func(*corev1.Pod) string { return "" })+
		", "+rulesForPods+", "+matchConditionsField("object.metadata.labels['team']\n  != 'ours'"))

	inFile, _ := kagenti(t, offline(t), "audit", tempFile(t, manifest))
	require.Equal(t, []string{"error match-condition-fails"}, severitiesAndCodes(inFile))
	assert.Equal(t, culprit, inFile[0].Object)

	r.apply(manifest)
	r.awaitDenial(agentPod(), "no such key: team")
	_, err := r.dryRun(agentPod())
	assert.NotContains(t, err.Error(), "teams", "the API server names no webhook")
	r.kubectl("delete", "pods", "--all")

	cause := r.awaitFinding("doctor", fault{code: "match-condition-fails", severity: "error", mentions: "matchCondition c"})
	symptom := r.awaitFinding("doctor", fault{code: "pods-rejected", severity: "error", mentions: "matchCondition c of"})
	assert.Equal(t, culprit, cause.Object)
	assert.Equal(t, culprit, symptom.Culprit.Object)
	assert.Equal(t, cause.Command, symptom.Command)

	shell(t, r.Cluster, symptom.Command)
	r.pods("app=weather-agent", 1)
	r.awaitNoFindings("doctor")
}

// The audit tries conditions on a Pod that it makes up. That must have what a real one has, and no more.
func TestAuditAndTheAPIServerAgreeOnWhichConditionsFail(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	admitsAll := trustedWebhook(t, func(*corev1.Pod) string { return "" })
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
	pod.GenerateName = "app-"
	pod.Labels = map[string]string{"app": "app"}

	fields := strings.Fields(`object.kind object.metadata.name object.metadata.namespace object.metadata.labels.app
		object.metadata.labels.team object.metadata.annotations object.metadata.finalizers object.metadata.deletionTimestamp
		object.spec.serviceAccountName object.spec.schedulerName object.spec.priority object.spec.priorityClassName
		object.spec.securityContext object.spec.tolerations object.spec.volumes object.spec.nodeName object.spec.hostNetwork
		object.spec.initContainers object.spec.containers[0].resources object.spec.containers[0].env
		oldObject.metadata request.name request.namespace request.subResource request.dryRun request.userInfo.groups`)
	for _, kind := range []string{"Mutating", "Validating"} {
		var manifest string
		for i, field := range fields {
			name := fmt.Sprintf("%s-%d", strings.ToLower(kind), i)
			require.NoError(t, r.CreateNamespace(t.Context(), name, nil))
			manifest += configuration(kind, name,
				only(name)+admitsAll+", "+rulesForPods+", "+matchConditionsField("[dyn("+field+")].size() == 1"))
		}
		// The configurations take effect in order, so this one comes last.
		r.apply(manifest + configuration(kind, "last", only(r.name)+rulesForPods+", "+
			fmt.Sprintf("clientConfig: {url: 'https://%s/%s'}", testenv.FreeAddress(), kind)))
		r.awaitDenial(pod, "/"+kind)
		findings, _ := kagenti(t, r.Cluster, "audit")
		var predicted string
		for _, finding := range findings.With("match-condition-fails").With("error") {
			predicted += finding.Message
		}
		require.Contains(t, predicted, "no such key: team")

		for i, field := range fields {
			pods := r.CoreV1().Pods(fmt.Sprintf("%s-%d", strings.ToLower(kind), i))
			_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			assert.Equal(t, err != nil, strings.Contains(predicted, "("+field+")"), "%s, %s: %v", kind, field, err)
		}
		r.deleteWebhookConfigurations()
	}
}
