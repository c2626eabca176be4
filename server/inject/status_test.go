package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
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
		Warnings:     []inject.Code{"tcp-probe"},
	}
	assert.Equal(t, want, status)
}

func TestTheRevisionFollowsWhatReachesThePod(t *testing.T) {
	usual := scenario{}.admit(t).Status.Revision
	unrelated := scenario{config: "images: {authbridge: unused}", gates: "injectTools: true"}
	assert.Equal(t, usual, unrelated.admit(t).Status.Revision)

	for _, config := range []string{
		"images: {envoyProxy: newer}",
		"trace: {endpoint: x}",
		"fsGroup: 0",
		"nativeSidecars: false",
	} {
		assert.NotEqual(t, usual, scenario{config: config}.admit(t).Status.Revision, config)
	}
}
