package integration

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// weatherAgentAs returns a workload of another kind with the example agent's labels and ServiceAccount.
// The fields go in its spec, and podFields in its Pod's. Each ends in a comma.
func weatherAgentAs(apiVersion, kind, fields, podFields string) string {
	return fmt.Sprintf(`---
{apiVersion: %s, kind: %s, metadata: {name: blocked}, spec: {%s template: {
  metadata: {labels: {app: blocked, kagenti.io/type: agent}},
  spec: {%s containers: [{name: app, image: app, ports: [{containerPort: 8000}], resources: {requests: {cpu: 100m}}}]}}}}
`, apiVersion, kind, fields, podFields)
}

const (
	selectsBlocked = "selector: {matchLabels: {app: blocked}},"
	weatherAccount = "serviceAccountName: weather-agent,"

	// smallQuota would hold the app of a blocked workload, but not its proxy too.
	smallQuota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {requests.cpu: 105m}}}`
	// defaultRequests is for the example agent, which has none, and which the quota would reject for that.
	defaultRequests = `
---
{apiVersion: v1, kind: LimitRange, metadata: {name: small},
  spec: {limits: [{type: Container, defaultRequest: {cpu: 10m}}]}}`
	highFloor = `{apiVersion: v1, kind: LimitRange, metadata: {name: floor},
  spec: {limits: [{type: Container, min: {cpu: 100m, memory: 90Mi}}]}}`
)

var (
	blockedStatefulSet = weatherAgentAs("apps/v1", "StatefulSet", selectsBlocked, weatherAccount)
	blockedJob         = weatherAgentAs("batch/v1", "Job", "", weatherAccount+" restartPolicy: Never,")
	// blockedReplicaSet has no Deployment, and its ServiceAccount does not exist.
	blockedReplicaSet = weatherAgentAs("apps/v1", "ReplicaSet", selectsBlocked, "serviceAccountName: absent,")
)

// denyingPolicy denies the Pods of one namespace.
func denyingPolicy(namespace string) string {
	return fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: frozen}, spec: {
  matchConstraints: {%s resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "false", message: this namespace is frozen}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: frozen},
  spec: {policyName: frozen, validationActions: [Deny]}}
`, only(namespace))
}

// applySmallQuota returns once the quota counts. Before that, the API server rejects Pods for another reason.
func (r *release) applySmallQuota() {
	r.t.Helper()
	r.apply(smallQuota + defaultRequests)
	pod := agentPod()
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	r.awaitDenial(pod, "exceeded quota")
}

// serveHandler runs a webhook with a valid certificate, and returns its clientConfig field.
func serveHandler(t *testing.T, handler http.HandlerFunc) string {
	ca := testenv.NewCA("other", testenv.Year)
	return urlClientConfig(serveTLS(t, ca.Issue("127.0.0.1", testenv.Year), handler), ca.PEM())
}

// hangingClientConfig is that of a webhook that takes each call, and never answers.
func hangingClientConfig(t *testing.T) string {
	return serveHandler(t, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // The server notices a closed connection only after the body.
		<-request.Context().Done()
	})
}

func closedClientConfig() string {
	return "clientConfig: {url: 'https://" + testenv.FreeAddress() + "'}"
}

// setPodStatus does what a kubelet would for the example agent's Pod.
func (r *release) setPodStatus(status string) func() {
	return func() {
		pod := r.pods("app=weather-agent", 1)[0]
		r.kubectl("patch", "pod", pod.Name, "--subresource=status", "--type=merge", "--patch", "status: {"+status+"}")
	}
}

