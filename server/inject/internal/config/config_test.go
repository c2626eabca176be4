package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// testContracts shows that the package needs to know no real sidecar.
var testContracts = []Contract{{
	Profile: "test",
	Sidecars: []SidecarDefaults{{
		Name:          "proxy",
		Key:           "proxy",
		Image:         "proxy:1",
		CPURequest:    "50m",
		CPULimit:      "200m",
		MemoryRequest: "64Mi",
		MemoryLimit:   "256Mi",
	}},
	FixedPorts: map[int32]string{9000: "a fixed listener"},
	HelperUIDs: []int64{1000},
}}

func TestAFileMergesOverTheDefaults(t *testing.T) {
	config, problems := Parse([]byte(`
images: {pullPolicy: Always}
resources:
  proxy: {requests: {cpu: 1}, limits: {cpu: null}}
proxy:
  outboundPortsExclude: [5432, "8000-8010", 5432]
`), testContracts)
	require.Empty(t, problems)

	proxy := config.Sidecar("proxy")
	assert.Equal(t, "proxy:1", proxy.Image)
	assert.Equal(t, corev1.PullAlways, config.PullPolicy)
	assert.Equal(t, "1", proxy.Resources.Requests.Cpu().String())
	assert.Equal(t, "64Mi", proxy.Resources.Requests.Memory().String())
	assert.NotContains(t, proxy.Resources.Limits, corev1.ResourceCPU)
	assert.Equal(t, "5432,8000:8010", config.Proxy.ExcludedOutbound.String())
	assert.EqualValues(t, 15123, config.Proxy.Port)
}

func TestABadFileNamesItsKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "the file is empty",
		"# only a comment":                     "the file is empty",
		"images: [":                            "line 1",
		"- a":                                  "expected keys and values",
		"fsGroup: 1\nfsGroup: 2":               `"fsGroup" already set`,
		"fsGroup: 1\n---\nfsGroup: 2":          "more than one YAML document",
		"fsGroup: -1":                          "fsGroup: -1 is not a group ID",
		"imagse: {}":                           "imagse: unknown key",
		"Images: {}":                           "Images: unknown key",
		"images:":                              "images: has no value",
		"images: {other: a}":                   "images.other: unknown key",
		"images: {pullPolicy: Sometimes}":      "images.pullPolicy: ",
		"images: {proxy: 'Bad Name'}":          "images.proxy: ",
		"images: {proxy: 5}":                   "images.proxy: expected text",
		"nativeSidecars: 'no'":                 "nativeSidecars: expected true or false",
		"proxy: {port: a}":                     "proxy.port: expected a whole number",
		"proxy: {port: 9901}":                  "proxy.adminPort: port 9901 is also used by proxy.port",
		"proxy: {port: 9000}":                  "proxy.port: port 9000 is also used by a fixed listener",
		"proxy: {uid: 0}":                      "proxy.uid: ",
		"proxy: {uid: 1000}":                   "belongs to another sidecar",
		"proxy: {outboundPortsExclude: [ssh]}": "proxy.outboundPortsExclude: ",
		"trace: {sampling: {rate: 2}}":         "trace.sampling.rate: ",
		"spiffe: {trustDomain: 'spiffe://a'}":  "spiffe.trustDomain: ",

		"addons: [{sidecars: [{comand: [a]}]}]":       "addons[0].sidecars[0].comand: unknown key",
		"resources: {other: {}}":                      "resources.other: unknown key",
		"resources: {proxy: {limit: {}}}":             "resources.proxy.limit: unknown key",
		"resources: {proxy: {limits: 5}}":             "resources.proxy.limits: expected keys and values",
		"resources: {proxy: {requests: {cpu: 1}}}":    "resources.proxy.requests.cpu: 1 is above the limit of 200m",
		"resources: {proxy: {limits: {memroy: 1Gi}}}": "resources.proxy.limits.memroy: unknown resource",
	} {
		config, problems := Parse([]byte(file), testContracts)
		assert.Nil(t, config, "%q", file)
		assert.ErrorContains(t, problems, want, "%q", file)
	}
}

func TestBadGatesNameTheirKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                       "the file is empty",
		"globalEnable: false":    "globalEnable: unknown key",
		"globalEnabled: 'false'": "globalEnabled: expected true or false",
		"globalEnabled:":         "globalEnabled: has no value",
	} {
		_, problems := ParseGates([]byte(file))
		assert.ErrorContains(t, problems, want, "%q", file)
	}
}
