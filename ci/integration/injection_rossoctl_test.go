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

// agentUnderRossoctl is agentLabel with the other prefix.
const agentUnderRossoctl = "rossoctl.io/type: agent"

// deploymentUnderRossoctl returns a Deployment of agents, labelled app=NAME, that has no kagenti.io key.
func deploymentUnderRossoctl(name string) string {
	return strings.ReplaceAll(deployment(name, ""), agentLabel, agentUnderRossoctl)
}

// inRossoctlGroup moves the AgentRuntime CRD, or an AgentRuntime, to Rossoctl's API group.
func inRossoctlGroup(manifest string) string {
	return strings.ReplaceAll(manifest, "agent.kagenti.dev", "agent.rossoctl.dev")
}

// awaitRuntimeOf repeats a dry run until the Pod gets that AgentRuntime, or none if the name is empty.
func (r *release) awaitRuntimeOf(pod *corev1.Pod, name string) {
	r.t.Helper()
	r.eventually(pod, func(t *assert.CollectT, admitted *corev1.Pod) {
		assert.Equal(t, name, statusOf(t, admitted).AgentRuntime)
	})
}

func TestTheRossoctlNamesAreReadOnlyWithTheSwitch(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	agent := podWith(agentUnderRossoctl, "")

	r.subtest("without the switch, nothing is injected or may be read", func(t *testing.T) {
		r.apply(deploymentUnderRossoctl("before"))
		assert.Empty(t, initNames(&r.pods("app=before", 1)[0]))
		assert.Zero(t, r.metric(t, "admissions_total"))
		assert.NotContains(t, r.kubectl("get", "clusterrole", r.name, "-o", "yaml"), "rossoctl")
	})

	r.mustUpgrade("rossoctl: {enabled: true}")

	r.subtest("the built-in CA fills the new entry's caBundle", func(t *testing.T) {
		configurations := r.AdmissionregistrationV1().MutatingWebhookConfigurations()
		ctx := t.Context()
		eventually(t, func(t *assert.CollectT) {
			stored, err := configurations.Get(ctx, r.name, metav1.GetOptions{})
			require.NoError(t, err)
			require.Len(t, stored.Webhooks, 2)
			assert.Equal(t, "rossoctl.inject.kagenti.io", stored.Webhooks[1].Name)
			assert.NotEmpty(t, stored.Webhooks[1].ClientConfig.CABundle)
			assert.Equal(t, stored.Webhooks[0].ClientConfig.CABundle, stored.Webhooks[1].ClientConfig.CABundle)
		})
	})

	// The new server has the flag, and becomes ready without Rossoctl's CRD.
	r.restartServer()
	r.eventually(agent, hasDefaultSidecars)

	r.subtest("an AgentRuntime of either group applies", func(t *testing.T) {
		r.apply(agentRuntime("ours", "v1", "Pod", "probe"))
		r.awaitRuntimeOf(agent, "ours")
		r.kubectl("delete", "agentruntime", "ours")

		crd := inRossoctlGroup(readFile(t, "crds", "agent.kagenti.dev_agentruntimes.yaml"))
		require.NoError(t, r.Pipe(t.Context(), crd, testenv.Kubectl, "create", "-f", "-").Err)
		r.applyWhenServed(inRossoctlGroup(agentRuntime("weather", "apps/v1", "Deployment", "weather")))
		r.apply(inRossoctlGroup(agentRuntime("theirs", "v1", "Pod", "probe")))
		r.awaitRuntimeOf(agentPod(), "theirs")
	})

	r.subtest("a Deployment is injected through one entry, with its AgentRuntime", func(t *testing.T) {
		earlierCalls := r.metric(t, "admissions_total")
		r.apply(deploymentUnderRossoctl("weather"))

		pod := &r.pods("app=weather", 1)[0]
		assert.Equal(t, defaultSidecars, initNames(pod))
		assert.Equal(t, "http://weather", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
		assert.InDelta(t, 1, r.metric(t, "admissions_total")-earlierCalls, 0)
	})

	r.subtest("the AgentRuntimes go with their CRD", func(*testing.T) {
		r.kubectl("delete", "crd", inRossoctlGroup(crdName))
		r.awaitRuntimeOf(agent, "")
	})
}

func TestAtMostOneWebhookEntrySelectsAPod(t *testing.T) {
	r := install(t, "rossoctl: {enabled: true}")
	r.eventually(podWith(agentUnderRossoctl, ""), hasDefaultSidecars)

	tests := []struct {
		name         string
		labels       string
		wantInjected bool
	}{
		{name: "kagenti", labels: agentLabel, wantInjected: true},
		{name: "rossoctl", labels: agentUnderRossoctl, wantInjected: true},
		{name: "both", labels: agentLabel + ", " + agentUnderRossoctl, wantInjected: true},
		{name: "also a kagenti tool", labels: agentUnderRossoctl + ", " + toolTypeLabel, wantInjected: true},
		{name: "also an unknown kagenti type", labels: agentUnderRossoctl + ", kagenti.io/type: x", wantInjected: true},
		{name: "kagenti with a rossoctl opt-out", labels: agentLabel + ", rossoctl.io/inject: disabled"},
		{name: "rossoctl with a kagenti opt-out", labels: agentUnderRossoctl + ", kagenti.io/inject: disabled"},
		{name: "rossoctl with its own opt-out", labels: agentUnderRossoctl + ", rossoctl.io/inject: disabled"},
	}
	for _, test := range tests {
		r.subtest(test.name, func(t *testing.T) {
			earlierCalls := r.metric(t, "admissions_total")
			admitted := r.admit(podWith(test.labels, ""))
			calls := r.metric(t, "admissions_total") - earlierCalls

			if !test.wantInjected {
				assert.Zero(t, calls)
				return
			}
			assert.Equal(t, defaultSidecars, initNames(admitted))
			assert.InDelta(t, 1, calls, 0)
		})
	}
}

func TestEachWebhookEntryWantsItsOwnNamespaceLabel(t *testing.T) {
	r := install(t, "{rossoctl: {enabled: true}, webhook: {requireNamespaceLabel: true}}")
	rossoctlAgent := podWith(agentUnderRossoctl, "")

	r.kubectl("label", "namespace", r.name, "rossoctl-enabled=true")
	r.eventually(rossoctlAgent, hasDefaultSidecars)
	assert.Empty(t, initNames(r.admit(agentPod())))

	r.kubectl("label", "namespace", r.name, "rossoctl-enabled-", "kagenti-enabled=true")
	r.eventually(agentPod(), hasDefaultSidecars)
	assert.Empty(t, initNames(r.admit(rossoctlAgent)))
}
