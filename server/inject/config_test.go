package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestTheConfigurationKnowsWhatTheProfileReserves(t *testing.T) {
	for config, want := range map[string]string{
		"images: {envoyProxy: 5}":                              "images.envoyProxy: expected text",
		"resources: {envoyProxy: {requests: {cpu: 1}}}":        "1 is above the limit of 200m",
		"proxy: {port: 9090}":                                  "also used by the proxy's ext-proc listener",
		"proxy: {uid: 1001}":                                   "belongs to another sidecar",
		addon("sidecars: [{name: envoy-proxy, image: x}]"):     "addons[0].sidecars[0].name: envoy-proxy is taken",
		addon("volumes: [{name: envoy-config, emptyDir: {}}]"): "belongs to AuthBridge",
	} {
		_, err := inject.ParseConfig([]byte(config))
		require.ErrorAs(t, err, new(inject.Problems))
		assert.ErrorContains(t, err, want)
	}
}

func TestBadGatesAreProblems(t *testing.T) {
	_, err := inject.ParseGates([]byte("globalEnable: false"))
	var problems inject.Problems
	require.ErrorAs(t, err, &problems)
	assert.Equal(t, "globalEnable", problems[0].Path)
}
