package inject_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

const (
	guaranteedApp = "containers: [{name: app, ports: [{containerPort: 8000}], " +
		"resources: {requests: {cpu: 2000m, memory: 1Gi}, limits: {cpu: '2', memory: 1Gi}}}]"
	keepGuaranteed = `kagenti.io/keep-guaranteed-qos: "true"`
)

func assertGuaranteed(t *testing.T, got admitted) {
	t.Helper()
	assert.Empty(t, got.Reasons)
	assert.Empty(t, got.Warnings)
	for _, container := range slices.Concat(got.pod.Spec.InitContainers, got.pod.Spec.Containers) {
		requests := container.Resources.Requests
		limits := container.Resources.Limits
		assert.Len(t, limits, 2, container.Name)
		assert.True(t, requests.Cpu().Equal(*limits.Cpu()), container.Name)
		assert.True(t, requests.Memory().Equal(*limits.Memory()), container.Name)
	}
}

func TestALowerQoSClassDrawsAWarning(t *testing.T) {
	withoutResources := addon("sidecars: [{name: collector, image: collector}]")
	tests := []struct {
		given   scenario
		wantFix string // empty for no warning
	}{
		{given: scenario{spec: guaranteedApp, config: "keepGuaranteedQoS: false"}, wantFix: keepGuaranteed},
		{given: scenario{spec: guaranteedApp, annotations: `kagenti.io/keep-guaranteed-qos: "false"`}, wantFix: keepGuaranteed},
		{
			given:   scenario{spec: guaranteedApp, config: withoutResources},
			wantFix: `give "collector" equal requests and limits`,
		},
		{given: scenario{spec: strings.Replace(guaranteedApp, "2000m", "1999m", 1)}},
		{given: scenario{spec: guaranteedApp + ", initContainers: [{name: migrate}]"}},
		{given: scenario{spec: guaranteedApp + ", resources: {limits: {cpu: '4', memory: 4Gi}}"}},
	}
	for _, test := range tests {
		t.Run(test.given.String(), func(t *testing.T) {
			got := test.given.admit(t)
			require.Equal(t, inject.Injected, got.Outcome, got.Reasons)
			if test.wantFix == "" {
				assert.Empty(t, got.Warnings)
				return
			}
			require.Equal(t, "qos-lowered", codesOf(got.Warnings))
			assert.Contains(t, got.Warnings[0].Fix, test.wantFix)
		})
	}
}

func TestAGuaranteedPodStaysSo(t *testing.T) {
	for name, given := range map[string]scenario{
		"by default":        {},
		"by the annotation": {config: "keepGuaranteedQoS: false", annotations: keepGuaranteed},
		"without a limit":   {config: "resources: {authbridgeProxy: {limits: {cpu: null}}}"},
		"with an add-on": {
			config: addon("sidecars: [{name: collector, image: collector, " +
				"resources: {requests: {cpu: 10m, memory: 8Mi}, limits: {memory: 64Mi}}}]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			given.spec = guaranteedApp
			got := given.admit(t)
			assertGuaranteed(t, got)
			assert.Equal(t, inject.Unchanged, given.admitJSON(t, got.encoded).Outcome)
		})
	}

	t.Run("when the annotation is late", func(t *testing.T) {
		assertGuaranteed(t, scenario{spec: guaranteedApp, config: "keepGuaranteedQoS: false"}.withLate(t, scenario{annotations: keepGuaranteed}))
	})
}

func TestKeepingGuaranteedLeavesOtherPodsAlone(t *testing.T) {
	keeping := scenario{}
	injector := keeping.injector(t)
	guaranteed := scenario{spec: guaranteedApp}
	request := guaranteed.request(t, guaranteed.podJSON(t))
	injector.Inject(request)
	assert.Contains(t, injector.Explain(request),
		inject.Setting{Name: "authbridge-proxy cpu request", Value: "200m", Source: "built-in default"})

	burstable := injector.Inject(keeping.request(t, keeping.podJSON(t)))
	assert.Equal(t, string(scenario{config: "keepGuaranteedQoS: false"}.admit(t).Patch), string(burstable.Patch))
}

func TestADefaultedPodRequestIsCalledSo(t *testing.T) {
	const app = "containers: [{name: app, resources: {requests: {cpu: 100m}}}], "
	defaulted := scenario{spec: app + "resources: {requests: {cpu: 100m}, limits: {cpu: '2'}}"}.admit(t)
	require.Equal(t, "pod-resources-too-small", codesOf(defaulted.Reasons))
	assert.Contains(t, defaulted.Reasons[0].Cause, "the API server defaulted it")
	assert.Equal(t, "set spec.resources.requests.cpu to at least 110m", defaulted.Reasons[0].Fix)

	written := scenario{spec: app + "resources: {requests: {cpu: 105m}, limits: {cpu: '2'}}"}.admit(t)
	require.Equal(t, "pod-resources-too-small", codesOf(written.Reasons))
	assert.NotContains(t, written.Reasons[0].Cause, "defaulted")
}
