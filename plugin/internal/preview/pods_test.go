package preview

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
)

// appPod returns an agent's Pod whose container has those fields.
func appPod(annotations, fields string) string {
	return "---\n{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {" + agentLabels + "}, annotations: {" + annotations + "}}, " +
		"spec: {containers: [{name: app, image: app, " + fields + "}]}}\n"
}

const (
	onePort     = "ports: [{containerPort: 8000}]"
	twoPorts    = "ports: [{containerPort: 8000}, {name: metrics, containerPort: 9090}]"
	withHook    = onePort + ", lifecycle: {preStop: {httpGet: {port: 8000, path: /drain}}}"
	portCapture = "kagenti.io/capture: port"
)

func findingsOf(entries []Entry) string {
	var texts []string
	for _, entry := range entries {
		for _, f := range entry.Findings() {
			texts = append(texts, string(f.Severity)+" "+string(f.Code))
		}
	}
	return strings.Join(texts, ", ")
}

func TestPodsThatAreCertainToBreakAreRefused(t *testing.T) {
	const job = `{template: {metadata: {labels: {kagenti.io/type: agent}, annotations: {kagenti.io/native-sidecars: "false"}},
  spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}`
	tests := map[string]struct{ manifest, want string }{
		"a Knative Service": {
			manifest: `{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: a},
  spec: {template: {metadata: {labels: {kagenti.io/type: agent}}, spec: {containers: [{image: app}]}}}}`,
			want: "error knative-pod",
		},
		"its Pod": {
			manifest: `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {kagenti.io/type: agent, serving.knative.dev/revision: a-1}},
  spec: {containers: [{name: queue-proxy, image: queue, ports: [{containerPort: 9091}]}]}}`,
			want: "error knative-pod",
		},
		"a Job": {manifest: "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: " + job + "}", want: "error never-completes"},
		"a CronJob": {
			manifest: "{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: " + job + "}}}",
			want:     "error never-completes",
		},
	}
	for name, test := range tests {
		assert.Equal(t, test.want, findingsOf(run(t, "---\n"+test.manifest, install{}.chart(t), nil)), name)
	}
}

func TestTheDiffShowsEachRelayedProbeOnALine(t *testing.T) {
	manifest, err := json.Marshal(agentstest.MeshPod(t, "istio-native"))
	require.NoError(t, err)
	diff := strings.Join(run(t, string(manifest), install{}.chart(t), nil)[0].diff(), "\n")

	assert.Regexp(t, `\n- +/app-health/app/readyz: \{tcpSocket: \{port: 8000\}, timeoutSeconds: 1\}\n`, diff)
	assert.Regexp(t, `\n\+ +/app-health/app/readyz: \{httpGet: \{path: /probes/app/readiness, port: 15126\}, timeoutSeconds: 1\}\n`, diff)
	assert.Regexp(t, `\n\+ +/probes/app/readiness: \{periodSeconds: 10, port: 8000, protocol: tcp, timeoutSeconds: 1\}\n`, diff)

	diff = strings.Join(run(t, appPod("", onePort), install{}.chart(t), nil)[0].diff(), "\n")
	assert.Contains(t, diff, "{name: KAGENTI_PROXY_APP, value: 'ports: [8000]'}")
}

func TestAComparisonNoticesAPortThatOpens(t *testing.T) {
	chart := install{}.chart(t)
	compare := func(old, manifest string) []Entry {
		state := newState(t, manifest, chart)
		state.Compare(newState(t, old, chart), nil)
		return state.Entries
	}

	excluded := run(t, appPod("", twoPorts), install{config: "proxy: {inboundPortsExclude: [9090]}"}.chart(t), chart)
	require.Equal(t, "warning protection-reduced", findingsOf(excluded))
	assert.Contains(t, excluded[0].Findings()[0].Message, "port-excluded (9090)")
	require.Len(t, excluded[0].changes, 1)
	assert.Equal(t, "proxy-init env EXCLUDED_PORTS: none -> 9090", excluded[0].changes[0].String())

	unprotected := compare(appPod(portCapture, onePort), appPod(portCapture, twoPorts))
	require.Equal(t, "warning protection-reduced, warning port-unprotected", findingsOf(unprotected))
	assert.Contains(t, unprotected[0].Findings()[0].Message, "port-unprotected (9090)")

	assert.Empty(t, findingsOf(compare(appPod("", onePort), appPod("", twoPorts))), "the new port needs a token")
}

func TestTheInstallerOfHooksNeedsOurImageAndNoPrivileges(t *testing.T) {
	chart := install{config: "chartImage: 'own.example/own:1'"}.chart(t)
	entries := run(t, appPod(portCapture, withHook)+namespace("pod-security.kubernetes.io/enforce: restricted"), chart, nil)
	installer := entries[0].pods().Admitted.Spec.InitContainers[0]
	require.Equal(t, "proxy-init", installer.Name)

	images := Images(chart, entries)
	require.Len(t, images, 1)
	assert.Equal(t, "own.example/own:1", images[0].Source)
	assert.Equal(t, installer.Image, images[0].Source)

	require.Equal(t, "error pod-security", findingsOf(entries), "the app itself is not restricted")
	assert.NotContains(t, entries[0].Findings()[0].Message, "proxy-init")
	assert.Equal(t, "meet that level, or lower it on the Namespace", entries[0].Findings()[0].Fix)
}

func TestIstiosPlaceholderIsNotTheApp(t *testing.T) {
	manifest := strings.Replace(appPod("", onePort), "containers: [", "containers: [{name: istio-proxy, image: auto}, ", 1)
	entries := run(t, manifest, install{config: "spiffe: {trustDomain: a}"}.chart(t), nil)
	assert.Empty(t, findingsOf(entries))
	assert.Equal(t, "full", entries[0].Next.Protection.String())

	pod := entries[0].pods()
	assert.Equal(t, pod.Submitted.Spec.Containers[0], pod.Admitted.Spec.Containers[0])
	assert.Equal(t, "app", pod.Admitted.Annotations["kubectl.kubernetes.io/default-container"])
}
