package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

func TestAFileMergesOverTheDefaults(t *testing.T) {
	config, err := Parse([]byte(`
images: {pullPolicy: Always}
resources:
  authbridgeProxy: {requests: {cpu: 1}, limits: {cpu: null}}
proxy:
  inboundPortsExclude: [5432, "8000-8010", 5432]
`))
	require.NoError(t, err)

	proxy := config.Sidecar("authbridge-proxy")
	assert.Equal(t, config.ChartImage, proxy.Image)
	assert.Equal(t, corev1.PullAlways, config.Images.PullPolicy)
	assert.Equal(t, "1", proxy.Resources.Requests.Cpu().String())
	assert.Equal(t, "24Mi", proxy.Resources.Requests.Memory().String())
	assert.NotContains(t, proxy.Resources.Limits, corev1.ResourceCPU)
	assert.Equal(t, "5432,8000:8010", config.Proxy.ExcludedInbound.String())
	assert.EqualValues(t, 15123, config.Proxy.Port)
}

func TestABadFileNamesItsKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                                      "the file is empty",
		"# only a comment":                      "the file is empty",
		"images: [":                             "line 1",
		"- a":                                   "expected keys and values",
		"fsGroup: 1\nfsGroup: 2":                `"fsGroup" already set`,
		"fsGroup: 1\n---\nfsGroup: 2":           "more than one YAML document",
		"fsGroup: -1":                           "fsGroup: -1 is not a group ID",
		"imagse: {}":                            "imagse: unknown key",
		"Images: {}":                            "Images: unknown key",
		"images:":                               "images: has no value",
		"images: {other: a}":                    "images.other: unknown key",
		"images: {pullPolicy: Sometimes}":       "images.pullPolicy: ",
		"images: {authbridgeProxy: 'Bad Name'}": "images.authbridgeProxy: ",
		"images: {authbridgeProxy: 5}":          "images.authbridgeProxy: expected text",
		"nativeSidecars: 'no'":                  "nativeSidecars: expected true or false",
		"proxy: {port: a}":                      "proxy.port: expected a whole number",
		"proxy: {port: 15124}":                  "proxy.inboundProxyPort: port 15124 is also used by proxy.port",
		"proxy: {uid: 1337}":                    "proxy.uid: unknown key",
		"profile: classic":                      "Upgrade from classic",
		"proxy: {inboundPortsExclude: [ssh]}":   "proxy.inboundPortsExclude: ",
		"trace: {sampling: {rate: 2}}":          "trace.sampling.rate: ",
		"spiffe: {trustDomain: 'spiffe://a'}":   "spiffe.trustDomain: ",

		"profile: envoy":                           `profile: "envoy" is not one of ["builtin" "proxy-sidecar"]`,
		"proxy: {capture: ebpf}":                   "proxy.capture: ",
		"auth: {issuer: keycloak.example}":         "auth.issuer: ",
		"auth: {issuer: 'https://a/realms/b '}":    "auth.issuer: ",
		"auth: {jwksURL: 'https://user:secret@a'}": "auth.jwksURL: ",
		"auth: {audience: ' a'}":                   "auth.audience: ",
		"auth: {identity: federated-jwt}":          "auth.identity: ",
		"auth: {mtls: 'on'}":                       "auth.mtls: ",
		"auth: {noTokenPolicy: maybe}":             "auth.noTokenPolicy: ",
		"auth: {openPaths: [healthz]}":             "auth.openPaths[0]: ",
		"auth: {openPaths: [/a, /a%20b]}":          `auth.openPaths[1]: "/a%20b" would open nothing`,
		"auth: {openPaths: null}":                  "auth.openPaths: has no value",
		"chartImage: ''":                           "chartImage: ",
		"images: {proxy: 'Bad Name'}":              "images.proxy: ",
		"images: {pullSecrets: [Not_A_Name]}":      "images.pullSecrets: ",
		"proxy: {healthPort: 0}":                   "proxy.healthPort: 0 is not a port",
		"proxy: {healthPort: 15124}":               "is also used by proxy.healthPort",
		"auth: {routes: [{host: a}]}":              "auth.routes[0].targetAudience: is missing",

		"auth: {routes: [{host: 'a:80', targetAudience: a}]}": "auth.routes[0].host: ",
		"auth: {routes: [{host: a, target_audience: a}]}":     "auth.routes[0].target_audience: unknown key",
		"{profile: proxy-sidecar, proxy: {port: 9091}}":       "also used by the proxy's health listener",

		"addons: [{sidecars: [{comand: [a]}]}]":                 "addons[0].sidecars[0].comand: unknown key",
		"resources: {other: {}}":                                "resources.other: unknown key",
		"resources: {authbridgeProxy: {limit: {}}}":             "resources.authbridgeProxy.limit: unknown key",
		"resources: {authbridgeProxy: {limits: 5}}":             "resources.authbridgeProxy.limits: expected keys and values",
		"resources: {authbridgeProxy: {requests: {cpu: 1}}}":    "resources.authbridgeProxy.requests.cpu: 1 is above the limit of 200m",
		"resources: {authbridgeProxy: {limits: {memroy: 1Gi}}}": "resources.authbridgeProxy.limits.memroy: unknown resource",
	} {
		config, err := Parse([]byte(file))
		assert.Nil(t, config, "%q", file)
		require.ErrorContains(t, err, want, "%q", file)
		assert.ErrorAs(t, err, new(problem.Problems), "%q", file)
	}
}

func TestBadGatesNameTheirKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                       "the file is empty",
		"envoyProxy: false":      "envoyProxy: unknown key",
		"globalEnable: false":    "globalEnable: unknown key",
		"globalEnabled: 'false'": "globalEnabled: expected true or false",
		"globalEnabled:":         "globalEnabled: has no value",
	} {
		_, err := ParseGates([]byte(file))
		require.ErrorContains(t, err, want, "%q", file)
		assert.ErrorAs(t, err, new(problem.Problems), "%q", file)
	}
}
