package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTheStatusAnnotationAloneProvesNothing(t *testing.T) {
	got := scenario{annotations: `kagenti.io/injection-status: '{"version":1}'`}.admit(t)
	assert.Equal(t, inject.Injected, got.Outcome)
}

func TestStatusVersion1Opens(t *testing.T) {
	status, err := inject.ParseStatus(`{"version": 1, "sidecars": ["proxy-init"], "workload": "Deployment/a",
		"agentRuntime": "b", "revision": "c", "warnings": ["tcp-probe"], "later": 1}`)
	require.NoError(t, err)
	want := inject.Status{
		Version:      1,
		Sidecars:     []string{"proxy-init"},
		Workload:     "Deployment/a",
		AgentRuntime: "b",
		Revision:     "c",
		Warnings:     []codes.Code{"tcp-probe"},
	}
	assert.Equal(t, want, status)
}

func TestTheRevisionFollowsWhatReachesThePod(t *testing.T) {
	usual := scenario{}.admit(t).Status.Revision
	unrelated := scenario{config: "keepGuaranteedQoS: false, images: {authbridgeProxy: unused}", gates: "injectTools: false"}
	assert.Equal(t, usual, unrelated.admit(t).Status.Revision)

	for _, config := range []string{
		"images: {proxy: newer}",
		"chartImage: newer",
		"images: {pullSecrets: [a]}",
		"proxy: {healthPort: 7000}",
		"trace: {endpoint: x}",
		"fsGroup: 0",
		"nativeSidecars: false",
	} {
		assert.NotEqual(t, usual, scenario{config: config}.admit(t).Status.Revision, config)
	}
}

// Running Pods carry their revision, so a change to it would make them all look outdated.
// The Pod without a proxy has the revision that release 0.2.0 gave it.
func TestTheSameSettingsKeepTheirRevision(t *testing.T) {
	const tracing = "trace: {endpoint: 'http://a/?b=<$c>&d', sampling: {rate: 1}}, fsGroup: 1, chartImage: ours"
	for want, given := range map[string]scenario{
		"411193adba3b": {config: tracing},
		"f2249106f7ef": {config: mirrorConfig + "}, " + addon("env: [{name: A}]"), labels: noProxy},
		"aed1cdb8136c": {spec: guaranteedApp, config: "chartImage: ours, " + addon("env: [{name: A}]"), annotations: operatorSecret},
	} {
		assert.Equal(t, want, given.admit(t).Status.Revision, given)
	}
}
