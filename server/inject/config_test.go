package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestBadConfigNamesItsKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "the file is empty",
		"# only a comment":                     "the file is empty",
		"images: [":                            "line 1",
		"- a":                                  "expected keys and values",
		"fsGroup: 1\nfsGroup: 2":               `"fsGroup" already set`,
		"fsGroup: 1\n---\nfsGroup: 2":          "more than one YAML document",
		"imagse: {}":                           "imagse: unknown key",
		"Images: {}":                           "Images: unknown key",
		"images:":                              "images: has no value",
		"images: {pullPolicy: Sometimes}":      "images.pullPolicy: ",
		"images: {envoyProxy: 'Bad Name'}":     "images.envoyProxy: ",
		"images: {envoyProxy: 5}":              "images.envoyProxy: expected text",
		"nativeSidecars: 'no'":                 "nativeSidecars: expected true or false",
		"proxy: {port: 9901}":                  "proxy.adminPort: port 9901 is also used by proxy.port",
		"proxy: {uid: 0}":                      "proxy.uid: ",
		"proxy: {outboundPortsExclude: [ssh]}": "proxy.outboundPortsExclude: ",
		"resources: {envoyProxy: {requests: {cpu: 1}}}":    "resources.envoyProxy.requests.cpu: 1 is above the limit of 200m",
		"resources: {envoyProxy: {limits: {memroy: 1Gi}}}": "resources.envoyProxy.limits.memroy: unknown resource",
		"trace: {sampling: {rate: 2}}":                     "trace.sampling.rate: ",
		"spiffe: {trustDomain: 'spiffe://a'}":              "spiffe.trustDomain: ",
	} {
		_, err := inject.ParseConfig([]byte(file))
		assert.ErrorContains(t, err, want, "%q", file)
	}
}

func TestBadGatesNameTheirKey(t *testing.T) {
	for file, want := range map[string]string{
		"":                       "the file is empty",
		"globalEnable: false":    "globalEnable: unknown key",
		"globalEnabled: 'false'": "globalEnabled: expected true or false",
		"globalEnabled:":         "globalEnabled: has no value",
	} {
		_, err := inject.ParseGates([]byte(file))
		assert.ErrorContains(t, err, want, "%q", file)
	}
}
