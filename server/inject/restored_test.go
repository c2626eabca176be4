package inject_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// podOfRelease020 is plainAgent as that release injected it, with the proxy-sidecar profile and testIssuer.
func podOfRelease020(t *testing.T) admitted {
	t.Helper()
	text, err := os.ReadFile("testdata/earlier/proxy-sidecar.yaml")
	require.NoError(t, err)
	return withPatchApplied(t, toJSON(t, string(text)), inject.Result{})
}

func TestAPodOfRelease020KeepsItsSidecars(t *testing.T) {
	earlier := podOfRelease020(t)
	status, err := inject.ParseStatus(earlier.pod.Annotations[names.StatusAnnotation])
	require.NoError(t, err)
	assert.Equal(t, proxySidecar, status.Profile)
	exposure := sidecar.ExposureOf(&earlier.pod)
	assert.Equal(t, status.Sidecars, exposure.Sidecars)
	assert.Equal(t, proxySidecar, exposure.Profile)
	assert.Equal(t, []int32{8000}, exposure.ProtectedPorts)

	scenario{}.run(t, func(t *testing.T, given scenario) {
		got := given.admitJSON(t, earlier.encoded)
		assert.Equal(t, inject.Unchanged, got.Outcome, got.Reasons)
		assert.NotEqual(t, status.Revision, got.Status.Revision, "a new Pod would get another proxy-init")
	})
}

func TestARestoredProxyGetsTheVariablesThatItsNewConfigurationNames(t *testing.T) {
	for _, earlier := range []admitted{podOfRelease020(t), scenario{}.admit(t)} {
		got := scenario{profile: proxySidecar, auth: noIssuer}.admitJSON(t, earlier.encoded)
		assert.NotContains(t, got.proxyConfig(t), "issuer.example")
		assert.Contains(t, describeNeeds(t, got), "ConfigMap authbridge-config ISSUER")
	}
}

func TestAProxyOfTheOtherProfileMustHonourTheSettings(t *testing.T) {
	upstreams := podOfRelease020(t)
	ours := scenario{}.admit(t)
	tests := []struct {
		restored admitted
		under    scenario
		wantKey  string
	}{
		{restored: upstreams, under: scenario{auth: noIssuer}, wantKey: "issuer"},
		{restored: upstreams, under: scenario{auth: testIssuer + ", openPaths: []"}, wantKey: "openPaths"},
		{restored: ours, under: scenario{profile: proxySidecar, auth: "mtls: strict"}, wantKey: "mtls"},
		{restored: upstreams, under: scenario{auth: testIssuer + ", allow: [{clients: [a]}]"}, wantKey: "allow"},
	}
	for _, test := range tests {
		t.Run(test.wantKey, func(t *testing.T) {
			got := test.under.admitJSON(t, test.restored.encoded)
			require.Equal(t, "setting-unsupported", codesOf(got.Reasons))
			assert.Contains(t, got.Reasons[0].Cause, "cannot honour defaults.auth."+test.wantKey)
		})
	}

	got := scenario{profile: proxySidecar}.admitJSON(t, ours.encoded)
	assert.Equal(t, inject.Unchanged, got.Outcome, got.Reasons)
}

func TestARestoredPodKeepsThePortsOfItsRedirectAndProbes(t *testing.T) {
	for profile, config := range map[string]string{
		builtin:      "proxy: {inboundProxyPort: 7000, healthPort: 7001}",
		proxySidecar: "proxy: {inboundProxyPort: 7000}",
	} {
		earlier := scenario{profile: profile}.admit(t)
		got := scenario{profile: profile, config: config}.admitJSON(t, earlier.encoded)
		assert.Equal(t, inject.Unchanged, got.Outcome, profile)
		assert.NotEqual(t, earlier.Status.Revision, got.Status.Revision, profile)
	}
}

func TestARedirectOfAnotherProxyOpensTheNewHealthPort(t *testing.T) {
	onlyTheRedirect := func(pod *corev1.Pod) { pod.Spec.InitContainers = pod.Spec.InitContainers[:1] }
	got := scenario{}.admitJSON(t, edited(t, scenario{profile: proxySidecar}.admit(t).encoded, onlyTheRedirect))
	assert.Equal(t, builtin, got.Status.Profile)
	assert.Subset(t, got.env(t, "proxy-init"), map[string]string{"OPEN_PORTS": "15126,15008", "HEALTH_PORT": "15126"})

	scripted := scenario{}.admitJSON(t, edited(t, podOfRelease020(t).encoded, onlyTheRedirect))
	assert.Equal(t, "retired-sidecars", codesOf(scripted.Reasons), "that release's script takes only one port")
}

func TestTheScriptOfRelease020IsNotTrustedWithLinkerd(t *testing.T) {
	linkerd := withPatchApplied(t, meshedPod(t, "linkerd-native"), inject.Result{}).container(t, "linkerd-proxy")
	meshed := withPatchApplied(t, edited(t, podOfRelease020(t).encoded, func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, linkerd)
	}), inject.Result{})
	assert.Equal(t, "Linkerd", sidecar.ExposureOf(&meshed.pod).UncheckedMesh)
	assert.Equal(t, "retired-sidecars", codesOf(scenario{}.admitJSON(t, meshed.encoded).Reasons))
}