func (r *release) reportFailedMount() {
	pod := r.pods("app=weather-agent", 1)[0]
	r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: mount}, type: Warning, reason: FailedMount,
		message: MountVolume.SetUp failed, involvedObject: {kind: Pod, namespace: %s, name: %s, uid: %s}}`,
		pod.Namespace, pod.Name, pod.UID))
}

// Each of these is an error, and testFaults asserts that the doctor then exits with 1.
func TestTheDoctorIsNeverGreenDuringAnOutage(t *testing.T) {
	r := healthy(t, "")
	require.NoError(t, r.CreateNamespace(t.Context(), "no-agents", nil))
	podWebhook := func(name, namespace, clientConfig string) func() {
		w := thirdPartyWebhook{name: name, clientConfig: clientConfig, onlyNamespace: namespace, rules: rulesForPods}
		return r.applying(w.validating())
	}
	proxyStatus := func(fields string) func() {
		return r.setPodStatus("initContainerStatuses: [{name: authbridge-proxy, image: proxy, " + fields + "}]")
	}

	faults := []fault{
		{
			name:     "a quota stops a StatefulSet and a Job",
			code:     "pods-rejected",
			mentions: "exceeded quota: small",
			affects:  []string{"Job " + r.name + "/blocked", "StatefulSet " + r.name + "/blocked"},
			introduce: func() {
				r.applySmallQuota()
				r.apply(blockedStatefulSet + blockedJob)
			},
			restore: r.runningKubectl(
				"delete resourcequota/small limitrange/small statefulset/blocked job/blocked --cascade=foreground"),
		},
		{
			name:     "a LimitRange stops a StatefulSet",
			code:     "pods-rejected",
			mentions: "LimitRange floor",
			affects:  []string{"StatefulSet " + r.name + "/blocked"},
			introduce: func() {
				r.apply(highFloor)
				r.awaitDenial(agentPod(), "minimum cpu")
				r.apply(blockedStatefulSet)
			},
			follow: func(finding testenv.Finding) {
				values := regexp.MustCompile(`defaults\.resources\.\S+$`).FindString(finding.Fix)
				r.mustUpgrade("", "--set", values)
				r.syncVolumes()
				r.pods("app=blocked", 1)
			},
			restore: func() {
				r.kubectl("delete", "limitrange/floor", "statefulset/blocked", "--cascade=foreground")
				r.mustUpgrade("")
			},
		},
		{
			name:      "a ReplicaSet lacks its ServiceAccount",
			code:      "pods-rejected",
			mentions:  `serviceaccount "absent" not found`,
			introduce: r.applying(blockedReplicaSet),
			restore:   r.runningKubectl("delete replicaset/blocked serviceaccount/absent --cascade=foreground"),
		},
		{
			name:      "a dead webhook blocks an agent namespace",
			code:      "canary-failed",
			mentions:  "another webhook, dead/dead.example.com",
			affects:   []string{"Deployment " + r.name + "/weather-agent"},
			introduce: podWebhook("dead", r.name, closedClientConfig()),
		},
		{
			name:      "a webhook that answers 404 blocks a namespace without agents",
			code:      "canary-failed",
			mentions:  "answers 404",
			affects:   []string{"Namespace no-agents"},
			introduce: podWebhook("lost", "no-agents", serveHandler(t, http.NotFound)),
		},
		{
			name:     "a dead webhook that no Pod reaches",
			code:     "calls-failing",
			mentions: "every call to it since the API server started",
			introduce: func() {
				r.apply(configuration("Validating", "maps",
					only("no-agents")+closedClientConfig()+", "+rules("", "configmaps")))
				eventually(r.t, func(t *assert.CollectT) {
					assert.Error(t, r.tryKubectl("create configmap a -n no-agents --dry-run=server").Err)
				})
			},
		},
		{
			name:      "a sidecar crashes",
			code:      "sidecar-failing",
			mentions:  "-c authbridge-proxy --previous",
			introduce: proxyStatus("state: {waiting: {reason: CrashLoopBackOff}}"),
			fix:       r.recreateWeatherAgentPod,
		},
		{
			name:      "the proxy gets no keys",
			code:      "no-signing-keys",
			mentions:  "no signing keys",
			introduce: proxyStatus("started: true, ready: false, state: {running: {startedAt: '2020-01-01T00:00:00Z'}}"),
			follow: func(finding testenv.Finding) {
				assert.Regexp(r.t, `/pods/weather-agent-\S+:15126/proxy/status`, finding.Command)
				r.recreateWeatherAgentPod()
			},
		},
		{
			name:      "a sidecar has no image",
			code:      "sidecar-failing",
			mentions:  "ImagePullBackOff",
			introduce: proxyStatus("state: {waiting: {reason: ImagePullBackOff}}"),
			fix:       r.recreateWeatherAgentPod,
		},
		{
			name:      "a sidecar runs out of memory",
			code:      "sidecar-failing",
			mentions:  "defaults.resources.authbridgeProxy.limits.memory",
			introduce: proxyStatus("state: {terminated: {reason: OOMKilled, exitCode: 137}}"),
			fix:       r.recreateWeatherAgentPod,
		},
		{
			name:      "a Pod is stuck on a volume",
			code:      "pod-stuck",
			mentions:  "MountVolume.SetUp failed",
			introduce: r.reportFailedMount,
			fix:       r.recreateWeatherAgentPod,
		},
		{
			name:      "a policy denies the agent's Pods",
			code:      "pods-rejected",
			mentions:  "this namespace is frozen",
			introduce: r.applying(denyingPolicy(r.name)),
			fix:       r.runningKubectl("delete validatingadmissionpolicybinding frozen"),
		},
		{
			name:      "the chart is uninstalled while agents remain",
			code:      "no-injector",
			mentions:  "is gone",
			introduce: r.uninstall,
			fix: func() {
				r.mustUpgrade("")
				r.restartServer()
			},
		},
	}
	for i := range faults {
		faults[i].severity = "error"
	}
	r.testFaults("doctor", faults)
}

func TestTheDoctorSaysThatTheGuardDeniesWithoutTheWebhook(t *testing.T) {
	r := healthy(t, "guard: {enabled: true}")
	r.kubectl("delete", "mutatingwebhookconfiguration", r.name)
	r.awaitDenial(agentPod(), "ValidatingAdmissionPolicy")

	finding := r.awaitFinding("doctor", fault{code: "webhook-missing", severity: "error", mentions: "guard denies"})
	shell(t, r.Cluster, finding.Command)

	r.eventually(agentPod(), hasNoSidecars)
}

func TestTheDoctorReportsWebhooksThatTimeOutTogether(t *testing.T) {
	r := healthy(t, "")
	neverAnswers := hangingClientConfig(t)
	for _, name := range []string{"slow-a", "slow-b", "slow-c", "slow-d"} {
		r.apply(configuration("Mutating", name,
			only(r.name)+neverAnswers+", failurePolicy: Ignore, reinvocationPolicy: IfNeeded, "+rulesForPods))
	}

	chain := r.awaitFinding("audit", fault{code: "slow-chain", severity: "warning", mentions: "after 34 s"})
	assert.Equal(t, "MutatingWebhookConfiguration slow-a/slow-a.example.com", chain.Object)
	assert.Len(t, chain.Affected, 4, "ours is not among them")
	findings, output := kagenti(t, r.Cluster, "doctor")

	assert.Equal(t, 1, output.ExitCode)
	require.Equal(t, "canary-failed", findings[0].Code, output.Stdout)
	assert.Contains(t, findings[0].Message, "gave up on the Pod after 34 s")
	assert.NotEmpty(t, findings.With("calls-failing"), "the counters name those that hang")
	assert.Equal(t, chain.Command, findings[0].Command)
	assert.NotContains(t, chain.Command, r.name)

	shell(t, r.Cluster, chain.Command)
	r.awaitNoErrorsOrWarnings("audit")
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))
}

func (r *release) awaitNoErrorsOrWarnings(command string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		_, output := kagenti(t, r.Cluster, command, "--fail-on=warning")
		assert.NoError(t, output.Err)
	})
}
