package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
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
		Warnings:     []names.Code{"tcp-probe"},
	}
	assert.Equal(t, want, status)
}

func TestTheRevisionFollowsWhatReachesThePod(t *testing.T) {
	usual := scenario{}.admit(t).Status.Revision
	unrelated := scenario{config: "keepGuaranteedQoS: false", gates: "injectTools: false"}
	assert.Equal(t, usual, unrelated.admit(t).Status.Revision)

	for _, config := range []string{
		"images: {authbridgeProxy: newer}",
		"trace: {endpoint: x}",
		"fsGroup: 0",
		"nativeSidecars: false",
	} {
		assert.NotEqual(t, usual, scenario{config: config}.admit(t).Status.Revision, config)
	}
}

// Running Pods carry their revision, so a change to it would make them all look outdated.
func TestTheRevisionsOfRelease020Remain(t *testing.T) {
	const tracing = "trace: {endpoint: 'http://a/?b=<$c>&d', sampling: {rate: 1}}, fsGroup: 1"
	for want, given := range map[string]scenario{
		"c6ee7c451561": {config: tracing},
		"f2249106f7ef": {config: mirrorConfig + "}, " + addon("env: [{name: A}]"), labels: noProxy},
		"934cfe6bf627": {spec: guaranteedApp, config: addon("env: [{name: A}]"), annotations: keepGuaranteed + ", " + operatorSecret},
	} {
		assert.Equal(t, want, given.admit(t).Status.Revision, given)
	}
}
