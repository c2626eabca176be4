package inject_test

import (
	"encoding/json"
	"fmt"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// resubmit admits the scenario's Pod, lets edit change the result, and admits that.
func (s scenario) resubmit(t *testing.T, edit func(*corev1.Pod)) admitted {
	t.Helper()
	first := s.admit(t)
	require.Equal(t, inject.Injected, first.Outcome, first.Reasons)
	edit(&first.pod)
	encoded, err := json.Marshal(first.pod)
	require.NoError(t, err)
	return s.admitJSON(t, encoded)
}

// withLate is a second call, after another webhook has set labels and annotations.
func (s scenario) withLate(t *testing.T, late scenario) admitted {
	t.Helper()
	patch := fmt.Sprintf("{metadata: {labels: {%s}, annotations: {%s}}}", late.labels, late.annotations)
	encoded, err := jsonpatch.MergePatch(s.admit(t).encoded, toJSON(t, patch))
	require.NoError(t, err)
	return s.admitJSON(t, encoded)
}

func TestAnAppsOwnInitContainerIsNotTakenForTheRedirect(t *testing.T) {
	replaceRedirect := func(pod *corev1.Pod) {
		for i, container := range pod.Spec.InitContainers {
			if container.Name == "proxy-init" {
				pod.Spec.InitContainers[i] = corev1.Container{Name: "proxy-init", Image: "renders-a-config"}
			}
		}
	}
	assert.Equal(t, "container-name-conflict", codesOf(scenario{}.resubmit(t, replaceRedirect).Reasons))
}

// writtenRedirect is the least that counts as our redirect.
const writtenRedirect = "initContainers: [{name: proxy-init, env: [{name: INBOUND_PROXY_PORT}, {name: OPEN_PORTS}]}]"

// everyForm has a scenario for each set of sidecars.
var everyForm = map[string]scenario{
	"builtin":                         {auth: noIssuer},
	"builtin with port capture":       {annotations: portCapture},
	"proxy-sidecar":                   {profile: proxySidecar},
	"proxy-sidecar with port capture": {profile: proxySidecar, annotations: portCapture},
}

func TestADebugCopyKeepsItsSidecars(t *testing.T) {
	for name, given := range everyForm {
		t.Run(name, func(t *testing.T) {
			var before string
			got := given.resubmit(t, func(pod *corev1.Pod) {
				before = containerNames(pod.Spec.InitContainers)
				pod.Annotations = nil
				for i := range pod.Spec.InitContainers {
					container := &pod.Spec.InitContainers[i]
					container.Image = "debugger"
					container.StartupProbe = nil
					container.LivenessProbe = nil
					container.ReadinessProbe = nil
				}
			})
			assert.Equal(t, inject.Completed, got.Outcome, got.Reasons)
			assert.Equal(t, before, containerNames(got.pod.Spec.InitContainers))
		})
	}
}

func removeRestartPolicies(pod *corev1.Pod) {
	for i := range pod.Spec.InitContainers {
		pod.Spec.InitContainers[i].RestartPolicy = nil
	}
}

func TestARemovedRestartPolicyIsNamed(t *testing.T) {
	for name, given := range everyForm {
		t.Run(name, func(t *testing.T) {
			got := given.resubmit(t, removeRestartPolicies)
			require.Equal(t, "restart-policy-removed", codesOf(got.Reasons))
			assert.Contains(t, got.Reasons[0].Fix, `kagenti.io/native-sidecars: "false"`)
		})
	}

	t.Run("an add-on's sidecar", func(t *testing.T) {
		given := scenario{labels: noProxy, config: addon("sidecars: [{name: collector, image: collector}]")}
		got := given.resubmit(t, removeRestartPolicies)
		require.Equal(t, "restart-policy-removed", codesOf(got.Reasons))
		assert.Contains(t, got.Reasons[0].Cause, "collector")
	})
}

func TestARedirectWithoutAProxyIsRefused(t *testing.T) {
	tests := []struct {
		name  string
		given scenario
		want  inject.Outcome
	}{
		{name: "by a label", given: scenario{spec: writtenRedirect, labels: noProxy}, want: inject.Refused},
		{name: "not when the proxy is added", given: scenario{spec: writtenRedirect}, want: inject.Injected},
		{
			name: "not before the user's own proxy",
			given: scenario{
				spec:   writtenRedirect + ", containers: [{name: mine, ports: [{containerPort: 15124}]}]",
				labels: noProxy,
			},
			want: inject.Skipped,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := test.given.admit(t)
			require.Equal(t, test.want, got.Outcome, got.Reasons)
			if test.want == inject.Refused {
				assert.Equal(t, "redirect-without-proxy", codesOf(got.Reasons))
			}
		})
	}
}

func TestLateExclusionsAreApplied(t *testing.T) {
	for _, given := range []scenario{{}, {annotations: "kagenti.io/inbound-ports-exclude: '7000'"}} {
		got := given.withLate(t, scenario{annotations: "kagenti.io/inbound-ports-exclude: 9000-9010"})
		require.Equal(t, inject.Completed, got.Outcome, got.Reasons)
		assert.Equal(t, "9000:9010", got.env(t, "proxy-init")["EXCLUDED_PORTS"])
		assert.Equal(t, inject.Unchanged, given.admitJSON(t, got.encoded).Outcome)
	}
}

func TestARedirectThatIsWrittenInKeepsItsOwnExclusions(t *testing.T) {
	withVariable := func(variable string) scenario {
		return scenario{
			annotations: "kagenti.io/inbound-ports-exclude: '5432'",
			spec: "initContainers: [{name: proxy-init, env: [{name: INBOUND_PROXY_PORT}, {name: OPEN_PORTS}, " +
				"{name: EXCLUDED_PORTS, " + variable + "}]}]",
		}
	}
	got := withVariable("value: '6379'").admit(t)
	assert.Equal(t, "6379,5432", got.env(t, "proxy-init")["EXCLUDED_PORTS"])

	got = withVariable("valueFrom: {configMapKeyRef: {name: a, key: b}}").admit(t)
	assert.Equal(t, "setting-too-late", codesOf(got.Reasons))
}

func TestLateResourcesAreApplied(t *testing.T) {
	got := scenario{}.withLate(t, scenario{annotations: "kagenti.io/authbridge-proxy-memory-limit: 1Gi"})
	limits := got.container(t, "authbridge-proxy").Resources.Limits
	assert.Equal(t, "1Gi", limits.Memory().String())
	assert.Equal(t, "200m", limits.Cpu().String())
	assert.Equal(t, inject.Unchanged, scenario{}.admitJSON(t, got.encoded).Outcome)

	small := scenario{spec: "resources: {requests: {memory: 128Mi}}"}
	got = small.withLate(t, scenario{annotations: "kagenti.io/authbridge-proxy-memory-request: 200Mi"})
	assert.Equal(t, "pod-resources-too-small", codesOf(got.Reasons))
}

func TestAnotherWebhooksEditOfASidecarStands(t *testing.T) {
	given := scenario{annotations: "kagenti.io/authbridge-proxy-memory-limit: 1Gi"}
	got := given.resubmit(t, func(pod *corev1.Pod) {
		pod.Spec.InitContainers[1].Resources = corev1.ResourceRequirements{}
	})
	assert.Equal(t, inject.Unchanged, got.Outcome)
}

func TestARestoredPodKeepsItsSidecarsUnderAnotherConfiguration(t *testing.T) {
	later := scenario{config: "nativeSidecars: false, proxy: {inboundPortsExclude: [9000]}"}
	assert.Equal(t, inject.Unchanged, later.admitJSON(t, scenario{}.admit(t).encoded).Outcome)
}

func TestLateSettingsThatCannotBeAppliedAreRefused(t *testing.T) {
	onePort := scenario{profile: proxySidecar}
	tests := []struct {
		given scenario
		late  scenario
		want  string
	}{
		{
			given: scenario{annotations: operatorSecret},
			late:  scenario{annotations: "kagenti.io/keycloak-client-credentials-secret-name: other"},
			want:  `they mount Secret "weather.credentials"`,
		},
		{late: scenario{annotations: `kagenti.io/native-sidecars: "false"`}, want: "between native and ordinary"},
		{late: scenario{labels: noProxy}, want: `has container "authbridge-proxy" already`},
		{late: scenario{annotations: portCapture}, want: "they use capture: iptables"},
		{given: onePort, late: scenario{annotations: "kagenti.io/inbound-port: '9000'"}, want: "they protect port 8000"},
		{given: onePort, late: scenario{annotations: "kagenti.io/inbound-ports-exclude: '8000'"}, want: "which it excludes"},
		{
			given: scenario{annotations: portCapture},
			late:  scenario{annotations: "kagenti.io/inbound-ports-exclude: '8000'"},
			want:  "which it excludes",
		},
	}
	for _, test := range tests {
		test.given.run(t, func(t *testing.T, given scenario) {
			got := given.withLate(t, test.late)
			require.Equal(t, inject.Refused, got.Outcome, test.late)
			assert.Equal(t, codes.Code("setting-too-late"), got.Reasons[0].Code)
			assert.Contains(t, got.Reasons[0].Cause, test.want)
		})
	}
}

func TestAnOptOutWithItsOwnSidecarsIsNotRefusedOverASetting(t *testing.T) {
	got := scenario{
		labels:      noProxy,
		annotations: "kagenti.io/native-sidecars: maybe",
		spec:        writtenRedirect + ", containers: [{name: mine, ports: [{containerPort: 15124}]}]",
	}.admit(t)
	assert.Equal(t, inject.Skipped, got.Outcome)
}
